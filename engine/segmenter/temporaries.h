// A result follows the layout of its operands, which suits the kernel that writes it. But a temporary that is written
// once and then broadcast, such as a table of rotary angles, matters far more to the kernel that reads it.
#pragma once

#include "engine/segmenter/segmenter.h"

namespace fuselens {

/// Makes each such temporary contiguous along the axis that its readers' threads run along. It returns whether any
/// layout changed. The segments' Programs then hold stale offsets, so the Graph must be segmented again.
bool layOutTemporariesForReaders(const Context& context, const Segmentation& segmentation, LaidOutGraph& laidOut);

} // namespace fuselens
