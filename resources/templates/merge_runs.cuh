// Merges neighbouring sorted runs. A thread finds its element's new rank by a binary search of the other run; of equal
// keys, those of the left run come first.
extern "C" __global__ void __launch_bounds__(THREADS)
    KERNEL(const Key* __restrict__ keys, const Index* __restrict__ positions, Key* sortedKeys,
           Position* sortedPositions) {
    const Index element = Index(blockIdx.x) * threads + threadIdx.x;
    if (element >= lines * length)
        return;
    const Index line = element / length;
    const Index run = element % length / runLength;
    const bool isLeft = run % 2 == 0;
    const Key key = keys[element];

    const Index otherStart = (run ^ 1) * runLength;
    Index low = otherStart;
    Index high = otherStart + runLength < length ? otherStart + runLength : length;
    while (low < high) {
        const Index middle = low + (high - low) / 2;
        const Key other = keys[line * length + middle];
        if (isLeft ? other < key : other <= key)
            low = middle + 1;
        else
            high = middle;
    }

    const Index rank = element % length - (isLeft ? 0 : runLength) + (low - otherStart);
    if (rank >= kept)
        return;
    const Index to = (line / sortedStride * kept + rank) * sortedStride + line % sortedStride;
    sortedPositions[to] = positions[element];
    if (!isLast)
        sortedKeys[to] = key;
}
