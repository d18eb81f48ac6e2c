// The part of the sanitizers' public interface that the host calls. Their own header comes only with a compiler's
// run-time libraries, so clang-tidy would not find it.
#pragma once

#include <cstddef>

extern "C" {
void __asan_poison_memory_region(const volatile void* address, size_t bytes);
void __asan_unpoison_memory_region(const volatile void* address, size_t bytes);
/// The first byte that cannot be accessed; null when all can.
void* __asan_region_is_poisoned(void* address, size_t bytes);
void __sanitizer_print_stack_trace();
}
