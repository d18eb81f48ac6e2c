// A tile of a 16-bit matrix in shared memory, which the block fills with cp.async and each warp multiplies with
// mma.sync. It is cut into panels of up to 64 columns, each with swizzled rows. Both sides are multiples of 16.
template <class T, int rows, int width>
struct SharedTile {
    static constexpr int panelWidth = width % 64 == 0 ? 64 : width % 32 == 0 ? 32 : 16;
    T elements[rows * width];

    // `firstRow` is a multiple of 8, and so does not alter the swizzle.
    __device__ __forceinline__ T* at(unsigned firstRow, unsigned row, unsigned column) {
        const unsigned within = swizzled<2 * panelWidth>(2 * (row * panelWidth + column % panelWidth)) / 2;
        return elements + (column / panelWidth * rows + firstRow) * panelWidth + within;
    }

    // Starts the copy of a matrix's rows, and fills the rest of the tile with zeros.
    template <int threads, int liveColumns, class Index>
    __device__ __forceinline__ void load(const T* from, Index rowStride, Index liveRows) {
        constexpr int rowPieces = width / 8, pieces = rows * rowPieces;
#pragma unroll
        for (int first = 0; first < pieces; first += threads) {
            const unsigned piece = first + threadIdx.x, row = piece / rowPieces, column = piece % rowPieces * 8;
            if (first + threads <= pieces || piece < pieces)
                copyOrZeroAsync(at(0, row, column), from + row * rowStride + column,
                                row < liveRows && column < liveColumns);
        }
    }

    // Adds the dot products of the warp's 16 rows of `left` with all the rows of this tile.
    template <int leftRows>
    __device__ __forceinline__ void addScores(float (&scores)[rows / 2], SharedTile<T, leftRows, width>& left) {
        const unsigned lane = threadIdx.x % 32;
#pragma unroll
        for (int k = 0; k < width; k += 16) {
            unsigned leftWords[4];
            loadMatrices<false>(leftWords, left.at(threadIdx.x / 32 * 16, lane % 16, k + lane / 16 * 8));
#pragma unroll
            for (int row = 0; row < rows; row += 16) {
                unsigned words[4];
                loadMatrices<false>(words, at(row, lane % 8 + lane / 16 * 8, k + lane / 8 % 2 * 8));
                multiplyFragments(scores + row / 2, leftWords, words, T{});
                multiplyFragments(scores + row / 2 + 4, leftWords, words + 2, T{});
            }
        }
    }

    // Adds the product of the warp's weights and this tile.
    __device__ __forceinline__ void addWeightedRows(float (&sums)[width / 2], const unsigned (&weights)[rows / 4]) {
        const unsigned lane = threadIdx.x % 32;
#pragma unroll
        for (int row = 0; row < rows; row += 16) {
#pragma unroll
            for (int column = 0; column < width; column += 16) {
                unsigned words[4];
                loadMatrices<true>(words, at(row, lane % 16, column + lane / 16 * 8));
                multiplyFragments(sums + column / 2, weights + row / 4, words, T{});
                multiplyFragments(sums + column / 2 + 4, weights + row / 4, words + 2, T{});
            }
        }
    }
};
