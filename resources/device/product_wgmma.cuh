// A matrix product by TMA and wgmma, on sm_90a. A block loops over its tiles in three roles at once, which are joined
// by two rings in shared memory:
//
//     one thread loads -> stages, 64 terms deep -> a warpgroup multiplies 64 rows -> finished tiles -> the epilogue
//
// The blocks of a cluster have the same columns. Each loads its share of the right operand for all of them.
template <class Gemm, class Left, class Right>
struct TilePipeline {
    static constexpr unsigned multiplyingWarps = Gemm::tileRows / 16;
    static constexpr unsigned partColumns = Gemm::tileColumns / Gemm::parts; // One instruction computes these.
    using Sums = float[Gemm::parts][partColumns / 2];
    using Stage = RingPosition<Gemm::stages>;
    using Slot = RingPosition<Gemm::tileSlots>;

    unsigned char left[Gemm::stages][Gemm::tileRows * 128];
    unsigned char right[Gemm::stages][Gemm::tileColumns * 128];
    FinishedTile<Gemm> finished[Gemm::tileSlots];
    Mbarrier stageFull[Gemm::stages], stageEmpty[Gemm::stages];
    Mbarrier slotFull[Gemm::tileSlots], slotEmpty[Gemm::tileSlots];

    // The whole block calls this first.
    __device__ __forceinline__ void start() {
        if (threadIdx.x == 0) {
            for (unsigned stage = 0; stage < Gemm::stages; ++stage) {
                stageFull[stage].init(1);
                stageEmpty[stage].init(multiplyingWarps * Gemm::cluster);
            }
            for (unsigned slot = 0; slot < Gemm::tileSlots; ++slot) {
                slotFull[slot].init(multiplyingWarps);
                slotEmpty[slot].init(Gemm::epilogueThreads / 32);
            }
            publishMbarriers();
        }
        if constexpr (Gemm::cluster > 1)
            syncCluster();
        else
            __syncthreads();
    }

    // The first role, for one thread.
    __device__ __forceinline__ void loadOperands(unsigned firstTile, const TensorMap& leftMap,
                                                 const TensorMap& rightMap) {
        Stage at;
        for (unsigned tile = firstTile; tile < Gemm::tiles; tile += gridDim.x) {
            const TilePlace place = placeOfTile<Gemm>(tile);
#pragma unroll 1
            for (unsigned term = 0; term < Gemm::depth; term += 64, at.advance()) {
                Mbarrier& full = stageFull[at.slot];
                stageEmpty[at.slot].wait(at.parity ^ 1);
                full.arriveAndExpect(sizeof left[0] + sizeof right[0]);
                loadStage<Left, Gemm::tileRows, 1>(left[at.slot], leftMap, full, place.batch, place.row, term);
                loadStage<Right, Gemm::tileColumns, Gemm::cluster>(right[at.slot], rightMap, full, place.batch,
                                                                   place.column, term);
            }
        }
        // The block must not exit while others of its cluster have yet to arrive at its barriers.
        for (unsigned stage = 0; Gemm::cluster > 1 && stage < Gemm::stages; ++stage, at.advance())
            stageEmpty[at.slot].wait(at.parity ^ 1);
    }

    // The second role, for the block's first warpgroups.
    __device__ __forceinline__ void multiplyOperands(unsigned firstTile, unsigned warpgroup,
                                                     const typename Gemm::Type* bias) {
        Stage at;
        Slot out;
        for (unsigned tile = firstTile; tile < Gemm::tiles; tile += gridDim.x, out.advance()) {
            WarpBias<Gemm, partColumns> warpBias[Gemm::parts];
#pragma unroll
            for (unsigned part = 0; part < Gemm::parts; ++part)
                warpBias[part].load(bias, placeOfTile<Gemm>(tile).column + part * partColumns);
            Sums sums;
#pragma unroll 1
            for (unsigned term = 0; term + 64 <= Gemm::depth; term += 64)
                multiplyStage<64>(sums, warpgroup, at, term > 0);
            if constexpr (Gemm::depth % 64 != 0)
                multiplyStage<Gemm::depth % 64>(sums, warpgroup, at, Gemm::depth > 64);
            waitForProducts<0>();
            releaseStageBefore(at);

            slotEmpty[out.slot].wait(out.parity ^ 1);
#pragma unroll
            for (unsigned part = 0; part < Gemm::parts; ++part) {
                keepInRegisters(sums[part]);
                storeSums(finished[out.slot], threadIdx.x / 32 * 16, part * partColumns / 8, sums[part],
                          warpBias[part]);
            }
            arriveAsWarp(slotFull[out.slot]);
        }
    }

