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

Span timeCell(TimeFigure time) {
    return {(time.isEstimate ? "~" : "") + formatTime(time.us), Ink::Plain, time.us};
}

Span flopRateCell(std::optional<FlopRate> rate, bool isEstimate) {
    constexpr double usPerSecond = 1e6;
    if (!rate)
        return {};
    return {(isEstimate ? "~" : "") + formatFlops(rate->flopsPerUs * usPerSecond) + "/s", Ink::Plain, rate->flopsPerUs,
            formatShare(rate->shareOfPeak) + " of peak"};
}

Span shareOfPeakCell(std::optional<FlopRate> rate, bool isEstimate) {
    if (!rate)
        return {};
    return {(isEstimate ? "~" : "") + formatShare(rate->shareOfPeak), Ink::Plain, rate->shareOfPeak,
            flopRateCell(rate, isEstimate).text};
}

Span multipleCell(std::optional<double> multiple) {
    return multiple ? Span{formatMultiple(*multiple), Ink::Plain, multiple} : Span();
}

Span verdictCell(Verdict verdict) {
    return {std::string(verdict == Verdict::Rounding ? "correct, within rounding" : nameOf(verdict)),
            isRight(verdict) ? Ink::Good : Ink::Bad, static_cast<double>(verdict)};
}

} // namespace fuselens
