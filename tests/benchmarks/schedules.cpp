// Checks and times schedules beside the copy. With no arguments it sweeps the row fusions over row lengths; otherwise
// it reads trials from a file, one a line:
//
//     softmax:BFloat16:197 threads_per_row=8 vectors_per_thread=4
//     report.json 1.reversed=0
//
// A subject is a row fusion, its type and its row length, or the first fusion of a Report. An override is for segment 0
// unless it names another. A trial with overrides is checked only if it has the word `check`. With no GPU, it prints
// the schedules and what NVRTC makes of them. Several copies of the program may run at once, since they take turns on
// the GPU.
#include "engine/bind/bind.h"
#include "engine/platform/gpu_lock.h"
#include "engine/profiler/kernel_timer.h"
#include "engine/reference/input_data.h"
#include "engine/report/json.h"
#include "engine/report/statistics.h"
#include "engine/runtime/cuda_device.h"
#include "engine/tuning/compile_plan.h"
#include "tests/support/check_plan.h"
#include "tests/support/row_fusions.h"

#include <fmt/core.h>

#include <cmath>
#include <deque>
#include <fstream>
#include <sstream>

namespace fuselens {
namespace {

constexpr int64_t sweepBytes = 100 << 20;
constexpr int samples = 15;

struct Trial {
    std::string line;
    std::string subject;
    Graph graph;
    Case source;
    PlanOptions options;
    bool isChecked = false;
};

std::vector<std::string> sweepLines() {
    std::vector<std::string> lines;
    for (const std::string_view name : rowFusionNames())
        for (const char* type : {"BFloat16", "Float"})
            for (const int length : {6, 64, 197, 768, 1025, 4096, 12'288, 50'257, 262'144})
                lines.push_back(fmt::format("{}:{}:{}", name, type, length));
    return lines;
}

void loadSubject(Trial& trial) {
    if (std::ifstream file(trial.subject); file) {
        trial.source = reportFromJson(std::string(std::istreambuf_iterator<char>(file), {})).fusions.at(0).source;
        trial.graph = fuselens::bind(trial.source);
        return;
    }
    const size_t first = trial.subject.find(':');
    const size_t last = trial.subject.rfind(':');
    const std::string name = trial.subject.substr(0, first);
    const DType type = dtypeNamed(trial.subject.substr(first + 1, last - first - 1)).value();
    const int64_t columns = std::stoll(trial.subject.substr(last + 1));
    const int64_t tensors = name.ends_with("_sum") ? 1 : name.ends_with("_backward") ? 3 : 2;
    trial.graph = rowFusion(name, type, ceilDiv(sweepBytes, tensors * columns * bytesOf(type)), columns);
    trial.source = randomCase(trial.graph);
}

Trial parseTrial(const std::string& line, const Target& target) {
    Trial trial{.line = line, .options = {.target = target}};
    std::istringstream words(line);
    words >> trial.subject;
    loadSubject(trial);
    for (std::string word; words >> word;) {
        if (word == "check") {
            trial.isChecked = true;
            continue;
        }
        const size_t name = word.find('.') + 1;
        const size_t equals = word.find('=');
        trial.options.overrides[name > 0 ? std::stoi(word) : 0][word.substr(name, equals - name)] =
            std::stoll(word.substr(equals + 1));
    }
    trial.isChecked |= trial.options.overrides.empty();
    return trial;
}

std::string summaryOf(const Plan& plan) {
    std::string text;
    for (const SegmentReport& segment : plan.segments) {
        if (segment.kernels.empty())
            continue;
        const KernelReport& kernel = segment.kernels[0];
        text += fmt::format(" | {} {}x{} r{} occ{}", segment.scheduler, kernel.grid[0], kernel.block[0],
                            kernel.registers.value(), kernel.blocksPerSm.value());
        if (kernel.spillBytes.value() > 0)
            text += fmt::format(" SPILL{}", *kernel.spillBytes);
        for (const auto& [name, value] : segment.schedule) {
            // Initials keep a trial to one line.
            const size_t last = name.rfind('_') + 1;
            if (last > 0 || name == "shift" || name == "repeats" || name == "steps" || name == "turns")
                text +=
                    last > 0 ? fmt::format(" {}{}{}", name[0], name[last], value) : fmt::format(" {}{}", name, value);
        }
    }
    return text.substr(0, 320);
}

/// Trials of one subject share their copy, which is timed once.
double timeCopy(int64_t bytes, Device& device, KernelTimer& timer) {
    static std::map<int64_t, double> known;
    const auto [found, isNew] = known.try_emplace(bytes);
    if (isNew) {
        PlainCopy copy(device, bytes);
        found->second = median(timer.time([&] { copy.launch(); }).samplesUs);
    }
    return found->second;
}

/// Returns the multiple of the copy.
double measure(const Trial& trial, const Plan& plan, Device& device, KernelTimer& timer) {
    const GpuLock turn([] {});
    const InputData inputs(device, trial.source);
    const auto verdict = trial.isChecked ? isRight(checkOnDevice(trial.graph, plan, device, inputs.arguments()))
                                         : testing::AssertionSuccess();
    Executor executor(device, plan);
    executor.setArguments(inputs.arguments());
    const Timing timing = timer.time(executor, plan);
    const double copyUs = timeCopy(plan.compulsoryBytes, device, timer);
    const double us = median(timing.samplesUs);
    std::string parts;
    for (size_t i = 0; i < timing.activities.size() && timing.activities.size() > 1 && i < 4; ++i)
        parts += fmt::format("{}{:.1f}", i == 0 ? " = " : " + ", median(timing.activities[i].samplesUs));
    fmt::print("{:.3f}x {:7.1f} us{} {}{}{}\n", us / copyUs, us, parts,
               verdict ? "" : fmt::format("WRONG ({}) ", verdict.message()), trial.line, summaryOf(plan));
    return verdict ? us / copyUs : NAN;
}

int run(const std::vector<std::string>& lines) {
    KernelCompiler compiler;
    const auto device = whyNoGpu() ? nullptr : std::make_unique<CudaDevice>(compiler);
    const Target target = device ? device->target() : Target{};
    std::vector<Trial> trials;
    std::deque<Plan> firstPlans;
    std::vector<const KernelReport*> kernels;
    trials.reserve(lines.size());
    for (const std::string& line : lines)
        trials.push_back(parseTrial(line, target));
    try {
        for (const Trial& trial : trials)
            std::ranges::copy(kernelsOf(firstPlans.emplace_back(makePlan(trial.graph, trial.options))),
                              std::back_inserter(kernels));
        compiler.compile(kernels, target.arch); // All at once, on every core.
    } catch (const std::exception&) {           // NOLINT(bugprone-empty-catch)
        // Each trial is compiled again below, where only the one at fault fails.
    }

    const auto timer = device ? std::make_unique<KernelTimer>(*device, samples) : nullptr;
    double logarithms = 0;
    for (const Trial& trial : trials) {
        try {
            const Plan plan = compilePlan(trial.graph, trial.options, compiler);
            if (device)
                logarithms += std::log(measure(trial, plan, *device, *timer));
            else
                fmt::print("{}{}\n", trial.line, summaryOf(plan));
        } catch (const std::exception& error) {
            fmt::print("FAILED {}: {}\n", trial.line, error.what());
            logarithms = NAN;
        }
        std::fflush(stdout);
    }
    if (device)
        fmt::print("Geometric mean: {:.3f}x the copy, on {}\n",
                   std::exp(logarithms / static_cast<double>(trials.size())), device->name());
    return std::isnan(logarithms) ? 1 : 0;
}

} // namespace
} // namespace fuselens

int main(int count, char** arguments) try {
    std::vector<std::string> lines = count > 1 ? std::vector<std::string>() : fuselens::sweepLines();
    std::ifstream file(count > 1 ? arguments[1] : "");
    for (std::string line; std::getline(file, line);)
        if (!line.empty())
            lines.push_back(line);
    if (lines.empty())
        throw std::runtime_error("no trials in the file");
    return fuselens::run(lines);
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 2;
}
