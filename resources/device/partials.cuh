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

// Merges states number first, first + step, and so on below `count`, which lie `stride` apart. They are read from L2,
// since other blocks wrote them, and many at a time.
template <int count, int step, class State, class Index>
__device__ __forceinline__ State mergePartials(const State* partials, int first, Index stride) {
    constexpr int words = sizeof(State) / 4;
    constexpr int own = (count + step - 1) / step;
    constexpr int batch = own < 24 / words ? own : 24 / words;
    State merged;
#pragma unroll 1
    for (int done = 0; done < own; done += batch) {
        State states[batch];
#pragma unroll
        for (int i = 0; i < batch; ++i) {
            const int number = first + (done + i) * step;
            unsigned bits[words];
            memcpy(bits, &states[i], sizeof(State));
#pragma unroll
            for (int word = 0; word < words; ++word)
                if (number < count)
                    bits[word] = __ldcg(reinterpret_cast<const unsigned*>(partials + number * stride) + word);
            memcpy(&states[i], bits, sizeof(State));
        }
        merged.merge(mergeStates<batch>(states, 1));
    }
    return merged;
}
