// Where attention has too few rows to fill the GPU, several blocks share a span. Each leaves its threads' registers in
// a slot of its own, word by word, and the block that arrives last adds the slots up in a fixed order.
template <unsigned splits>
__device__ __forceinline__ TileSpan partOfSpan(TileSpan span, unsigned split) {
    const unsigned share = (span.end - span.first + splits - 1) / splits;
    span.first = min(span.first + split * share, span.end);
    span.end = min(span.first + share, span.end);
    return span;
}

template <int threads, int count>
__device__ __forceinline__ void leavePartial(float* slot, const float (&words)[count]) {
#pragma unroll
    for (int i = 0; i < count; ++i)
        slot[i * threads] = words[i];
}

// The slots lie `slotWords` of each thread apart. This form adds plain sums.
template <int splits, int threads, int slotWords, int count>
__device__ __forceinline__ void mergeSplits(float (&sums)[count], const float* slot) {
#pragma unroll 2
    for (int split = 0; split < splits; ++split, slot += slotWords * threads)
#pragma unroll
        for (int i = 0; i < count; ++i)
            sums[i] = __fadd_rn(split == 0 ? 0.0f : sums[i], __ldcg(slot + i * threads));
}

// Here each slot's sums are followed by the two references and the two totals of its softmax.
template <int splits, int threads, int slotWords, int count, int slack>
__device__ __forceinline__ void mergeSplits(float (&sums)[count], const float* slot, OnlineSoftmax<slack>& softmax) {
#pragma unroll
    for (int i = 0; i < 2 * splits; ++i)
        softmax.reference[i % 2] =
            fmaxf(softmax.reference[i % 2], __ldcg(slot + (i / 2 * slotWords + count + i % 2) * threads));
#pragma unroll 2
    for (int split = 0; split < splits; ++split, slot += slotWords * threads) {
        float decay[2];
#pragma unroll
        for (int row = 0; row < 2; ++row) {
            decay[row] = softmax.decayFrom(__ldcg(slot + (count + row) * threads), softmax.reference[row]);
            softmax.total[row] =
                fmaf(__ldcg(slot + (count + 2 + row) * threads), decay[row], split == 0 ? 0.0f : softmax.total[row]);
        }
#pragma unroll
        for (int i = 0; i < count; ++i)
            sums[i] = fmaf(__ldcg(slot + i * threads), decay[i / 2 % 2], split == 0 ? 0.0f : sums[i]);
    }
}
