// Combines a reduction across a row's warps: each posts its state, and after a barrier all collect them.
template <class State>
__device__ __forceinline__ void post(State state, State* slots, unsigned thread) {
    state.template combine<32>();
    if (thread % 32 == 0)
        slots[thread / 32] = state;
}

template <int count, class State>
__device__ __forceinline__ State collect(const State* slots) {
    constexpr int readers = count > 16 ? 32 : count > 8 ? 16 : count > 4 ? 8 : count > 2 ? 4 : 2;
    State state;
    if (threadIdx.x % readers < count)
        state = slots[threadIdx.x % readers];
#pragma unroll
    for (int first = readers; first < count; first += readers)
        if (first + threadIdx.x % readers < count)
            state.merge(slots[first + threadIdx.x % readers]);
    state.template combine<readers>();
    return state;
}
