#include "engine/report/cells.h"

#include "engine/report/wording.h"

namespace fuselens {

Span numberCell(std::optional<int64_t> number) {
    return number && *number >= 0 ? Span{std::to_string(*number), Ink::Plain, static_cast<double>(*number)} : Span();
}

Span bytesCell(std::optional<int64_t> bytes) {
    return bytes && *bytes >= 0 ? Span{formatBytes(*bytes), Ink::Plain, static_cast<double>(*bytes)} : Span();
}

Span timeCell(std::optional<double> microseconds, Ink ink) {
    return microseconds && *microseconds >= 0 ? Span{formatTime(*microseconds), ink, microseconds} : Span();
}

Span multipleCell(std::optional<double> multiple) {
    return multiple ? Span{formatMultiple(*multiple), Ink::Plain, multiple} : Span();
}

Span verdictCell(Verdict verdict) {
    return {std::string(verdict == Verdict::Rounding ? "correct, within rounding" : nameOf(verdict)),
            isRight(verdict) ? Ink::Good : Ink::Bad, static_cast<double>(verdict)};
}

} // namespace fuselens
