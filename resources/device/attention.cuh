// What attention's kernels do between and after their products. A thread holds two rows of each tile: its element i
// lies in row i / 2 % 2. The four threads of a quad share those rows.

// The tile of rows numbered `rowTile` needs the tiles of columns from `first` up to `end`. No mask touches those from
// `firstInterior` up to `endInterior`.
struct TileSpan {
    unsigned rowTile, first, end, firstInterior, endInterior;
};

// A block's unit of work is one tile of rows of one matrix. The matrices are taken in sections whose streamed tensors
// fit in L2, and a section's tiles by rank, so that the longest spans start first.
template <unsigned groups, unsigned rowTiles, unsigned sectionGroups>
struct WorkItem {
    unsigned group, rank;

    __device__ __forceinline__ explicit WorkItem(unsigned number) {
        const unsigned first = number / (sectionGroups * rowTiles) * sectionGroups;
        const unsigned count = groups % sectionGroups == 0 ? sectionGroups : min(sectionGroups, groups - first);
        const unsigned within = number - first * rowTiles;
        group = first + within % count;
        rank = within / count;
    }
};

__device__ __forceinline__ float minusInfinity() {
    return __uint_as_float(0xff800000u);
}

// A softmax that sees its rows one tile at a time. Weights are taken relative to a reference score, which is moved up
// to the maximum only once a weight would pass 2^slack. The sums then seldom need rescaling.
template <int slack>
struct OnlineSoftmax {
    float scale;
    float reference[2] = {minusInfinity(), minusInfinity()};
    float total[2] = {0.0f, 0.0f}; // This thread's share of the weights.
    float decay[2] = {1.0f, 1.0f}; // The last move of the reference shrank earlier weights by this factor.
    bool hasMoved = false;

    // Turns scores into weights.
    template <int count>
    __device__ __forceinline__ void weigh(float (&x)[count]) {
        const float exponent = exponentScale();
        float largest[4] = {x[0], x[1], x[2], x[3]};
#pragma unroll
        for (int i = 4; i < count; ++i)
            largest[i % 4] = fmaxf(largest[i % 4], x[i]);
        const float rowLargest[2] = {fmaxf(largest[0], largest[1]), fmaxf(largest[2], largest[3])};
        const float rise = fmaxf(__fsub_rn(rowLargest[0], reference[0]), __fsub_rn(rowLargest[1], reference[1]));
        hasMoved = __any_sync(~0u, __fmul_rn(rise, exponent) > slack);
        if (hasMoved) {
#pragma unroll
            for (int row = 0; row < 2; ++row) {
                float moved = fmaxf(rowLargest[row], __shfl_xor_sync(~0u, rowLargest[row], 1));
                moved = fmaxf(fmaxf(moved, __shfl_xor_sync(~0u, moved, 2)), reference[row]);
                decay[row] = decayFrom(reference[row], moved);
                total[row] = __fmul_rn(total[row], decay[row]);
                reference[row] = moved;
            }
        }

        // One multiply-add both scales and shifts a score, unless the shift is so large that its rounding would matter.
        float shift[2] = {__fmul_rn(finiteReference(0), exponent), __fmul_rn(finiteReference(1), exponent)};
        if (__builtin_expect(fmaxf(fabsf(shift[0]), fabsf(shift[1])) > 256.0f, 0)) {
#pragma unroll
            for (int i = 0; i < count; ++i)
                x[i] = __fsub_rn(x[i], finiteReference(i / 2 % 2));
            shift[0] = shift[1] = 0.0f;
        }
#pragma unroll
        for (int i = 0; i < count; ++i) {
            x[i] = flushedExp2(fmaf(x[i], exponent, -shift[i / 2 % 2]));
            total[i / 2 % 2] = __fadd_rn(total[i / 2 % 2], x[i]);
        }
    }

