#include "timing.h"

#include <cupti_activity.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>
#include <stdexcept>

namespace {

const std::string flushName = "fuselens_flush_cache";

struct Record {
    std::string name;
    double us = 0;
};

/// By their start. CUPTI may deliver them on a thread of its own.
std::multimap<uint64_t, Record> records;
std::mutex recordsMutex;

void require(CUptiResult result) {
    if (result != CUPTI_SUCCESS)
        throw std::runtime_error("CUPTI cannot trace the GPU (error " + std::to_string(result) +
                                 "). Under another profiler, pass --once");
}

template <class Activity>
void keep(const CUpti_Activity* activity, const char* name) {
    const auto* span = reinterpret_cast<const Activity*>(activity);
    const std::lock_guard<std::mutex> lock(recordsMutex);
    records.insert({span->start, {name, static_cast<double>(span->end - span->start) / 1e3}});
}

void CUPTIAPI giveBuffer(uint8_t** buffer, size_t* bytes, size_t* mostRecords) {
    *bytes = 4 << 20;
    *buffer = static_cast<uint8_t*>(std::calloc(*bytes, 1));
    *mostRecords = 0;
}

void CUPTIAPI takeBuffer(CUcontext, uint32_t, uint8_t* buffer, size_t, size_t bytes) {
    for (CUpti_Activity* activity = nullptr; cuptiActivityGetNextRecord(buffer, bytes, &activity) == CUPTI_SUCCESS;) {
        if (activity->kind == CUPTI_ACTIVITY_KIND_MEMSET)
            keep<CUpti_ActivityMemset4>(activity, "memset");
        else if (activity->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
            keep<CUpti_ActivityKernel9>(activity, reinterpret_cast<CUpti_ActivityKernel9*>(activity)->name);
    }
    std::free(buffer);
}

/// What ran after each flush, for the last `samples` flushes.
std::vector<std::vector<Record>> takeExecutions(int samples) {
    gpu::synchronize();
    require(cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED));
    size_t lost = 0;
    require(cuptiActivityGetNumDroppedRecords(nullptr, 0, &lost));
    const std::lock_guard<std::mutex> lock(recordsMutex);
    std::vector<std::vector<Record>> executions(1);
    for (const auto& [start, record] : records) {
        if (record.name == flushName)
            executions.emplace_back();
        else
            executions.back().push_back(record);
    }
    if (lost > 0 || records.count(0) > 0 || executions.size() <= static_cast<size_t>(samples))
        throw std::runtime_error("CUPTI lost some of its records");
    return {executions.end() - samples, executions.end()};
}

double median(std::vector<double> values) {
    std::sort(values.begin(), values.end());
    return (values[values.size() / 2] + values[(values.size() - 1) / 2]) / 2;
}

} // namespace

void printTimes(const Launcher& launcher, const Arguments& arguments, int samples, const std::string& folder) {
    // Reading several times L2's size empties it, and leaves no dirty line.
    const long long vectors = std::max(200'000'000LL, 4LL * gpu::attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)) / 16;
    const gpu::Memory zeros(vectors * 16, 0);
    const gpu::Kernel flushKernel(folder + "/flush_cache.cubin", flushName);
    const auto flush = [&] {
        flushKernel.launch({static_cast<unsigned>((vectors + 255) / 256), 1, 1}, {256, 1, 1}, 0, nullptr,
                           {zeros.address(), static_cast<gpu::Word>(vectors)});
    };

    require(cuptiActivityRegisterCallbacks(giveBuffer, takeBuffer));
    require(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
    require(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMSET));
    for (int i = 0; i < 3; ++i)
        launcher.run(arguments);
    // Some milliseconds of work raise the clocks of an idle GPU.
    for (int i = 0; i < 100; ++i)
        flush();
    for (int i = 0; i < samples; ++i) {
        flush();
        launcher.run(arguments);
    }

    const std::vector<std::vector<Record>> executions = takeExecutions(samples);
    std::vector<double> totals(samples);
    for (size_t launch = 0; launch < executions[0].size(); ++launch) {
        std::vector<double> times(samples);
        for (int i = 0; i < samples; ++i)
            totals[i] += times[i] = executions[i].at(launch).us;
        std::printf("%10.2f us  %s\n", median(times), executions[0][launch].name.c_str());
    }
    std::printf("time: %.2f us, the median of %d\n", median(totals), samples);
}
