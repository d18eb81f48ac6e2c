// Turns a mask in memory into attention's table of spans. A block looks at one tile, with a warp for each 16 rows. The
// block that finishes a row of tiles last writes its span, and then one for each of its `warpgroups`.
template <unsigned tiles, unsigned warps, unsigned warpgroups>
__device__ __forceinline__ void recordTile(bool isNeeded, bool isTouched, unsigned rowTile, unsigned tile,
                                           unsigned char* states, unsigned* counter, TileSpan* spans, bool* flag) {
    constexpr unsigned needed = 1, touched = 2;
    const unsigned state = (__any_sync(~0u, isNeeded) ? needed : 0) | (__any_sync(~0u, isTouched) ? touched : 0);
    if (threadIdx.x % 32 == 0)
        states[tile * warps + threadIdx.x / 32] = state;
    if (!arrivesLast(counter, tiles, flag) || threadIdx.x > warpgroups)
        return;

    TileSpan span = {rowTile, tiles, 0, 0, 0};
    unsigned blockFirst = tiles, runStart = 0;
#pragma unroll 4
    for (unsigned column = 0; column < tiles; ++column) {
        unsigned own = 0;
#pragma unroll
        for (unsigned warp = 0; warp < warps; ++warp) {
            const unsigned found = __ldcg(states + column * warps + warp);
            own |= threadIdx.x == 0 || threadIdx.x == 1 + warp / 4 ? found : 0;
            blockFirst = found & needed ? min(blockFirst, column) : blockFirst;
        }
        if (own & needed) {
            span.first = min(span.first, column);
            span.end = column + 1;
        }
        if (own & touched) {
            runStart = column + 1;
        } else if (column + 1 - runStart > span.endInterior - span.firstInterior) {
            span.firstInterior = runStart;
            span.endInterior = column + 1;
        }
    }
    if (span.end == 0) { // Rows that are wholly masked still take one tile.
        span.first = blockFirst % tiles;
        span.end = span.first + 1;
    }
    spans[threadIdx.x] = span;
}
