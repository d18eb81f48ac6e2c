// An output may overwrite its input directly only if nothing can read the input afterwards, or at the same time.
#pragma once

#include "engine/segmenter/segmenter.h"

namespace fuselens {

/// Returns the positions of the outputs for which that does not hold in this order of segments.
std::set<int> findUnsafeOverwrites(const LaidOutGraph& laidOut, const Segmentation& segmentation);

} // namespace fuselens
