// What both kinds of tensor-core product share. `Gemm` is a struct of the kernel's that gives the sizes and the tiling.
// A finished tile lies in shared memory, rounded to the product's type, where the epilogue reads it in vectors.

struct TilePlace {
    unsigned batch, row, column;
};

// Tiles are numbered row by row within bands of columns, so that the blocks at work share their operands in L2. They
// start at the last rows, which the previous kernel has left in L2, and end at the first, which the next one wants.
// The blocks of a cluster take tiles above one another, of which the last may lie beyond the matrix.
template <class Gemm>
__device__ __forceinline__ TilePlace placeOfTile(unsigned tile) {
    constexpr unsigned across = (Gemm::columns + Gemm::tileColumns - 1) / Gemm::tileColumns;
    constexpr unsigned down = Gemm::tiles / (Gemm::batches * across * Gemm::cluster);
    const unsigned inMatrix = tile / Gemm::cluster % (down * across);
    const unsigned band = inMatrix / (down * Gemm::bandTiles), inBand = inMatrix % (down * Gemm::bandTiles);
    const bool isFullBand = across % Gemm::bandTiles == 0 || band < across / Gemm::bandTiles;
    const unsigned width = isFullBand ? Gemm::bandTiles : across % Gemm::bandTiles;
    return {Gemm::batches == 1 ? 0 : tile / Gemm::cluster / (down * across),
            ((down - 1 - inBand / width) * Gemm::cluster + tile % Gemm::cluster) * Gemm::tileRows,
            (band * Gemm::bandTiles + inBand % width) * Gemm::tileColumns};
}

template <class Gemm>
struct FinishedTile {
    // One vector of padding spreads the rows over the banks.
    Pack<typename Gemm::Type, 8> rows[Gemm::tileRows][Gemm::tileColumns / 8 + 1];
};

// The bias of a warp's `width` columns, spread over its lanes in pairs. It is loaded before the products start, which
// hide its latency.
template <class Gemm, int width>
struct WarpBias {
    unsigned pairs[(width + 63) / 64];

    __device__ __forceinline__ void load(const typename Gemm::Type* bias, unsigned firstColumn) {
        if constexpr (Gemm::hasBias) {
#pragma unroll
            for (int i = 0; i < (width + 63) / 64; ++i) {
                const unsigned column = firstColumn + 64 * i + 2 * (threadIdx.x % 32);
                pairs[i] = column + 1 < Gemm::columns ? *reinterpret_cast<const unsigned*>(bias + column)
                           : Gemm::columns % 2 == 1 && column < Gemm::columns ? bias[column].bits
                                                                              : 0;
            }
        }
    }

    // Adds the bias to four sums of the columns from 8 * `vector` on, and rounds them into two words.
    __device__ __forceinline__ void addAndRound(const float* sums, int vector, unsigned* words) const {
        using T = typename Gemm::Type;
        if constexpr (Gemm::hasBias) {
            const unsigned pair = __shfl_sync(~0u, pairs[vector / 8], vector % 8 * 4 + threadIdx.x % 4);
            const float low = widen(T{static_cast<unsigned short>(pair)});
            const float high = widen(T{static_cast<unsigned short>(pair >> 16)});
            words[0] = narrowPair(__fadd_rn(sums[0], low), __fadd_rn(sums[1], high), T{});
            words[1] = narrowPair(__fadd_rn(sums[2], low), __fadd_rn(sums[3], high), T{});
        } else {
            words[0] = narrowPair(sums[0], sums[1], T{});
            words[1] = narrowPair(sums[2], sums[3], T{});
        }
    }
};

// Stores a warp's sums, which are 16 rows of the tile from `firstRow` and `firstVector` on.
template <class Gemm, int count>
__device__ __forceinline__ void storeSums(FinishedTile<Gemm>& tile, unsigned firstRow, unsigned firstVector,
                                          const float (&sums)[count], const WarpBias<Gemm, 2 * count>& bias) {
    const unsigned lane = threadIdx.x % 32;
#pragma unroll
    for (int vector = 0; vector < count / 4; vector += 2) {
        unsigned words[4];
        bias.addAndRound(sums + 4 * vector, vector, words);
        bias.addAndRound(sums + 4 * vector + 4, vector + 1, words + 2);
#if __CUDA_ARCH__ >= 900
        const void* row = &tile.rows[firstRow + lane % 16][firstVector + vector + lane / 16];
        asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(
                         unsigned(__cvta_generic_to_shared(row))),
                     "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3])
                     : "memory");
#else
#pragma unroll
        for (int i = 0; i < 4; ++i)
            tile.rows[firstRow + lane / 4 + i % 2 * 8][firstVector + vector + i / 2].words[lane % 4] = words[i];
#endif
    }
}
