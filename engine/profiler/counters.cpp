#include "engine/profiler/counters.h"

#include "engine/platform/error.h"
#include "engine/profiler/flush_and_copy.h"
#include "engine/report/counter_table.h"
#include "engine/runtime/driver.h"

#include <fmt/core.h>

#include <cmath>
#include <dlfcn.h>

#if __has_include(<cupti_range_profiler.h>)
#include <cupti_activity.h>
#include <cupti_profiler_host.h>
#include <cupti_profiler_target.h>
#include <cupti_range_profiler.h>
#include <cupti_target.h>

/// Declares the parameters of a call, with the size by which CUPTI tells the versions of a struct apart.
#define FUSELENS_CUPTI_PARAMETERS(Type, name, ...)                                                                     \
    CUpti_##Type##_Params name = {.structSize = CUpti_##Type##_Params_STRUCT_SIZE, __VA_ARGS__}

namespace fuselens {
namespace {

struct CounterLibrary {
    SharedLibrary library = SharedLibrary::cuda("cupti", "nvidia-cuda-cupti").withNeighbours("libnvperf_host.so");
    FUSELENS_IMPORT(cuptiGetResultString);
    FUSELENS_IMPORT(cuptiActivityEnable);
    FUSELENS_IMPORT(cuptiActivityDisable);
    FUSELENS_IMPORT(cuptiFinalize);
    FUSELENS_IMPORT(cuptiDeviceGetChipName);
    FUSELENS_IMPORT(cuptiProfilerInitialize);
    FUSELENS_IMPORT(cuptiProfilerDeInitialize);
    FUSELENS_IMPORT(cuptiProfilerGetCounterAvailability);
    FUSELENS_IMPORT(cuptiProfilerHostInitialize);
    FUSELENS_IMPORT(cuptiProfilerHostDeinitialize);
    FUSELENS_IMPORT(cuptiProfilerHostGetMetricProperties);
    FUSELENS_IMPORT(cuptiProfilerHostConfigAddMetrics);
    FUSELENS_IMPORT(cuptiProfilerHostGetConfigImageSize);
    FUSELENS_IMPORT(cuptiProfilerHostGetConfigImage);
    FUSELENS_IMPORT(cuptiProfilerHostEvaluateToGpuValues);
    FUSELENS_IMPORT(cuptiRangeProfilerEnable);
    FUSELENS_IMPORT(cuptiRangeProfilerDisable);
    FUSELENS_IMPORT(cuptiRangeProfilerGetCounterDataSize);
    FUSELENS_IMPORT(cuptiRangeProfilerCounterDataImageInitialize);
    FUSELENS_IMPORT(cuptiRangeProfilerSetConfig);
    FUSELENS_IMPORT(cuptiRangeProfilerStart);
    FUSELENS_IMPORT(cuptiRangeProfilerStop);
    FUSELENS_IMPORT(cuptiRangeProfilerDecodeData);
    FUSELENS_IMPORT(cuptiRangeProfilerGetCounterDataInfo);
};

const CounterLibrary& counterLibrary() {
    static const CounterLibrary loaded;
    return loaded;
}

void requireCounters(CUptiResult result) {
    if (result == CUPTI_SUCCESS)
        return;
    if (result == CUPTI_ERROR_INSUFFICIENT_PRIVILEGES)
        throw Error(ErrorKind::Missing,
                    "the driver keeps hardware counters for administrators. Run as root, or start a container with "
                    "--cap-add=SYS_ADMIN. To allow them for everyone, put `options nvidia "
                    "NVreg_RestrictProfilingToAdminUsers=0` in a file in /etc/modprobe.d, and restart the machine");
    if (dlopen("libnvperf_host.so", RTLD_LAZY | RTLD_NOLOAD) == nullptr && result == CUPTI_ERROR_NOT_INITIALIZED)
        throw Error(ErrorKind::Missing,
                    fmt::format("hardware counters need libnvperf_host.so, which is not beside {}. Install all of "
                                "CUPTI, or run `pip install nvidia-cuda-cupti` in the active Python environment",
                                counterLibrary().library.path()));
    const char* name = "an unknown error";
    counterLibrary().cuptiGetResultString(result, &name);
    throw Error(ErrorKind::Missing,
                fmt::format("CUPTI cannot read the hardware counters: {}. They need a Turing GPU or a later one, "
                            "whose counters no other tool, such as DCGM or Nsight, is using",
                            name));
}

/// While it lives, CUPTI's profiler is attached to the process.
class Attachment {
public:
    Attachment() {
        // The timer has finalised CUPTI. Enabling an activity starts it again, which the profiler's own calls do not.
        requireCounters(counterLibrary().cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMSET));
        driver().cuCtxSynchronize();
        requireCounters(counterLibrary().cuptiActivityDisable(CUPTI_ACTIVITY_KIND_MEMSET));
        FUSELENS_CUPTI_PARAMETERS(Profiler_Initialize, parameters);
        requireCounters(counterLibrary().cuptiProfilerInitialize(&parameters));
    }
    Attachment(const Attachment&) = delete;
    Attachment& operator=(const Attachment&) = delete;
    ~Attachment() {
        driver().cuCtxSynchronize();
        FUSELENS_CUPTI_PARAMETERS(Profiler_DeInitialize, parameters);
        counterLibrary().cuptiProfilerDeInitialize(&parameters);
        counterLibrary().cuptiFinalize(); // Its hooks would slow every later launch.
    }
};

/// Knows which of the counters this GPU has, in which passes to collect them, and how to evaluate what was collected.
class CounterSchedule {
public:
    CounterSchedule() {
        FUSELENS_CUPTI_PARAMETERS(Device_GetChipName, chip, .deviceIndex = 0);
        requireCounters(m_cupti.cuptiDeviceGetChipName(&chip));
        FUSELENS_CUPTI_PARAMETERS(Profiler_GetCounterAvailability, available);
        requireCounters(m_cupti.cuptiProfilerGetCounterAvailability(&available));
        m_availability.resize(available.counterAvailabilityImageSize);
        available.pCounterAvailabilityImage = m_availability.data();
        requireCounters(m_cupti.cuptiProfilerGetCounterAvailability(&available));

        FUSELENS_CUPTI_PARAMETERS(Profiler_Host_Initialize, host, .profilerType = CUPTI_PROFILER_TYPE_RANGE_PROFILER,
                                  .pChipName = chip.pChipName, .pCounterAvailabilityImage = m_availability.data());
        requireCounters(m_cupti.cuptiProfilerHostInitialize(&host));
        m_host.reset(host.pHostObject);
        // Adding a counter that this GPU lacks would make every later addition fail.
        for (const std::string& counter : counterNames()) {
            FUSELENS_CUPTI_PARAMETERS(Profiler_Host_GetMetricProperties, properties, .pHostObject = m_host.get(),
                                      .pMetricName = counter.c_str());
            if (m_cupti.cuptiProfilerHostGetMetricProperties(&properties) == CUPTI_SUCCESS)
                names.push_back(counter.c_str());
        }
        FUSELENS_CUPTI_PARAMETERS(Profiler_Host_ConfigAddMetrics, added, .pHostObject = m_host.get(),
                                  .ppMetricNames = names.data(), .numMetrics = names.size());
        requireCounters(m_cupti.cuptiProfilerHostConfigAddMetrics(&added));
        FUSELENS_CUPTI_PARAMETERS(Profiler_Host_GetConfigImageSize, size, .pHostObject = m_host.get());
        requireCounters(m_cupti.cuptiProfilerHostGetConfigImageSize(&size));
        image.resize(size.configImageSize);
        FUSELENS_CUPTI_PARAMETERS(Profiler_Host_GetConfigImage, filled, .pHostObject = m_host.get(),
                                  .configImageSize = image.size(), .pConfigImage = image.data());
        requireCounters(m_cupti.cuptiProfilerHostGetConfigImage(&filled));
    }