    // Brings the weighted sums of earlier tiles into line with the newest weights.
    template <int count>
    __device__ __forceinline__ void rescale(float (&sums)[count]) const {
        if (hasMoved)
#pragma unroll
            for (int i = 0; i < count; ++i)
                sums[i] = __fmul_rn(sums[i], decay[i / 2 % 2]);
    }

    // Completes a row's total. `ifEmpty` is the total of a row that is wholly masked.
    __device__ __forceinline__ void finish(int row, float ifEmpty) {
        float sum = __fadd_rn(total[row], __shfl_xor_sync(~0u, total[row], 1));
        sum = __fadd_rn(sum, __shfl_xor_sync(~0u, sum, 2));
        total[row] = sum == 0.0f ? ifEmpty : sum;
    }
    __device__ __forceinline__ float logSumExp(int row) const {
        return fmaf(finiteReference(row), scale, logf(total[row]));
    }
    __device__ __forceinline__ float decayFrom(float old, float moved) const {
        return moved == minusInfinity() ? 1.0f : flushedExp2(__fmul_rn(__fsub_rn(old, moved), exponentScale()));
    }
    // It is the factor of the scores in powers of 2.
    __device__ __forceinline__ float exponentScale() const { return __fmul_rn(scale, 1.44269504f); }
    __device__ __forceinline__ float finiteReference(int row) const {
        return reference[row] == minusInfinity() ? 0.0f : reference[row];
    }
};

// Makes the left operand of the next product.
template <class T, int count>
__device__ __forceinline__ void narrowWeights(unsigned (&words)[count / 2], const float (&weights)[count]) {
#pragma unroll
    for (int i = 0; i < count; i += 2)
        words[i / 2] = narrowPair(weights[i], weights[i + 1], T{});
}

// Of two lanes whose numbers differ in `bit`, the lower gives `high` in exchange for the upper's `low`.
template <class Word>
__device__ __forceinline__ void tradeWords(Word& low, Word& high, unsigned bit) {
    const bool isUpper = threadIdx.x & bit;
    const Word traded = __shfl_xor_sync(~0u, isUpper ? low : high, bit);
    low = isUpper ? traded : low;
    high = isUpper ? high : traded;
}

// Transposes the four words of each four lanes that lie `step` apart.
template <unsigned step, class Word>
__device__ __forceinline__ void transposeWords(Word (&words)[4]) {
    tradeWords(words[0], words[1], step);
    tradeWords(words[2], words[3], step);
    tradeWords(words[0], words[2], 2 * step);
    tradeWords(words[1], words[3], 2 * step);
}

// Stores the first `width` columns of one of the thread's rows, times `factor`.
template <int width, int count>
__device__ __forceinline__ void storeRow(float* to, const float (&sums)[count], int row, float factor, bool isLive) {
#pragma unroll
    for (int column = 0; column < width; column += 8)
        if (const int i = column / 2 + 2 * row; isLive)
            *reinterpret_cast<float2*>(to + column + threadIdx.x % 4 * 2) = {__fmul_rn(sums[i], factor),
                                                                             __fmul_rn(sums[i + 1], factor)};
}
// For a 16-bit type, the quad first transposes its words, so that each thread stores 16 adjacent bytes.
template <int width, int count, class T>
__device__ __forceinline__ void storeRow(T* to, const float (&sums)[count], int row, float factor, bool isLive) {
#pragma unroll
    for (int first = 0; first < width; first += 32) {
        unsigned words[4] = {};
#pragma unroll
        for (int word = 0; word < 4; ++word)
            if (const int i = first / 2 + 4 * word + 2 * row; i < width / 2)
                words[word] = narrowPair(__fmul_rn(sums[i], factor), __fmul_rn(sums[i + 1], factor), T{});
        transposeWords<1>(words);
        if (const unsigned column = first + threadIdx.x % 4 * 8; isLive && column < width)
            *reinterpret_cast<uint4*>(to + column) = {words[0], words[1], words[2], words[3]};
    }
}
