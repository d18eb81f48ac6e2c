// The stage of `fuselens tune`: it searches cuts and schedules, confirms and checks the winner, and keeps it.
#include "engine/runner/request_state.h"

#include "engine/reference/input_data.h"
#include "engine/report/experiment_text.h"
#include "engine/report/statistics.h"
#include "engine/report/wording.h"
#include "engine/runner/tuned_plan.h"
#include "engine/runner/what_if_graph.h"
#include "engine/tuning/compile_plan.h"
#include "engine/tuning/search.h"
#include "engine/tuning/tuning_store.h"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <set>

namespace fuselens {
namespace {

/// Each trial of a cut plans the whole fusion again, and may compile several kernels.
constexpr size_t maxAddedCuts = 6;
constexpr size_t maxRemovedCuts = 3;
/// A cut is not timed if its Plan moves more than this multiple of the default's bytes.
constexpr double maxGrowthOfBytes = 2;
/// The fastest of many candidates was often only lucky, so it must beat the default again this many times in a row.
constexpr int confirmations = 3;

double bytesMovedBy(const PlannedFusion& planned) {
    int64_t bytes = 0;
    for (const CompiledSegment& segment : planned.segments)
        bytes += segment.report.bytes;
    return static_cast<double>(bytes);
}

/// A cut before a view can change an output's strides, or the memory that it shares, and a caller would see that.
bool haveSameOutputMemory(const Plan& a, const Plan& b) {
    return std::ranges::equal(a.outputs, b.outputs, [](const TensorRef& p, const TensorRef& q) {
        return p.buffer == q.buffer && p.strides == q.strides && p.offset == q.offset;
    });
}

class Tuner {
public:
    Tuner(const FusionToPlan& fusion, const PlannedFusion& byDefault, KernelCompiler& compiler, TrialTimer& timer)
        : m_fusion(fusion), m_default(byDefault), m_compiler(compiler), m_timer(timer),
          m_defaultPlan(compilePlan(byDefault.segmented, byDefault.segments, compiler)) {}

    Tuning run() {
        const std::vector<double> defaultUs = m_timer.time(m_defaultPlan, std::nullopt);
        if (defaultUs.empty())
            throw Error(ErrorKind::Internal, "the default kernels could not be timed; `fuselens profile` shows why");
        m_best = {.kernels = kernelDigestOf(m_default.segments),
                  .defaultUs = median(defaultUs),
                  .tunedUs = median(defaultUs)};
        const WhatIf cut = fastestCut(defaultUs);
        searchWith({});
        if (!cut.empty())
            searchWith(cut);
        if (const WhatIf moved = fastestProducts(defaultUs); !moved.empty())
            searchWith(moved);
        m_best.candidates = m_candidates;
        return m_best;
    }

private:
    /// Gives no Plan if NVRTC refuses a kernel, or if the Plan cannot take the place of the default.
    std::optional<Plan> compile(const PlannedFusion& planned) {
        try {
            Plan plan = compilePlan(planned.segmented, planned.segments, m_compiler);
            return haveSameOutputMemory(plan, m_defaultPlan) ? std::optional(std::move(plan)) : std::nullopt;
        } catch (const Error&) {
            return std::nullopt;
        }
    }

    /// Each adds one cut or removes one. A `segment_set` is the user's own choice, and stays.
    std::vector<WhatIf> changesOfCuts() const {
        std::vector<WhatIf> changes;
        for (const int value : removableCuts(m_default.segmented))
            if (changes.size() < maxRemovedCuts && valuesAcrossBoundary(m_fusion.definition, value).size() == 1)
                changes.push_back({.merges = {value}});
        const size_t limit = changes.size() + maxAddedCuts;
        for (const int value : nearbyCuts(m_default.segmented))
            if (changes.size() < limit)
                changes.push_back({.cuts = {value}});
        return changes;
    }

