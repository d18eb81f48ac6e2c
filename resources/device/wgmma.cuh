// Asynchronous products of 16-bit matrices by a warpgroup, which is four warps that start at a multiple of four. They
// need sm_90a. The whole warpgroup must call each function together, in this order: beginProducts, any number of
// multiplyTiles, commitProducts, waitForProducts, and keepInRegisters for the sums.
// Thread t holds element i of the sums at row 16 (t / 32) + t % 32 / 4 + 8 (i / 2 % 2) and column
// 8 (i / 4) + 2 (t % 4) + i % 2. A left operand in registers has the same layout, with two elements in a word.

// Describes a tile in shared memory whose swizzled rows have `rowBytes`, and which starts at a multiple of eight rows.
// Normally a row runs along k, and the next 16 of k start 32 bytes on. In a transposed operand a row is one k, so the
// next 16 start 16 rows on, and `panelBytes` leads to the columns that do not fit in a row.
// To move a description on by some bytes, add a sixteenth of them.
template <int rowBytes>
__device__ __forceinline__ unsigned long long describeTile(const void* start, unsigned panelBytes = 16) {
    constexpr unsigned long long swizzle = rowBytes == 128 ? 1 : rowBytes == 64 ? 2 : 3;
    constexpr unsigned long long eightRows = 8 * rowBytes;
    // In a cluster, the upper bits of an address name the block.
    return (sharedAddress(start) & 0x3ffff) / 16 | panelBytes / 16 << 16 | eightRows / 16 << 32 | swizzle << 62;
}

// Keeps the compiler from moving any use of the sums across this point.
template <int count>
__device__ __forceinline__ void keepInRegisters(float (&sums)[count]) {
#ifdef __CUDA_ARCH__
#pragma unroll
    for (float& sum : sums)
        asm volatile("" : "+f"(sum)::"memory");
#endif
}

// Orders earlier accesses to registers before the products that follow.
__device__ __forceinline__ void beginProducts() {
#ifdef __CUDA_ARCH__
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#endif
}

// Ends a group of products.
__device__ __forceinline__ void commitProducts() {
#ifdef __CUDA_ARCH__
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
#else
    emulatedProductsCommit();
#endif
}

// Waits for all but the warp's newest `pending` groups. Until then, their sums and operands must not be touched.
template <int pending>
__device__ __forceinline__ void waitForProducts() {
#ifdef __CUDA_ARCH__
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(pending) : "memory");
#else
    emulatedProductsWait(pending);
#endif
}

// A warpgroup hands registers back to its block, or waits for those that others hand back. The count is the thread's
// new total, and a multiple of 8.
template <int registers>
__device__ __forceinline__ void lowerRegisterLimit() {
#ifdef __CUDA_ARCH__
    asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(registers));
#endif
}
template <int registers>
__device__ __forceinline__ void raiseRegisterLimit() {
#ifdef __CUDA_ARCH__
    asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(registers));
#endif
}

