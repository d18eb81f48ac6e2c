// A fusion's segments, kernels and cuts, for the terminal.
#pragma once

#include "app/text/page.h"
#include "engine/report/report.h"

namespace fuselens {

/// What to print beyond the usual.
struct Detail {
    bool everything = false; ///< No list is cut short, equal segments are not folded, and CUDA keeps its helpers.
    bool ir = false;
    bool cuda = false;
    bool ptx = false;
    bool sass = false;
};

/// The inputs and outputs, each segment with its kernels, and each cut with its reason.
void printPlan(Page& page, const FusionReport& fusion, const Detail& detail);
/// The IR and each distinct kernel's code, as far as `detail` asks.
void printListings(Page& page, const FusionReport& fusion, const Detail& detail);

} // namespace fuselens
