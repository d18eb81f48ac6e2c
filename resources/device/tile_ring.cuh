// A ring of tiles of a 16-bit matrix in shared memory, which one thread fills through TMA and warpgroups multiply with
// wgmma. A tile is cut into panels of 32 or 64 columns. Each thread keeps its own place in the ring.
template <class T, int rows, int width, int slots>
struct TileRing {
    static constexpr int panelWidth = width % 64 == 0 ? 64 : 32;
    static constexpr int rowBytes = 2 * panelWidth, panelBytes = rows * rowBytes, tileBytes = 2 * rows * width;
    unsigned char* tiles;
    Mbarrier* barriers;           // The slots' "full" barriers come first, and then their "empty" ones.
    RingPosition<slots> next;     // This slot is filled or taken next.
    RingPosition<slots> borrowed; // This slot was taken longest ago.

    __device__ __forceinline__ void init(unsigned readingWarps) {
        for (int slot = 0; slot < slots; ++slot) {
            barriers[slot].init(1);
            barriers[slots + slot].init(readingWarps);
        }
    }

    __device__ __forceinline__ void waitForRoom() { barriers[slots + next.slot].wait(next.parity ^ 1); }
    // Starts to fill the slot. The coordinates are those of the batch, and then the first row.
    template <class... Coordinates>
    __device__ __forceinline__ void load(const TensorMap& map, Coordinates... coordinates) {
        Mbarrier& full = barriers[next.slot];
        full.arriveAndExpect(tileBytes);
#pragma unroll
        for (int panel = 0; panel < width / panelWidth; ++panel)
            loadBox(tiles + next.slot * tileBytes + panel * panelBytes, map, full, coordinates..., panel * panelWidth);
        next.advance();
    }
    // Hands the slot over without filling it.
    __device__ __forceinline__ void passEmpty() { barriers[next.slot].arrive(); }

    // Waits for the next tile, and gives its slot.
    __device__ __forceinline__ unsigned take() {
        const unsigned slot = next.slot;
        barriers[slot].wait(next.parity);
        next.advance();
        return slot;
    }
    // Waits once more for the oldest tile, which takes no time. But ptxas moves no wait for products above this loop,
    // where it would otherwise put it ahead of the arithmetic that those products are meant to hide.
    __device__ __forceinline__ void holdBack() { barriers[borrowed.slot].wait(borrowed.parity); }
    // The warp has finished with its oldest tile.
    __device__ __forceinline__ void release() {
#ifndef __CUDA_ARCH__
        __syncwarp(); // On a GPU, the warp's lanes have waited for the tile together.
#endif
        if (threadIdx.x % 32 == 0)
            barriers[slots + borrowed.slot].arrive();
        borrowed.advance();
    }

    // Starts the dot products, over `depth` columns, of a warpgroup's 64 rows of `left` with all the rows of a tile.
    template <int depth, class Left>
    __device__ __forceinline__ void startScores(float (&scores)[rows / 2], unsigned slot, const Left& left,
                                                unsigned leftSlot, unsigned warpgroup) const {
        const auto a =
            describeTile<rowBytes>(left.tiles) + (leftSlot * Left::tileBytes + warpgroup * 64 * rowBytes) / 16;
        const auto b = describeTile<rowBytes>(tiles) + slot * (tileBytes / 16);
#pragma unroll
        for (int k = 0; k < depth; k += 16) {
            const int panel = k / panelWidth, within = 2 * (k % panelWidth);
            multiplyTiles<false, false>(scores, a + (panel * Left::panelBytes + within) / 16,
                                        b + (panel * panelBytes + within) / 16, k > 0, T{});
        }
    }

    // Starts to add the product of the warpgroup's weights and a tile.
    __device__ __forceinline__ void startWeightedRows(float (&sums)[width / 2], unsigned slot,
                                                      const unsigned (&weights)[rows / 4]) const {
        const auto b = describeTile<rowBytes>(tiles, panelBytes) + slot * (tileBytes / 16);
#pragma unroll
        for (int row = 0; row < rows; row += 16)
            multiplyTiles<true>(sums, weights + row / 4, b + row * rowBytes / 16, true, T{});
    }
};

// It is true for one lane of the warp. Unlike a test of the lane's number, it lets the compiler keep what that lane
// computes in the uniform registers that TMA takes.
__device__ __forceinline__ bool isElectedLane() {
#ifdef __CUDA_ARCH__
    unsigned isElected;
    asm volatile("{.reg .pred p; elect.sync _|p, 0xffffffff; selp.b32 %0, 1, 0, p;}" : "=r"(isElected));
    return isElected;
#else
    return threadIdx.x % 32 == 0;
#endif
}