    /// Returns the change of one cut that is fastest with default schedules, if it beats having none.
    WhatIf fastestCut(const std::vector<double>& defaultUs) {
        std::set<std::string> digests = {m_best.kernels};
        std::deque<std::pair<WhatIf, PlannedFusion>> trials;
        std::vector<const KernelReport*> kernels;
        for (const WhatIf& change : changesOfCuts()) {
            std::optional<PlannedFusion> planned = planCandidate(m_fusion, change);
            if (!planned || bytesMovedBy(*planned) > maxGrowthOfBytes * bytesMovedBy(m_default) ||
                !digests.insert(kernelDigestOf(planned->segments)).second)
                continue;
            for (const CompiledSegment& segment : trials.emplace_back(change, std::move(*planned)).second.segments)
                for (const KernelReport& kernel : segment.report.kernels)
                    kernels.push_back(&kernel);
        }
        m_timer.prepare(kernels);

        WhatIf fastest;
        double fastestUs = median(defaultUs);
        for (const auto& [change, planned] : trials) {
            ++m_candidates;
            const std::optional<Plan> plan = compile(planned);
            const std::vector<double> samplesUs = plan ? m_timer.time(*plan, std::nullopt) : std::vector<double>();
            if (isFasterBeyondNoise(samplesUs, defaultUs) && median(samplesUs) < fastestUs) {
                fastest = change;
                fastestUs = median(samplesUs);
            }
        }
        return fastest;
    }

    /// Moves products between cuBLASLt and generated kernels, and keeps each move that is faster.
    WhatIf fastestProducts(std::vector<double> fastestUs) {
        WhatIf fastest;
        for (const std::vector<ImplementationChoice>& move : otherProductImplementations(m_default.segmented)) {
            WhatIf changes = fastest;
            changes.implementations.insert(changes.implementations.end(), move.begin(), move.end());
            const std::optional<PlannedFusion> planned = planCandidate(m_fusion, changes);
            if (!planned || kernelDigestOf(planned->segments) == kernelDigestOf(m_default.segments))
                continue;
            ++m_candidates;
            const std::optional<Plan> plan = compile(*planned);
            std::vector<double> samplesUs = plan ? m_timer.time(*plan, std::nullopt) : std::vector<double>();
            if (isFasterBeyondNoise(samplesUs, fastestUs)) {
                fastest = std::move(changes);
                fastestUs = std::move(samplesUs);
            }
        }
        return fastest;
    }

    void searchWith(const WhatIf& changes) {
        Tuning candidate{.changes = changes};
        PlannedFusion start = planCandidate(m_fusion, candidate.changes).value();
        const SegmentedGraph& graph = start.segmented;
        compileKernels(start.segments, std::bind_front(compileSegment, std::cref(graph)), graph.options.target,
                       m_compiler);
        ScheduleSearch search = searchSchedules(graph, std::move(start.segments), m_timer);
        m_candidates += search.candidates;
        candidate.changes.schedulers = std::move(search.schedulers);
        candidate.changes.choices = std::move(search.choices);
        if (!candidate.keepsDefault())
            confirm(std::move(candidate));
    }

    /// Plans the candidate as a later command will, and times all of it in turns with the default.
    void confirm(Tuning candidate) {
        const std::optional<PlannedFusion> planned = planCandidate(m_fusion, candidate.changes);
        const std::optional<Plan> plan = planned ? compile(*planned) : std::nullopt;
        if (!plan)
            return;
        std::vector<double> defaultMedians;
        std::vector<double> tunedMedians;
        for (int i = 0; i < confirmations; ++i) {
            const std::vector<double> defaultUs = m_timer.time(m_defaultPlan, std::nullopt);
            const std::vector<double> tunedUs = m_timer.time(*plan, std::nullopt);
            if (!isFasterBeyondNoise(tunedUs, defaultUs))
                return;
            defaultMedians.push_back(median(defaultUs));
            tunedMedians.push_back(median(tunedUs));
        }
        candidate.kernels = kernelDigestOf(planned->segments);
        candidate.defaultUs = median(defaultMedians);
        candidate.tunedUs = median(tunedMedians);
        if (m_best.keepsDefault() || candidate.tunedUs < m_best.tunedUs)
            m_best = std::move(candidate);
    }

