// The Tunings that `tune` has kept, in `fuselens/tuned` in the user's XDG cache folder.
// A Tuning is found by the fusion's default segments: by their Programs and layouts, their kernels, the Target, and
// NVRTC's version. So it is not found for other sizes, on another kind of GPU, or once a compiler has changed.
#pragma once

#include "engine/compiler/compile_segment.h"

namespace fuselens {

/// It is false until something has been tuned. Asking costs one system call.
bool hasKeptTunings();

/// `segments` are those that `compileSegments` gives, with no overrides and no retries.
std::optional<Tuning> findTuning(const SegmentedGraph& graph, std::span<const CompiledSegment> segments);

/// Replaces any earlier Tuning of these segments. Returns false if it cannot be written.
bool keepTuning(const SegmentedGraph& graph, std::span<const CompiledSegment> segments, const Tuning& tuning);

} // namespace fuselens
