#include "tests/benchmarks/heap_meter.h"

#include <malloc.h>

#include <algorithm>
#include <cstdlib>
#include <new>

namespace {

thread_local bool isMeasuring = false;
thread_local fuselens::benchmarks::HeapUse use;
thread_local int64_t heldBytes = 0;

} // namespace

void* operator new(size_t bytes) {
    void* memory = std::malloc(std::max<size_t>(bytes, 1));
    if (memory == nullptr)
        throw std::bad_alloc();
    if (isMeasuring) {
        ++use.allocations;
        use.bytes += static_cast<int64_t>(bytes);
        heldBytes += static_cast<int64_t>(malloc_usable_size(memory));
        use.peakBytes = std::max(use.peakBytes, heldBytes);
    }
    return memory;
}

// A sanitizer's own would not call the one above, though its memory is given to the delete below.
void* operator new(size_t bytes, const std::nothrow_t&) noexcept try {
    return operator new(bytes);
} catch (const std::bad_alloc&) {
    return nullptr;
}

void operator delete(void* memory) noexcept {
    if (isMeasuring)
        heldBytes -= static_cast<int64_t>(malloc_usable_size(memory));
    std::free(memory);
}

void operator delete(void* memory, size_t) noexcept {
    operator delete(memory);
}

namespace fuselens::benchmarks {

HeapUse measureHeap(const std::function<void()>& work) {
    use = {};
    heldBytes = 0;
    isMeasuring = true;
    work();
    isMeasuring = false;
    return use;
}

} // namespace fuselens::benchmarks
