// Combines reductions where neighbouring threads take neighbouring rows. `groups` threads lie side by side, and each
// has the states of `lanes` rows. A layer is one state for each of the block's rows, from one warp or from one block.
template <int groups, class State, int lanes>
__device__ __forceinline__ void combineRows(State (&states)[lanes]) {
#pragma unroll
    for (State& state : states)
        state.template combine<32 / groups, groups>();
}

template <int groups, class State, int lanes>
__device__ __forceinline__ void postRows(const State (&states)[lanes], State* layers) {
    constexpr int layerThreads = groups < 32 ? 32 : groups;
    if (threadIdx.x % layerThreads >= groups)
        return;
#pragma unroll
    for (int lane = 0; lane < lanes; ++lane)
        layers[(threadIdx.x / layerThreads * lanes + lane) * groups + threadIdx.x % groups] = states[lane];
}

// Merges `count` layers into the first.
template <int count, int rows, int threads, class State>
__device__ __forceinline__ void mergeLayers(State* layers) {
    for (unsigned row = threadIdx.x; row < rows; row += threads)
        layers[row] = mergeStates<count>(layers + row, rows);
}

template <int groups, class State, int lanes>
__device__ __forceinline__ void collectRows(State (&states)[lanes], const State* layer) {
#pragma unroll
    for (int lane = 0; lane < lanes; ++lane)
        states[lane] = layer[lane * groups + threadIdx.x % groups];
}
