// Brings values into the layout of a tile of scores, with few loads and few calls of Philox.

// Lane l has loaded the values of columns l, l + 32 and so on. This gives each thread those of its own columns.
template <class T, int count, int held>
__device__ __forceinline__ void spreadColumns(T (&mine)[count], const T (&loaded)[held]) {
#pragma unroll
    for (int i = 0; i < count; ++i)
        mine[i] = __shfl_sync(~0u, loaded[i / 8], i / 2 % 4 * 8 + threadIdx.x % 4 * 2 + i % 2);
}

// A thread's 16-bit elements of a tile. It loads 8 adjacent columns of every 32, and then trades within its quad.
template <class T, int columns>
struct LoadedFragment {
    Pack<T, 8> pieces[columns / 16]; // The thread's two rows take turns.

    __device__ __forceinline__ void trade() {
#pragma unroll
        for (Pack<T, 8>& piece : pieces)
            transposeWords<1>(piece.words);
    }
    __device__ __forceinline__ T get(int i) const { return pieces[i / 16 * 2 + i / 2 % 2].get(i / 4 % 4 * 2 + i % 2); }
};

// One call of Philox gives the random numbers of four adjacent elements, which lie in two threads if they run along a
// row, and in four if they run down a column. This names the one of its next four elements for which a thread calls it.
template <bool runsAlongRow>
__device__ __forceinline__ unsigned elementToDraw() {
    return runsAlongRow ? threadIdx.x % 2 * 2 : threadIdx.x / 4 % 4;
}

// Gives the random numbers of those four elements. `position` is that of the element that was named.
template <bool runsAlongRow>
__device__ __forceinline__ void drawFragment(float (&mine)[4], long long seed, long long offset,
                                             unsigned long long position) {
    Draws draws = philoxUniform(seed, offset, position / 4);
    if constexpr (runsAlongRow) {
        tradeWords(draws.value[0], draws.value[2], 1);
        tradeWords(draws.value[1], draws.value[3], 1);
    } else {
        transposeWords<4>(draws.value);
    }
#pragma unroll
    for (int i = 0; i < 4; ++i)
        mine[i] = draws.value[i];
}