    std::map<std::string, double> evaluate(const std::vector<uint8_t>& data, size_t kernel) {
        std::vector<double> values(names.size());
        FUSELENS_CUPTI_PARAMETERS(Profiler_Host_EvaluateToGpuValues, parameters, .pHostObject = m_host.get(),
                                  .pCounterDataImage = data.data(), .counterDataImageSize = data.size(),
                                  .rangeIndex = kernel, .ppMetricNames = names.data(), .numMetrics = names.size(),
                                  .pMetricValues = values.data());
        requireCounters(m_cupti.cuptiProfilerHostEvaluateToGpuValues(&parameters));
        std::map<std::string, double> counters;
        for (size_t i = 0; i < names.size(); ++i)
            if (std::isfinite(values[i]))
                counters[names[i]] = values[i];
        return counters;
    }

    std::vector<const char*> names;
    std::vector<uint8_t> image;

private:
    static void release(CUpti_Profiler_Host_Object* host) {
        FUSELENS_CUPTI_PARAMETERS(Profiler_Host_Deinitialize, parameters, .pHostObject = host);
        counterLibrary().cuptiProfilerHostDeinitialize(&parameters);
    }

    const CounterLibrary& m_cupti = counterLibrary();
    std::vector<uint8_t> m_availability;
    std::unique_ptr<CUpti_Profiler_Host_Object, decltype(&release)> m_host{nullptr, release};
};

void disableProfiler(CUpti_RangeProfiler_Object* profiler) {
    FUSELENS_CUPTI_PARAMETERS(RangeProfiler_Disable, parameters, .pRangeProfilerObject = profiler);
    counterLibrary().cuptiRangeProfilerDisable(&parameters);
}

/// Returns CUPTI's image of the raw counts, in which each kernel is one range.
std::vector<uint8_t> collect(CounterSchedule& schedule, size_t kernels, Device& device,
                             const std::function<void()>& execute) {
    const CounterLibrary& cupti = counterLibrary();
    CacheFlush flush(device);
    std::vector<uint8_t> data;
    FUSELENS_CUPTI_PARAMETERS(RangeProfiler_Enable, enabled);
    driver().cuCtxGetCurrent(&enabled.ctx);
    requireCounters(cupti.cuptiRangeProfilerEnable(&enabled));
    const std::unique_ptr<CUpti_RangeProfiler_Object, decltype(&disableProfiler)> profiler(enabled.pRangeProfilerObject,
                                                                                           disableProfiler);

    FUSELENS_CUPTI_PARAMETERS(RangeProfiler_GetCounterDataSize, size, .pRangeProfilerObject = profiler.get(),
                              .pMetricNames = schedule.names.data(), .numMetrics = schedule.names.size(),
                              .maxNumOfRanges = kernels, .maxNumRangeTreeNodes = static_cast<uint32_t>(kernels));
    requireCounters(cupti.cuptiRangeProfilerGetCounterDataSize(&size));
    data.resize(size.counterDataSize);
    FUSELENS_CUPTI_PARAMETERS(RangeProfiler_CounterDataImage_Initialize, empty, .pRangeProfilerObject = profiler.get(),
                              .counterDataSize = data.size(), .pCounterData = data.data());
    requireCounters(cupti.cuptiRangeProfilerCounterDataImageInitialize(&empty));

    // CUPTI could replay each kernel itself, but would then leave L2 in another state than the kernel normally meets.
    FUSELENS_CUPTI_PARAMETERS(RangeProfiler_SetConfig, config, .pRangeProfilerObject = profiler.get(),
                              .configSize = schedule.image.size(), .pConfig = schedule.image.data(),
                              .counterDataImageSize = data.size(), .pCounterDataImage = data.data(),
                              .range = CUPTI_AutoRange, .replayMode = CUPTI_UserReplay, .maxRangesPerPass = kernels,
                              .numNestingLevels = 1, .minNestingLevel = 1, .targetNestingLevel = 1);
    requireCounters(cupti.cuptiRangeProfilerSetConfig(&config));
    FUSELENS_CUPTI_PARAMETERS(RangeProfiler_Stop, stop, .pRangeProfilerObject = profiler.get());
    while (stop.isAllPassSubmitted == 0) {
        flush.launch();
        device.synchronize();
        FUSELENS_CUPTI_PARAMETERS(RangeProfiler_Start, start, .pRangeProfilerObject = profiler.get());
        requireCounters(cupti.cuptiRangeProfilerStart(&start));
        execute();
        requireCounters(cupti.cuptiRangeProfilerStop(&stop));
    }
    device.synchronize();
    FUSELENS_CUPTI_PARAMETERS(RangeProfiler_DecodeData, decoded, .pRangeProfilerObject = profiler.get());
    requireCounters(cupti.cuptiRangeProfilerDecodeData(&decoded));
    FUSELENS_CUPTI_PARAMETERS(RangeProfiler_GetCounterDataInfo, found, .pCounterDataImage = data.data(),
                              .counterDataImageSize = data.size());
    requireCounters(cupti.cuptiRangeProfilerGetCounterDataInfo(&found));
    if (decoded.numOfRangeDropped > 0 || found.numTotalRanges != kernels)
        throw Error(ErrorKind::Internal, fmt::format("CUPTI has counters for {} kernels, but {} were timed",
                                                     found.numTotalRanges + decoded.numOfRangeDropped, kernels));
    return data;
}

} // namespace

void addCounters(Timing& timing, Device& device, const std::function<void()>& execute) {
    std::vector<ActivityTiming*> kernels;
    for (ActivityTiming& activity : timing.activities)
        if (activity.name != "memset" && activity.name != "memcpy")
            kernels.push_back(&activity);
    if (kernels.empty())
        return;
    device.synchronize();
    const Attachment attachment;
    CounterSchedule schedule;
    const std::vector<uint8_t> data = collect(schedule, kernels.size(), device, execute);
    for (size_t i = 0; i < kernels.size(); ++i)
        kernels[i]->counters = schedule.evaluate(data, i);
}

} // namespace fuselens

#else

void fuselens::addCounters(Timing&, Device&, const std::function<void()>&) {
    throw Error(ErrorKind::Missing, "hardware counters need a Fuselens that was built with CUDA 12.6 or later");
}

#endif
