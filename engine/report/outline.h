// The exchange with the Python code that reads other compilers' dumps. It is sent a fusion's outline, and answers with
// a FusionReport whose `others` and `timings` refer to the outline's ops.
#pragma once

#include "engine/report/report.h"

namespace fuselens {

/// Keeps what is needed to match another compiler's ops: the Definition, the inputs' shapes and the ops. The timings
/// are kept too, and the names of the compilers that the fusion already has.
FusionReport outlineOf(const FusionReport& fusion);

/// Moves the other compilers of `answer` into `fusion`, with their timings and their costs per call. Throws
/// Error(Internal) if the two do not have the same number of ops.
void adoptOthers(FusionReport& fusion, FusionReport answer);

} // namespace fuselens
