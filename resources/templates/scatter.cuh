// `result` already holds the tensor. `order` sorts each line of positions stably, so the values that are aimed at one
// element are neighbours in it, in the order in which they were given. A thread takes one rank of that order, and only
// one thread of each such run writes.
extern "C" __global__ void __launch_bounds__(THREADS)
    KERNEL(const Target* __restrict__ positions, const Element* __restrict__ values,
           const long long* __restrict__ order, Element* __restrict__ result, IndexFault* __restrict__ fault,
           long long line) {
    const Index entry = Index(blockIdx.x) * threads + threadIdx.x;
    if (entry >= lines * length)
        return;
    const Index own = entry / stride % length;
    const Index base = entry - own * stride;
    const auto placeOf = [&](Index rank) {
        return length == 1 ? 0 : Index(order[linesAgree ? rank : base + rank * stride]) * stride;
    };
    const auto targetOf = [&](Index rank) {
        if (rank < 0 || rank >= length)
            return Index(-1);
        return Index(
            checkedIndex(positions[positionOffset((linesAgree ? 0 : base) + placeOf(rank))], axisSize, fault, line));
    };

    const Index target = targetOf(own);
    if (targetOf(accumulates ? own - 1 : own + 1) == target)
        return;
    Element& element = result[elementOf(entry, target)];
    if (accumulates) {
        Value sum = convert<Value>(element);
        for (Index rank = own; targetOf(rank) == target; ++rank)
            sum = add(sum, convert<Value>(values[valueOffset(base + placeOf(rank))]));
        element = convert<Element>(sum);
    } else {
        element = values[valueOffset(base + placeOf(own))];
    }
}
