// `result` already holds the tensor. `order` sorts each line of positions stably, so the values that are aimed at one
// element are neighbours in it, in the order in which they were given. A thread takes one rank of that order, and only
// one thread of each such run writes. Where all lines have the same positions, it does so for `each` of the lines.
extern "C" __global__ void __launch_bounds__(THREADS)
    KERNEL(const Target* __restrict__ positions, const Element* __restrict__ values,
           const long long* __restrict__ order, Element* __restrict__ result, IndexFault* __restrict__ fault,
           long long line) {
    constexpr Index spacing = stride / each;
    const Index thread = Index(blockIdx.x) * threads + threadIdx.x;
    if (thread >= lines / each * length)
        return;
    const Index entry = thread / spacing * stride + thread % spacing;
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
    Element elements[each];
#pragma unroll
    for (int i = 0; i < each; ++i)
        elements[i] = accumulates ? result[elementOf(entry + i * spacing, target)]
                                  : values[valueOffset(base + i * spacing + placeOf(own))];
    if (accumulates) {
        Value sums[each];
#pragma unroll
        for (int i = 0; i < each; ++i)
            sums[i] = convert<Value>(elements[i]);
        // A long run is added up in pieces, since one accumulator would round each value more coarsely as it grows.
        Index rank = own;
        for (int taken = pieceLength; taken == pieceLength;) {
            Value piece[each] = {};
            for (taken = 0; taken < pieceLength && targetOf(rank) == target; ++taken, ++rank) {
#pragma unroll
                for (int i = 0; i < each; ++i)
                    piece[i] = add(piece[i], convert<Value>(values[valueOffset(base + i * spacing + placeOf(rank))]));
            }
#pragma unroll
            for (int i = 0; i < each; ++i)
                sums[i] = add(sums[i], piece[i]);
        }
#pragma unroll
        for (int i = 0; i < each; ++i)
            elements[i] = convert<Element>(sums[i]);
    }
#pragma unroll
    for (int i = 0; i < each; ++i)
        result[elementOf(entry + i * spacing, target)] = elements[i];
}
