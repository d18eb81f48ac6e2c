// What the user points at. Every panel turns its clicks into a Selection and shows any Selection in its own terms,
// which is all there is to linking them.
#pragma once

#include "views/model/shown_fusion.h"

namespace fuselens {

struct Selection {
    int segment = -1;
    int kernel = 0; ///< This is a position among the segment's kernels.
    int cut = -1;
    std::vector<int> ops; ///< This is empty when the whole segment is meant. For a cut, it holds the ops to blame.
    bool operator==(const Selection&) const = default;
};

/// Selects, of the segments that have kernels, the one that loses the most time, or else the slowest or the first.
Selection firstSelection(const ShownFusion& shown);
/// Stays in the segment `near` if one of the ops is computed there.
Selection selectOps(const ShownFusion& shown, std::vector<int> ops, int near = -1);
Selection selectCut(const ShownFusion& shown, int cut);
/// Returns nothing for a line that made no op.
std::optional<Selection> selectScriptLine(const ShownFusion& shown, int line, int near = -1);
/// Selects the ops that a line of a kernel's source computes, or the whole segment if it computes none.
Selection selectKernelLine(const ShownFusion& shown, int segment, int kernel, int line);
/// Selects, in another compiler's grouping of the same fusion, the same ops or the segment that holds most of them.
Selection carryOver(const ShownFusion& from, const Selection& selection, const ShownFusion& to);

/// Returns null when no segment is selected, or when it calls a library.
const KernelReport* kernelOf(const ShownFusion& shown, const Selection& selection);
/// Lines count from 1.
std::vector<int> kernelLinesOf(const KernelReport& kernel, const std::vector<int>& ops);

} // namespace fuselens
