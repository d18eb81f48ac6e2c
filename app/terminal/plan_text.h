// A fusion's segments, kernels and cuts, for the terminal.
#pragma once

#include "app/text/page.h"
#include "engine/report/compilers.h"

namespace fuselens {

/// Says what to print beyond the usual.
struct Detail {
    bool everything = false; ///< No list is cut short, equal segments are not folded, and CUDA keeps its helpers.
    bool ir = false;
    bool cuda = false;
    bool ptx = false;
    bool sass = false;
};

/// Prints the types of the fusion's inputs and outputs.
void printSignature(Page& page, const FusionReport& fusion, const Detail& detail);
/// Prints each of a compiler's segments with its kernels, and each cut with its reason.
void printPlan(Page& page, const FusionReport& fusion, const std::string& compiler, const Detail& detail);
/// Prints the IR and the code of every compiler's distinct kernels, as far as `detail` asks for them.
void printListings(Page& page, const FusionReport& fusion, const Detail& detail);

} // namespace fuselens
