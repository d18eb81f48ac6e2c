#include "views/model/text.h"

namespace fuselens {

QString plainToolTip(const QString& text) {
    if (text.isEmpty())
        return {};
    // Qt wraps rich tool tips into a narrow column, which suits only long ones.
    const QString wrapping = text.size() > 160 ? "pre-wrap" : "pre";
    return "<p style='white-space:" + wrapping + "'>" + text.toHtmlEscaped() + "</p>";
}

QString localTime(std::string_view isoTime) {
    const QDateTime time = QDateTime::fromString(qt(isoTime), Qt::ISODate);
    return time.isValid() ? time.toLocalTime().toString("yyyy-MM-dd HH:mm") : qt(isoTime);
}

} // namespace fuselens