// Each sum is an operand of its own, so every width has its own instruction text.
// clang-format off
#define SUMS_4(i) "+f"(sums[i]), "+f"(sums[i + 1]), "+f"(sums[i + 2]), "+f"(sums[i + 3])
#define SUMS_16(i) SUMS_4(i), SUMS_4(i + 4), SUMS_4(i + 8), SUMS_4(i + 12)
#define SUMS_32(i) SUMS_16(i), SUMS_16(i + 16)
#define TEN(d) "%" #d "0,%" #d "1,%" #d "2,%" #d "3,%" #d "4,%" #d "5,%" #d "6,%" #d "7,%" #d "8,%" #d "9,"
#define WGMMA(shape, names, inputs, flag, ...)                                                                         \
    asm volatile("{.reg .pred p; setp.ne.b32 p, %" #flag ", 0; wgmma.mma_async.sync.aligned." shape " {" names "}, "  \
                 inputs ";}"                                                                                           \
                 : __VA_ARGS__                                                                                         \
                 : "r"(int(accumulates)), "l"(right), "n"(int(transposesRight)), "l"(left), "n"(int(transposesLeft)),  \
                   "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3]))
// The numbers from `flag` to `w3` are those of WGMMA's inputs, which follow the sums.
#define WGMMA_OF_TYPE(shape, names, flag, b, tb, a, ta, w0, w1, w2, w3, ...)                                           \
    if constexpr (isLeftInRegisters)                                                                                   \
        WGMMA(shape, names, "{%" #w0 ",%" #w1 ",%" #w2 ",%" #w3 "}, %" #b ", p, 1, 1, %" #tb, flag, __VA_ARGS__);      \
    else                                                                                                               \
        WGMMA(shape, names, "%" #a ", %" #b ", p, 1, 1, %" #ta ", %" #tb, flag, __VA_ARGS__)
#define WGMMA_OF_WIDTH(n, names, flag, b, tb, a, ta, w0, w1, w2, w3, ...)                                              \
    if constexpr (2 * count == n && isBFloat16) {                                                                      \
        WGMMA_OF_TYPE("m64n" #n "k16.f32.bf16.bf16", names, flag, b, tb, a, ta, w0, w1, w2, w3, __VA_ARGS__);          \
    } else if constexpr (2 * count == n) {                                                                             \
        WGMMA_OF_TYPE("m64n" #n "k16.f32.f16.f16", names, flag, b, tb, a, ta, w0, w1, w2, w3, __VA_ARGS__);            \
    }

template <bool isBFloat16, bool isLeftInRegisters, bool transposesLeft, bool transposesRight, int count>
__device__ __forceinline__ void issueProduct(float (&sums)[count], const unsigned* words, unsigned long long left,
                                             unsigned long long right, bool accumulates) {
    static_assert(count == 16 || count == 32 || count == 48 || count == 64 || count == 96 || count == 128);
#ifdef __CUDA_ARCH__
    WGMMA_OF_WIDTH(32, TEN() "%10,%11,%12,%13,%14,%15", 16, 17, 18, 19, 20, 21, 22, 23, 24, SUMS_16(0))
    WGMMA_OF_WIDTH(64, TEN() TEN(1) TEN(2) "%30,%31", 32, 33, 34, 35, 36, 37, 38, 39, 40, SUMS_32(0))
    WGMMA_OF_WIDTH(96, TEN() TEN(1) TEN(2) TEN(3) "%40,%41,%42,%43,%44,%45,%46,%47",
                   48, 49, 50, 51, 52, 53, 54, 55, 56, SUMS_32(0), SUMS_16(32))
    WGMMA_OF_WIDTH(128, TEN() TEN(1) TEN(2) TEN(3) TEN(4) TEN(5) "%60,%61,%62,%63",
                   64, 65, 66, 67, 68, 69, 70, 71, 72, SUMS_32(0), SUMS_32(32))
    WGMMA_OF_WIDTH(192, TEN() TEN(1) TEN(2) TEN(3) TEN(4) TEN(5) TEN(6) TEN(7) TEN(8) "%90,%91,%92,%93,%94,%95",
                   96, 97, 98, 99, 100, 101, 102, 103, 104, SUMS_32(0), SUMS_32(32), SUMS_32(64))
    WGMMA_OF_WIDTH(256, TEN() TEN(1) TEN(2) TEN(3) TEN(4) TEN(5) TEN(6) TEN(7) TEN(8) TEN(9) TEN(10) TEN(11)
                   "%120,%121,%122,%123,%124,%125,%126,%127",
                   128, 129, 130, 131, 132, 133, 134, 135, 136, SUMS_32(0), SUMS_32(32), SUMS_32(64), SUMS_32(96))
#else
    emulatedMultiplyTiles({sums, count, isLeftInRegisters ? words : nullptr, left, right, transposesLeft,
                           transposesRight, accumulates, isBFloat16});
#endif
}
// clang-format on
#undef SUMS_4
#undef SUMS_16
#undef SUMS_32
#undef TEN
#undef WGMMA
#undef WGMMA_OF_TYPE
#undef WGMMA_OF_WIDTH

template <class T>
constexpr bool namesBFloat16 = false;
template <>
constexpr bool namesBFloat16<BFloat16> = true;

// Starts the product of a 64 x 16 and a 16 x n matrix, where n is twice the count of sums. Unless it `accumulates`, it
// replaces them. The last argument only names the type.
template <bool transposesLeft, bool transposesRight, int count, class T>
__device__ __forceinline__ void multiplyTiles(float (&sums)[count], unsigned long long left, unsigned long long right,
                                              bool accumulates, T) {
    const unsigned noWords[4] = {};
    issueProduct<namesBFloat16<T>, false, transposesLeft, transposesRight>(sums, noWords, left, right, accumulates);
}
// This form takes the left operand from four words of each thread.
template <bool transposesRight, int count, class T>
__device__ __forceinline__ void multiplyTiles(float (&sums)[count], const unsigned* left, unsigned long long right,
                                              bool accumulates, T) {
    issueProduct<namesBFloat16<T>, true, false, transposesRight>(sums, left, 0, right, accumulates);
}