    const FusionToPlan& m_fusion;
    const PlannedFusion& m_default;
    KernelCompiler& m_compiler;
    TrialTimer& m_timer;
    const Plan m_defaultPlan;
    Tuning m_best;
    int m_candidates = 0;
};

/// The inputs are freed, and CUPTI is detached, when this returns.
Tuning searchOn(Device& device, RequestState& state, const FusionToPlan& fusion, const PlannedFusion& byDefault) {
    const InputData inputs(device, state.drawn);
    GpuTrialTimer timer(device, state.compiler, state.graph, inputs.arguments());
    return Tuner(fusion, byDefault, state.compiler, timer).run();
}

/// Puts the Tuning's Plan in the Report, and returns whether its results are right.
bool adoptAndCheck(RequestState& state, Device& device, const Tuning& tuning) {
    state.known.fusion.check.reset();
    state.known.fusion.source.tuning = tuning;
    planFusion(state);
    ensure(state.known.fusion.source.tuning == tuning, "a Tuning to give the same kernels each time");
    checkResults(state, &device);
    return isRight(state.known.fusion.check.value().verdict);
}

} // namespace

void keepWhatIf(RequestState& state) {
    const Case& source = state.request.source;
    const std::vector<InputDescription> inputs = describeInputs(source);
    const PlanOptions options{.target = state.options.target, .preciseMath = state.options.preciseMath};
    const PlannedFusion byDefault = planWhatIf({source.definition, inputs, options}, {});
    const PlannedFusion chosen = planWhatIf({source.definition, inputs, options}, source.whatIf);
    if (!source.whatIf.edits.empty() || source.whatIf.allowsTf32 ||
        !std::ranges::equal(chosen.bound.inputs, byDefault.bound.inputs, {}, &GraphInput::strides,
                            &GraphInput::strides) ||
        !haveSameOutputMemory(link(chosen.segmented, chosen.segments), link(byDefault.segmented, byDefault.segments)))
        throw Error(ErrorKind::BadInput,
                    "this what-if cannot be kept, since it changes what the fusion's caller passes "
                    "or gets. Make the change in the script instead");
    if (!keepTuning(byDefault.segmented, byDefault.segments,
                    {.changes = source.whatIf, .kernels = kernelDigestOf(chosen.segments)}))
        throw Error(ErrorKind::Missing,
                    "nothing was kept: fuselens/tuned in the user's cache folder cannot be written");
}

void tuneFusion(RequestState& state, Device& device, TrialTimer* standInTimer) {
    if (state.plan.steps.empty())
        return checkResults(state, &device);
    state.enterOnGpu("tune");
    const std::vector<InputDescription> inputs = describeInputs(state.request.source);
    const FusionToPlan fusion{state.request.source.definition, inputs, state.options};
    const PlannedFusion byDefault = planCandidate(fusion, {}).value();
    Tuning tuning = standInTimer ? Tuner(fusion, byDefault, state.compiler, *standInTimer).run()
                                 : searchOn(device, state, fusion, byDefault);

    const std::vector<std::string> earlierNotes = state.known.fusion.notes;
    bool isChecked = adoptAndCheck(state, device, tuning);
    if (!isChecked && !tuning.keepsDefault()) {
        state.known.fusion.notes = earlierNotes;
        state.note(fmt::format("The fastest candidate was rejected, because its result is {}. It had {}.",
                               nameOf(state.known.fusion.check.value().verdict),
                               describeChanges(state.request.source.definition, tuning.changes)));
        tuning = {.kernels = kernelDigestOf(byDefault.segments),
                  .candidates = tuning.candidates,
                  .defaultUs = tuning.defaultUs,
                  .tunedUs = tuning.defaultUs};
        isChecked = adoptAndCheck(state, device, tuning);
    }
    if (isChecked && !keepTuning(byDefault.segmented, byDefault.segments, tuning))
        state.note("Only this Report has the tuning: fuselens/tuned in the user's cache folder cannot be written.");
}

} // namespace fuselens
