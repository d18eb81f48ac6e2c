#include "engine/profiler/activity_trace.h"

#include "engine/platform/error.h"
#include "engine/runtime/driver.h"

#include <cupti_activity.h>
#include <cupti_version.h>
#include <fmt/core.h>

#include <algorithm>
#include <cxxabi.h>
#include <mutex>
#include <utility>

namespace fuselens {
namespace {

constexpr size_t bufferBytes = 4 << 20;
constexpr std::array kinds = {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMSET,
                              CUPTI_ACTIVITY_KIND_MEMCPY};

struct Cupti {
    SharedLibrary library = SharedLibrary::cuda("cupti", "nvidia-cuda-cupti");
    FUSELENS_IMPORT(cuptiGetVersion);
    FUSELENS_IMPORT(cuptiGetResultString);
    FUSELENS_IMPORT(cuptiActivityRegisterCallbacks);
    FUSELENS_IMPORT(cuptiActivityEnable);
    FUSELENS_IMPORT(cuptiActivityDisable);
    FUSELENS_IMPORT(cuptiActivityFlushAll);
    FUSELENS_IMPORT(cuptiActivityGetNextRecord);
    FUSELENS_IMPORT(cuptiActivityGetNumDroppedRecords);
    FUSELENS_IMPORT(cuptiFinalize);
};

const Cupti& cupti() {
    static const Cupti loaded;
    return loaded;
}

void check(CUptiResult result) {
    if (result == CUPTI_SUCCESS)
        return;
    const char* name = "an unknown error";
    cupti().cuptiGetResultString(result, &name);
    throw Error(ErrorKind::Missing,
                fmt::format("CUPTI cannot trace the GPU: {}. It needs a driver at least as new as {}, "
                            "and no other profiler in the process",
                            name, cupti().library.path()));
}

/// This is global and locked, because CUPTI's callbacks take no user data and may run on CUPTI's own thread.
struct Inbox {
    std::mutex mutex;
    std::vector<Activity> activities;
} inbox;

std::string demangled(const char* name) {
    if (!std::string_view(name).starts_with("_Z"))
        return name;
    const std::unique_ptr<char, void (*)(void*)> text(abi::__cxa_demangle(name, nullptr, nullptr, nullptr), std::free);
    return text ? text.get() : name;
}

// Later versions of these records only add fields at the end.
void deliver(const CUpti_Activity* record) {
    if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
        const auto* kernel = reinterpret_cast<const CUpti_ActivityKernel9*>(record);
        inbox.activities.push_back({demangled(kernel->name ? kernel->name : "kernel"),
                                    kernel->start,
                                    kernel->end,
                                    {kernel->gridX, kernel->gridY, kernel->gridZ},
                                    {kernel->blockX, kernel->blockY, kernel->blockZ},
                                    kernel->staticSharedMemory + kernel->dynamicSharedMemory,
                                    kernel->registersPerThread});
    } else if (record->kind == CUPTI_ACTIVITY_KIND_MEMSET) {
        const auto* fill = reinterpret_cast<const CUpti_ActivityMemset4*>(record);
        inbox.activities.push_back({"memset", fill->start, fill->end});
    } else if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY) {
        const auto* copy = reinterpret_cast<const CUpti_ActivityMemcpy5*>(record);
        inbox.activities.push_back({"memcpy", copy->start, copy->end});
    }
}

void CUPTIAPI lendBuffer(uint8_t** buffer, size_t* bytes, size_t* maxRecords) {
    *buffer = static_cast<uint8_t*>(std::calloc(bufferBytes, 1));
    *bytes = *buffer ? bufferBytes : 0;
    *maxRecords = 0;
}

void CUPTIAPI readBuffer(CUcontext, uint32_t, uint8_t* buffer, size_t, size_t validBytes) {
    const std::lock_guard lock(inbox.mutex);
    CUpti_Activity* record = nullptr;
    while (cupti().cuptiActivityGetNextRecord(buffer, validBytes, &record) == CUPTI_SUCCESS)
        deliver(record);
    std::free(buffer);
}

/// Finalises CUPTI. If the activities were only disabled, its hooks would slow every later launch.
void detach() {
    driver().cuCtxSynchronize();
    for (const CUpti_ActivityKind kind : kinds)
        cupti().cuptiActivityDisable(kind);
    cupti().cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    cupti().cuptiFinalize();
    const std::lock_guard lock(inbox.mutex);
    inbox.activities.clear();
}

} // namespace

ActivityTrace::ActivityTrace(Device& device) : m_device(device) {
    device.synchronize();
    check(cupti().cuptiActivityRegisterCallbacks(lendBuffer, readBuffer));
    for (const CUpti_ActivityKind kind : kinds) {
        if (const CUptiResult result = cupti().cuptiActivityEnable(kind); result != CUPTI_SUCCESS) {
            detach();
            check(result);
        }
    }
}

ActivityTrace::~ActivityTrace() {
    detach();
}

std::vector<Activity> ActivityTrace::take() {
    m_device.synchronize();
    check(cupti().cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED));
    size_t dropped = 0;
    check(cupti().cuptiActivityGetNumDroppedRecords(nullptr, 0, &dropped));

    const std::lock_guard lock(inbox.mutex);
    std::vector<Activity> activities = std::exchange(inbox.activities, {});
    const auto isUntimed = [](const Activity& activity) {
        return activity.startNs == 0 || activity.endNs < activity.startNs;
    };
    if (dropped > 0 || std::ranges::any_of(activities, isUntimed))
        throw Error(ErrorKind::Internal, "CUPTI lost some of its records, so the time would be too low");
    std::ranges::stable_sort(activities, {}, &Activity::startNs);
    return activities;
}

std::string ActivityTrace::version() {
    uint32_t version = 0;
    check(cupti().cuptiGetVersion(&version));
    return std::to_string(version);
}

} // namespace fuselens
