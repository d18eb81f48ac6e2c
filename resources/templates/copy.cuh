// A thread copies one vector of `lanes` elements, or what is left of the last one.
extern "C" __global__ void __launch_bounds__(THREADS)
    KERNEL(const Element* __restrict__ x, Element* __restrict__ result) {
    const Index first = (Index(blockIdx.x) * threads + threadIdx.x) * lanes;
    if (first + lanes <= elements)
        storePack<lanes>(result + first, loadPack<lanes, lanes>(x + first));
    else
        for (Index element = first; element < elements; ++element)
            result[element] = x[element];
}
