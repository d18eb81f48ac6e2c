// A thread owns one element of the result. `order` sorts each line of positions stably, so a binary search finds the
// values that are aimed at the element, in the order in which they were given. Nothing is written twice.
extern "C" __global__ void __launch_bounds__(THREADS)
    KERNEL(const Element* __restrict__ x, const Target* __restrict__ positions, const Element* __restrict__ values,
           const long long* __restrict__ order, Element* __restrict__ result) {
    const Index element = Index(blockIdx.x) * threads + threadIdx.x;
    if (element >= elements)
        return;
    Index target = 0;
    Index base = 0;
    Element kept = x[element];
    if (locate(element, target, base)) {
        const auto offsetOf = [&](Index rank) {
            return base + Index(order[linesAgree ? rank : base + rank * stride]) * stride;
        };
        const auto firstAimedAtOrPast = [&](Index wanted) {
            Index low = 0;
            Index high = length;
            while (low < high) {
                const Index middle = low + (high - low) / 2;
                if (clamped(positions[offsetOf(middle)]) < wanted)
                    low = middle + 1;
                else
                    high = middle;
            }
            return low;
        };
        const Index first = firstAimedAtOrPast(target);
        const Index end = firstAimedAtOrPast(target + 1);
        if (first < end && accumulates) {
            Value sum = convert<Value>(kept);
            for (Index rank = first; rank < end; ++rank)
                sum = add(sum, convert<Value>(values[offsetOf(rank)]));
            kept = convert<Element>(sum);
        } else if (first < end) {
            kept = values[offsetOf(end - 1)];
        }
    }
    result[element] = kept;
}
