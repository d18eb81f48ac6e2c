// The random numbers of `lanes` adjacent elements, from one Philox call for every four. `first` is a multiple of 4.
template <int lanes, class Index>
__device__ __forceinline__ Pack<float, lanes> drawPack(long long seed, long long offset, Index first) {
    Pack<float, lanes> pack = {};
#pragma unroll
    for (int lane = 0; lane < lanes; lane += 4) {
        const Draws draws = philoxUniform(seed, offset, (first + lane) / 4);
#pragma unroll
        for (int i = 0; i < 4; ++i)
            pack.set(lane + i, draws.value[i]);
    }
    return pack;
}

__device__ __forceinline__ float drawOne(long long seed, long long offset, unsigned long long element) {
    const Draws draws = philoxUniform(seed, offset, element / 4);
    return element & 2 ? (element & 1 ? draws.value[3] : draws.value[2])
                       : (element & 1 ? draws.value[1] : draws.value[0]);
}
