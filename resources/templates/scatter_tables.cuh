// Each thread adds its share of one line's values into a table of its own, with a slot for each of `tileTargets`
// targets, so nothing is atomic. The block then adds up the tables of each line in a fixed order, as one chunk's
// partial sums.
extern "C" __global__ void __launch_bounds__(THREADS)
    KERNEL(const Target* __restrict__ positions, const Element* __restrict__ values, Value* __restrict__ partials,
           IndexFault* __restrict__ fault, long long scriptLine) {
    extern __shared__ __align__(16) unsigned char shared[];
    Value* const tables = reinterpret_cast<Value*>(shared);
    constexpr int threadsPerLine = threads / linesPerBlock;
    const Index firstTarget = blockIdx.x % tiles * tileTargets;
    const Index chunk = blockIdx.x / tiles % chunks;
    const Index line = Index(blockIdx.x / tiles / chunks) * linesPerBlock + threadIdx.x % linesPerBlock;
    const int member = threadIdx.x / linesPerBlock;
    const Index end = line >= lines ? 0 : chunk + 1 == chunks ? length : (chunk + 1) * chunkLength;

    for (int slot = 0; slot < tileTargets; ++slot)
        tables[slot * threads + threadIdx.x] = 0;
#pragma unroll 4
    for (Index place = chunk * chunkLength + member; place < end; place += threadsPerLine) {
        const Index entry = (line / stride * length + place) * stride + line % stride;
        const Index slot =
            Index(checkedIndex(positions[positionOffset(entry)], axisSize, fault, scriptLine)) - firstTarget;
        if (tiles == 1 || (slot >= 0 && slot < tileTargets)) {
            Value& sum = tables[slot * threads + threadIdx.x];
            sum = add(sum, convert<Value>(values[valueOffset(entry)]));
        }
    }
    __syncthreads();

    for (int slot = member; slot < tileTargets && firstTarget + slot < axisSize && line < lines;
         slot += threadsPerLine) {
        Value sum = 0;
        // Each slot starts at another table, which spreads a warp over the banks.
        for (int i = 0; i < threadsPerLine; ++i)
            sum =
                add(sum,
                    tables[slot * threads + (slot + i) % threadsPerLine * linesPerBlock + threadIdx.x % linesPerBlock]);
        partials[chunk * lines * axisSize + (line / stride * axisSize + firstTarget + slot) * stride + line % stride] =
            sum;
    }
}
