// Finishing a reduction that spans blocks, with no float atomics: each block leaves its state in a slot of its own, and
// the one that arrives last merges them in a fixed order. The counter wraps to 0, ready for the next launch.
__device__ __forceinline__ bool arrivesLast(unsigned* counter, unsigned blocks, bool* flag) {
    __syncthreads();
    if (threadIdx.x == 0) {
        __threadfence();
        *flag = atomicInc(counter, blocks - 1) == blocks - 1;
        __threadfence();
    }
    __syncthreads();
    return *flag;
}

// Merges states number first, first + step, … below `count`, which lie `stride` apart. They are read from L2, since
// other blocks wrote them.
template <class State, class Index>
__device__ __forceinline__ State mergePartials(const State* partials, int first, int step, int count, Index stride) {
    State merged;
#pragma unroll 16
    for (int i = first; i < count; i += step) {
        unsigned words[sizeof(State) / 4];
#pragma unroll
        for (int word = 0; word < sizeof(State) / 4; ++word)
            words[word] = __ldcg(reinterpret_cast<const unsigned*>(partials + i * stride) + word);
        State state;
        memcpy(&state, words, sizeof(State));
        merged.merge(state);
    }
    return merged;
}
