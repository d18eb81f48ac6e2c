#include "views/model/selection.h"

#include <algorithm>
#include <unordered_set>

namespace fuselens {

Selection firstSelection(const ShownFusion& shown) {
    const std::vector<SegmentReport>& segments = shown.segments();
    const auto interest = [&](int segment) {
        const Standing& standing = shown.standing(segment);
        return std::tuple(!segments[segment].kernels.empty(), standing.lostUs, standing.time.value_or(TimeFigure()).us);
    };
    Selection selection;
    for (int segment = 0; segment < segments.size(); ++segment)
        if (selection.segment < 0 || interest(segment) > interest(selection.segment))
            selection.segment = segment;
    return selection;
}

Selection selectOps(const ShownFusion& shown, std::vector<int> ops, int near) {
    Selection selection = {.ops = std::move(ops)};
    for (const int op : selection.ops) {
        const std::vector<int>& segments = shown.segmentsOf(op);
        if (std::ranges::count(segments, near) > 0) {
            selection.segment = near;
            break;
        }
        // The last op of a script line is that line's result, so its segment is the one to select.
        if (!segments.empty())
            selection.segment = segments.front();
    }
    if (selection.segment >= 0) {
        const std::vector<KernelReport>& kernels = shown.segments()[selection.segment].kernels;
        const auto computing = std::ranges::find_if(
            kernels, [&](const KernelReport& kernel) { return !kernelLinesOf(kernel, selection.ops).empty(); });
        selection.kernel = computing == kernels.end() ? 0 : static_cast<int>(computing - kernels.begin());
    }
    return selection;
}

Selection selectCut(const ShownFusion& shown, int cut) {
    const CutReport& report = shown.cuts()[cut];
    Selection selection = selectOps(shown, report.blamed.empty() ? report.values : report.blamed, report.to);
    if (selection.segment < 0)
        selection.segment = report.to;
    selection.cut = cut;
    return selection;
}

std::optional<Selection> selectScriptLine(const ShownFusion& shown, int line, int near) {
    std::vector<int> ops;
    for (int op = 0; op < shown.fusion().ops.size(); ++op)
        if (shown.fusion().ops[op].line == line)
            ops.push_back(op);
    if (ops.empty())
        return std::nullopt;
    return selectOps(shown, std::move(ops), near);
}

Selection selectKernelLine(const ShownFusion& shown, int segment, int kernel, int line) {
    Selection selection = {segment, kernel};
    for (const SourceSpan& span : shown.segments()[segment].kernels[kernel].spans)
        if (span.first <= line && line <= span.last && std::ranges::count(selection.ops, span.op) == 0)
            selection.ops.push_back(span.op);
    return selection;
}

Selection carryOver(const ShownFusion& from, const Selection& selection, const ShownFusion& to) {
    if (Selection same = selectOps(to, selection.ops); same.segment >= 0)
        return same;
    if (selection.segment >= 0)
        if (const std::optional<int> closest = closestSegment(to.compilation(), from.segments()[selection.segment].ops))
            return {*closest};
    return firstSelection(to);
}

const KernelReport* kernelOf(const ShownFusion& shown, const Selection& selection) {
    if (selection.segment < 0)
        return nullptr;
    const std::vector<KernelReport>& kernels = shown.segments()[selection.segment].kernels;
    return selection.kernel < kernels.size() ? &kernels[selection.kernel] : nullptr;
}

std::vector<int> kernelLinesOf(const KernelReport& kernel, const std::vector<int>& ops) {
    const std::unordered_set<int> wanted(ops.begin(), ops.end());
    std::vector<int> lines;
    for (const SourceSpan& span : kernel.spans)
        if (wanted.contains(span.op))
            for (int line = span.first; line <= span.last; ++line)
                lines.push_back(line);
    return lines;
}

} // namespace fuselens
