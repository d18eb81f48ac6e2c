// A Report's strings and figures as QStrings. Text from a script is data: it reaches rich text only through `escaped`.
#pragma once

#include "engine/report/wording.h"

#include <QDateTime>
#include <QString>

namespace fuselens {

inline QString qt(std::string_view text) {
    return QString::fromUtf8(text.data(), static_cast<qsizetype>(text.size()));
}

inline QString escaped(std::string_view text) {
    return qt(text).toHtmlEscaped();
}

inline QString counted(size_t count, std::string_view singular, std::string_view plural = {}) {
    return qt(formatCount(static_cast<int64_t>(count), singular, plural));
}

/// Qt guesses whether a tool tip is rich text. This makes one that always shows as it is written.
QString plainToolTip(const QString& text);
/// Converts a Report's `createdAt` to the user's time zone. Text that is not a date stays as it is.
QString localTime(std::string_view isoTime);

} // namespace fuselens
