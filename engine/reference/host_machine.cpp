// This file is always optimised: the reference's loops are compiled here.
#include "engine/platform/out_of_memory.h"
#include "engine/reference/machine.h"

#include <sched.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <thread>

namespace fuselens {
namespace {

// Less work than this, in elements, is not worth starting a thread for.
constexpr int64_t pieceCost = 1 << 16;
constexpr int64_t hugePageBytes = 2 << 20;

// The job is copied so that the compiler knows that no store changes it.
template <class Job>
[[gnu::flatten]] void runItems(const Job job, portable::Items items) { // NOLINT(performance-unnecessary-value-param)
    portable::run(job, {items.first, items.limit, 1});
}

#ifdef __x86_64__
[[gnu::flatten, gnu::target("avx2,fma")]] void runProductWide(const portable::ProductJob& job, portable::Items items) {
    portable::run(job, items);
}

void runItems(const portable::ProductJob& job, portable::Items items) {
    __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") ? runProductWide(job, items)
                                                                    : portable::run(job, items);
}
#endif

class HostMachine final : public Machine {
public:
    Block allocate(int64_t bytes) override {
        void* memory = nullptr;
        const bool isLarge = bytes >= 2 * hugePageBytes;
        if (posix_memalign(&memory, isLarge ? hugePageBytes : 256, std::max<int64_t>(bytes, 1)) != 0)
            throw OutOfMemory("the host cannot give " + std::to_string(bytes) + " bytes of memory");
        // Faulting small pages in would take longer than most ops do.
        if (isLarge)
            madvise(memory, bytes, MADV_HUGEPAGE);
        return {new DevicePointer(reinterpret_cast<DevicePointer>(memory)), [memory](const DevicePointer* address) {
                    std::free(memory);
                    delete address;
                }};
    }

    void upload(DevicePointer to, const void* from, int64_t bytes) override {
        std::copy_n(static_cast<const char*>(from), bytes, portable::pointerTo<char>(to));
    }

    void download(void* to, DevicePointer from, int64_t bytes) override {
        std::copy_n(portable::pointerTo<char>(from), bytes, static_cast<char*>(to));
    }

    void run(const portable::Job& job, int64_t items, int64_t itemCost) override {
        const int64_t piece = ceilDiv(pieceCost, std::max<int64_t>(itemCost, 1));
        std::atomic<int64_t> next = 0;
        const auto work = [&] {
            for (int64_t first = next.fetch_add(piece); first < items; first = next.fetch_add(piece))
                std::visit([&](const auto& held) { runItems(held, {first, std::min(first + piece, items), 1}); }, job);
        };
        static const int cores = hostCores();
        std::vector<std::jthread> others;
        for (int core = 1; core < cores && core * piece < items; ++core)
            others.emplace_back(work);
        work();
    }
};

} // namespace

int hostCores() {
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

Machine& hostMachine() {
    static HostMachine machine;
    return machine;
}

} // namespace fuselens
