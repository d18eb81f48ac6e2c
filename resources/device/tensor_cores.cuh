// Products of 16-bit matrices by one warp, on sm_80 and later. The whole warp must call each function together.
// Thread t holds element i of the sums, and of the left operand, at row t / 4 + 8 (i / 2 % 2) and column
// 8 (i / 4) + 2 (t % 4) + i % 2. A word holds two elements.

// Loads four 8 x 8 matrices from shared memory. Threads 8m to 8m + 7 each point at one row of matrix m. Word m then
// holds elements 2 (t % 4) and the next of that matrix's row t / 4, or of that column if it is `transposed`.
template <bool transposed>
__device__ __forceinline__ void loadMatrices(unsigned (&words)[4], const void* row) {
#ifdef __CUDA_ARCH__
    const unsigned address = unsigned(__cvta_generic_to_shared(row));
    if constexpr (transposed)
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                     : "r"(address)
                     : "memory");
    else
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                     : "r"(address)
                     : "memory");
#else
    emulatedLoadMatrices(words, row, transposed);
#endif
}

// Adds the product of a 16 x 16 and a 16 x 8 matrix to four sums. `left` has four words. `right` has two, for rows 0 to
// 7 and 8 to 15 of column t / 4. The last argument only names the type.
__device__ __forceinline__ void multiplyFragments(float* sums, const unsigned* left, const unsigned* right, Half) {
#ifdef __CUDA_ARCH__
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
        "{%0, %1, %2, %3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "r"(right[0]), "r"(right[1]));
#else
    emulatedMultiplyFragments(sums, left, right, false);
#endif
}
__device__ __forceinline__ void multiplyFragments(float* sums, const unsigned* left, const unsigned* right, BFloat16) {
#ifdef __CUDA_ARCH__
    asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
        "{%0, %1, %2, %3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "r"(right[0]), "r"(right[1]));
#else
    emulatedMultiplyFragments(sums, left, right, true);
#endif
}

// Where a byte of a tile lies in shared memory, if the tile's rows have `rowBytes`, which is 32, 64 or 128. Pieces of
// 16 bytes change places within a row, so that one piece of eight successive rows covers all the banks. TMA and wgmma
// know these patterns as the 32-, 64- and 128-byte swizzles.
template <int rowBytes>
__device__ __forceinline__ unsigned swizzled(unsigned offset) {
    return offset ^ (offset >> 3 & (rowBytes - 16));
}

// Starts a copy of 16 bytes into shared memory, as copyAsync does. Unless `isInside`, it writes zeros and reads
// nothing.
__device__ __forceinline__ void copyOrZeroAsync(void* to, const void* from, bool isInside) {
#ifdef __CUDA_ARCH__
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(unsigned(__cvta_generic_to_shared(to))),
                 "l"(from), "r"(isInside ? 16 : 0)
                 : "memory");
#else
    alignas(16) static const char zeros[16] = {};
    emulatedCopyAsync(to, isInside ? from : zeros, 16);
#endif
}
