// `result` already holds the tensor. A thread adds every chunk's partial sum to one element of it, in order.
extern "C" __global__ void __launch_bounds__(THREADS)
    KERNEL(const Value* __restrict__ partials, Element* __restrict__ result) {
    const Index element = Index(blockIdx.x) * threads + threadIdx.x;
    if (element >= lines * axisSize)
        return;
    Value sum = convert<Value>(result[element]);
#pragma unroll 16
    for (Index chunk = 0; chunk < chunks; ++chunk)
        sum = add(sum, partials[chunk * lines * axisSize + element]);
    result[element] = convert<Element>(sum);
}
