// Counts what a piece of work asks of the heap. Unlike a time, the counts repeat exactly, so a test can hold them.
// Linking heap_meter.cpp replaces the program's operator new.
#pragma once

#include <cstdint>
#include <functional>

namespace fuselens::benchmarks {

struct HeapUse {
    int64_t allocations = 0;
    int64_t bytes = 0;     ///< Of all the allocations.
    int64_t peakBytes = 0; ///< Held at one time.
};

/// Of the calling thread alone.
HeapUse measureHeap(const std::function<void()>& work);

} // namespace fuselens::benchmarks
