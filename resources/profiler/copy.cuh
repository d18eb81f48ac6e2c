// The copy that kernels are compared with. It negates floats, 16 bytes for each thread, with no loop.
extern "C" __global__ void __launch_bounds__(256, 1)
    fuselens_copy(const float4* __restrict__ from, float4* __restrict__ to, long long count) {
    const long long i = blockIdx.x * 256LL + threadIdx.x;
    if (i >= count)
        return;
    const float4 values = from[i];
    to[i] = make_float4(-values.x, -values.y, -values.z, -values.w);
}