    // The third role, the epilogue, calls these two around each tile.
    __device__ __forceinline__ const FinishedTile<Gemm>& awaitTile(Slot at) {
        slotFull[at.slot].wait(at.parity);
        return finished[at.slot];
    }
    __device__ __forceinline__ void releaseTile(Slot at) { arriveAsWarp(slotEmpty[at.slot]); }

private:
    // A transposed operand lies in panels of 64 lines. Each of `blocks` loads an equal part of every box.
    template <class Operand, unsigned lines, unsigned blocks>
    static __device__ __forceinline__ void loadStage(unsigned char* to, const TensorMap& map, Mbarrier& full,
                                                     unsigned batch, unsigned line, unsigned term) {
        constexpr unsigned short receivers = blocks == 1 ? 0 : (1 << blocks) - 1;
        const unsigned matrix = Operand::batchStride == 0 ? 0 : batch;
        const unsigned part = blockIdx.x % blocks * ((Operand::isTransposed ? 64 : lines) / blocks);
        if constexpr (Operand::isTransposed) {
#pragma unroll
            for (unsigned panel = 0; panel < lines; panel += 64)
                loadBox<receivers>(to + (panel + part) * 128, map, full, matrix, term + part, line + panel);
        } else {
            loadBox<receivers>(to + part * 128, map, full, matrix, line + part, term);
        }
    }

    // Starts the products of one stage. Then it waits for those of the tile's previous stage, and releases that.
    template <int terms>
    __device__ __forceinline__ void multiplyStage(Sums& sums, unsigned warpgroup, Stage& at, bool hasPrevious) {
        constexpr unsigned panelBytes = 64 * 128;
        const auto rows = describeTile<128>(left[at.slot] + warpgroup * panelBytes, panelBytes);
        const auto columns = describeTile<128>(right[at.slot], panelBytes);
        stageFull[at.slot].wait(at.parity);
        beginProducts();
#pragma unroll
        for (int term = 0; term < terms; term += 16) {
#pragma unroll
            for (unsigned part = 0; part < Gemm::parts; ++part)
                multiplyTiles<Left::isTransposed != 0, Right::isTransposed != 0>(
                    sums[part], rows + term * (Left::isTransposed ? 128 : 2) / 16,
                    columns + (part * partColumns * 128 + term * (Right::isTransposed ? 128 : 2)) / 16,
                    hasPrevious || term > 0, typename Gemm::Type{});
        }
        commitProducts();
        waitForProducts<1>();
        if (hasPrevious)
            releaseStageBefore(at);
        at.advance();
    }

    __device__ __forceinline__ void releaseStageBefore(Stage at) {
        Mbarrier& empty = stageEmpty[(at.slot == 0 ? Gemm::stages : at.slot) - 1];
        if (const unsigned lane = threadIdx.x % 32; Gemm::cluster > 1 && lane < Gemm::cluster)
            empty.arriveInBlock(lane);
        else if (Gemm::cluster == 1 && lane == 0)
            empty.arrive();
    }

    static __device__ __forceinline__ void arriveAsWarp(Mbarrier& barrier) {
        __syncwarp();
        if (threadIdx.x % 32 == 0)
            barrier.arrive();
    }
};
