// A block sorts runs of `runLength` elements with a bitonic network in shared memory. Equal keys are ordered by their
// positions, which makes the sort stable and leaves the slots past a line's end last.
extern "C" __global__ void __launch_bounds__(THREADS)
    KERNEL(const Element* __restrict__ x, Key* sortedKeys, Position* sortedPositions) {
    extern __shared__ __align__(16) unsigned char shared[];
    Key* const keys = reinterpret_cast<Key*>(shared);
    int* const places = reinterpret_cast<int*>(keys + slots);
    constexpr Index runsPerLine = (length + runLength - 1) / runLength;
    const Index firstRun = Index(blockIdx.x) * (slots / runLength);

    for (int slot = threadIdx.x; slot < slots; slot += threads) {
        const Index run = firstRun + slot / runLength;
        const Index line = run / runsPerLine;
        const Index position = run % runsPerLine * runLength + slot % runLength;
        const bool exists = line < lines && position < length;
        keys[slot] = exists ? keyOf(x[(line / stride * length + position) * stride + line % stride]) : ~Key(0);
        places[slot] = slot % runLength;
    }
    __syncthreads();

    for (int size = 2; size <= runLength; size *= 2) {
        for (int distance = size / 2; distance > 0; distance /= 2) {
            for (int pair = threadIdx.x; pair < slots / 2; pair += threads) {
                const int low = 2 * pair - (pair & (distance - 1));
                const int high = low + distance;
                const Key lowKey = keys[low], highKey = keys[high];
                const int lowPlace = places[low], highPlace = places[high];
                const bool inOrder = lowKey < highKey || (lowKey == highKey && lowPlace < highPlace);
                const bool ascending = (low % runLength & size) == 0;
                if (inOrder != ascending) {
                    keys[low] = highKey;
                    keys[high] = lowKey;
                    places[low] = highPlace;
                    places[high] = lowPlace;
                }
            }
            __syncthreads();
        }
    }

    for (int slot = threadIdx.x; slot < slots; slot += threads) {
        const Index run = firstRun + slot / runLength;
        const Index line = run / runsPerLine;
        const Index start = run % runsPerLine * runLength;
        const Index rank = start + slot % runLength;
        if (line >= lines || rank >= length)
            continue;
        const Index to = (line / sortedStride * length + rank) * sortedStride + line % sortedStride;
        sortedPositions[to] = start + places[slot];
        if (!isLast)
            sortedKeys[to] = keys[slot];
    }
}
