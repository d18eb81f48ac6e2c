// A block takes one chunk of several lines, a tile at a time. Each thread scans `run` neighbours in registers, and the
// threads of a line then scan their totals in shared memory. With `totalsOnly`, only each chunk's total is written.
extern "C" __global__ void __launch_bounds__(THREADS)
    KERNEL(const Element* __restrict__ x, const Value* earlierTotals, Result* result) {
    extern __shared__ __align__(16) unsigned char shared[];
    constexpr int linesPerBlock = threads / threadsPerLine;
    // Neighbouring threads read neighbouring memory.
    const int member = stride == 1 ? threadIdx.x % threadsPerLine : threadIdx.x / linesPerBlock;
    const int lineInBlock = stride == 1 ? threadIdx.x / threadsPerLine : threadIdx.x % linesPerBlock;
    Value* const partials = reinterpret_cast<Value*>(shared) + lineInBlock * threadsPerLine;

    Value* const staged = reinterpret_cast<Value*>(shared) + threads + lineInBlock * threadsPerLine * (run + 1);

    const Index chunk = blockIdx.x % chunks;
    const Index line = Index(blockIdx.x / chunks) * linesPerBlock + lineInBlock;
    const Index base = line / stride * length * stride + line % stride;
    const Index end = chunk + 1 == chunks ? length : (chunk + 1) * chunkLength;

    Value carry = identity();
    if (!totalsOnly && line < lines)
        for (Index earlier = 0; earlier < chunk; ++earlier)
            carry = combine(carry, earlierTotals[line * chunks + earlier]);

    for (Index tile = chunk * chunkLength; tile < end; tile += threadsPerLine * run) {
        const Index first = tile + member * run;
        Value values[run];
#pragma unroll
        for (int i = 0; i < run; ++i) {
            values[i] =
                line < lines && first + i < end ? convert<Value>(x[offsetOf(base + (first + i) * stride)]) : identity();
            if (i > 0)
                values[i] = combine(values[i - 1], values[i]);
        }

        Value upToMine = values[run - 1];
        partials[member] = upToMine;
        __syncthreads();
        for (int distance = 1; distance < threadsPerLine; distance *= 2) {
            if (member >= distance)
                upToMine = combine(partials[member - distance], upToMine);
            __syncthreads();
            partials[member] = upToMine;
            __syncthreads();
        }
        const Value before = member > 0 ? combine(carry, partials[member - 1]) : carry;
        carry = combine(carry, partials[threadsPerLine - 1]);
        __syncthreads();

        // With `passesOn`, results change hands so that a warp stores whole sectors.
#pragma unroll
        for (int i = 0; i < run; ++i) {
            values[i] = combine(before, values[i]);
            if (passesOn)
                staged[member * (run + 1) + i] = values[i];
        }
        if (passesOn)
            __syncthreads();
#pragma unroll
        for (int i = 0; i < run; ++i) {
            const int place = passesOn ? i * threadsPerLine + member : member * run + i;
            if (!totalsOnly && line < lines && tile + place < end)
                result[base + (tile + place) * stride] =
                    convert<Result>(passesOn ? staged[place + place / run] : values[i]);
        }
    }
    if (totalsOnly && line < lines && member == 0)
        result[line * chunks + chunk] = convert<Result>(carry);
}
