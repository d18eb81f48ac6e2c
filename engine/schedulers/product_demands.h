// What a matrix product asks of the GPU, under cuBLASLt and in a generated kernel. The cost model turns both into time,
// so the segmenter's choice, the choice of a tile and the Report all rest on the same estimates.
#pragma once

#include "engine/schedulers/demand.h"

namespace fuselens {

KernelDemand demandOfLibraryProduct(const Context& context, NodeId product);

/// A thread of the epilogue loads this many bytes of other tensors before it waits. More would cost it registers.
constexpr int epilogueBytesAhead = 64;

/// The work on one tile of a generated product, in cycles of its SM.
class TileCosts {
public:
    TileCosts(const Context& context, KernelProducts products, const Program& epilogue);

    const MatrixProduct& product() const { return m_product; }
    const std::optional<MatrixProduct>& shallow() const { return m_shallow; }

    double productCycles(const TensorCoreSchedule& schedule) const;
    double loadCycles(const TensorCoreSchedule& schedule) const;
    double epilogueCycles(const TensorCoreSchedule& schedule, int threads) const;
    /// For each element, the epilogue loads this many bytes of other tensors.
    int streamedBytes() const { return m_streamedBytes; }

    KernelDemand demandOf(const TensorCoreSchedule& schedule) const;

private:
    int64_t rowsOf(const TensorCoreSchedule& schedule) const;
    double issueCycles(const TensorCoreSchedule& schedule) const;
    double streamedBytesOf(const TensorCoreSchedule& schedule) const;

    const Target& m_target;
    MatrixProduct m_product;
    std::optional<MatrixProduct> m_shallow;
    double m_instructions = 0; ///< The epilogue takes these for each element.
    double m_shallowWaits = 0; ///< A warp waits for operands this often in each square of the shallow product.
    int m_streamedBytes = 0;
    double m_loadedBytes = 0;
    double m_storedBytes = 0;
};

} // namespace fuselens
