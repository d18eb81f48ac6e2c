// The estimates and floors that a Report shows, for each segment and for the whole fusion.
#pragma once

#include "engine/compiler/compile_segment.h"

namespace fuselens {

/// Prices segments in the order in which they run, since each finds in L2 what those before it have left.
class SegmentPricer {
public:
    explicit SegmentPricer(const Context& context) : m_context(context) {}

    /// Fills in the segment's Cost, and what its kernels' accesses say of their tensors.
    void price(CompiledSegment& segment);
    /// Fills in the cost, the floor's parts and the peak rates of the Plan that has all those segments.
    void describeWhole(Plan& plan) const;

private:
    double cachedBytesOf(const CompiledSegment& segment) const;
    void describeAccesses(CompiledSegment& segment) const;

    Context m_context;
    std::vector<NodeId> m_latestTensors; ///< The previous segment read or wrote these.
    double m_storedBytes = 0;
    double m_rereadBytes = 0;
    double m_wastedBytes = 0; ///< Uncoalesced loads take these from L2 in vain.
    double m_arithmeticUs = 0;
};

} // namespace fuselens
