#include "engine/report/finding_rules.h"

#include "engine/report/comparison.h"
#include "engine/report/experiment_text.h"
#include "engine/report/product_findings.h"
#include "engine/report/statistics.h"
#include "engine/report/stored_twice.h"
#include "engine/report/wording.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <tuple>

namespace fuselens {
namespace {

using Action = Finding::Action;
using Actor = Finding::Actor;

/// Another compiler is worth a finding once it takes this share less time.
constexpr double leastLeadShare = 0.1;
/// One more kernel costs this much where the Report has no estimate of its own for a cut.
constexpr double extraLaunchUs = 2;
/// A dump that is opened alone names no GPU, so its cuts are priced at an H100's speed.
constexpr double assumedBytesPerUs = 3e6;
/// One SM can draw about this many times its even share of the memory bandwidth.
constexpr double bandwidthSharesPerSm = 2;

/// An older Report has no peak rates, but its copy or its cuts' estimates show the speed.
std::optional<double> bytesPerUsOf(const FusionReport& fusion) {
    if (fusion.peak)
        return fusion.peak->bytesPerUs;
    if (const double copy = medianUs(fusion, "copy").value_or(0); copy > 0 && fusion.compulsoryBytes > 0)
        return static_cast<double>(fusion.compulsoryBytes) / copy;
    for (const CutReport& cut : fusion.cuts)
        if (cut.bytes > 0 && cut.estimatedUs > extraLaunchUs)
            return 2 * static_cast<double>(cut.bytes) / (cut.estimatedUs - extraLaunchUs);
    return std::nullopt;
}

double product(const Dim3& extents) {
    return static_cast<double>(extents[0]) * static_cast<double>(extents[1]) * static_cast<double>(extents[2]);
}

class RuleBook {
public:
    RuleBook(const FusionReport& fusion, const std::string& compiler)
        : m_fusion(fusion), m_compiler(compiler), m_compilation(compilationOf(fusion, compiler)),
          m_isOwn(compiler == ownCompiler), m_bytesPerUs(bytesPerUsOf(fusion)) {}

    std::vector<Finding> apply() {
        if (m_isOwn) {
            m_findings = findingsOnProducts(m_fusion);
            findOutputsStoredTwice();
        }
        findCuts();
        for (int number = 0; number < std::ssize(m_compilation.segments); ++number) {
            if (m_compilation.segments[number].kernels.empty())
                continue;
            findIdleSms(number);
            findSpills(number);
            findScalarStrides(number);
        }
        findFasterCompiler();
        findSlowHost();
        for (Finding& finding : m_findings)
            finding.compiler = m_compiler;
        return std::move(m_findings);
    }

private:
    void findOutputsStoredTwice() {
        const std::vector<StoredTwice> all = findStoredTwice(m_fusion);
        if (all.empty() || !m_bytesPerUs)
            return;
        const Definition& definition = m_fusion.source.definition;
        const StoredTwice& largest = *std::ranges::max_element(all, {}, &StoredTwice::bytes);
        Finding finding{.kind = "stored_twice", .line = largest.line};
        WhatIf views;
        double bytes = 0;
        for (const StoredTwice& stored : all) {
            views.layouts.push_back({stored.value});
            finding.ops.push_back(m_fusion.outputs[stored.output].op);
            bytes += static_cast<double>(stored.bytes);
        }
        finding.text = fmt::format("{} only {} {}, yet {} is stored again.", nameOfValue(definition, largest.value),
                                   largest.transposes ? "transposes" : "reshapes",
                                   nameOfValue(definition, largest.originalValue), formatBytes(largest.bytes));
        if (all.size() > 1)
            finding.text += fmt::format(" In all, {} outputs are such copies.", all.size());
        finding.evidence = fmt::format("Outputs {} and {} hold the same elements, each in memory of its own.",
                                       largest.original, largest.output);
        finding.gainUs = bytes / *m_bytesPerUs;
        // Today's planner returns a view unless the script demands other strides.
        finding.actor = m_fusion.peak ? Actor::ModelAuthor : Actor::Compiler;
        finding.segment = closestSegment(m_fusion, finding.ops);
        // A transposed copy also makes its kernel pass through a tile, which a view would spare it.
        if (finding.segment && m_fusion.segments[*finding.segment].scheduler == "transpose")
            if (const std::optional<double> floor = m_fusion.segments[*finding.segment].cost.floorUs)
                finding.gainUs +=
                    std::max(timeOfSegment(m_fusion, *finding.segment).value_or(TimeFigure()).us - *floor, 0.0);
        finding.experiment = {Action::WhatIf, "Return a view", combined(choicesInForce(m_fusion), views)};
        m_findings.push_back(std::move(finding));
    }

    /// The planner has already tried to remove Fuselens's cuts, unless the Report is older than its cost model.
    void findCuts() {
        if (m_isOwn && m_fusion.peak)
            return;
        std::vector<const CutReport*> cuts;
        for (const ComparedCut& compared : compareCuts(m_fusion, m_compiler)) {
            // Where Fuselens must cut too, nothing shows that another compiler could do better.
            const bool isForced = (!m_isOwn && isPlanned(m_fusion)) || bordersProduct(m_compilation, *compared.cut);
            if (!isForced || !compared.fusedBy.empty())
                cuts.push_back(compared.cut);
        }
        for (const auto& group : groupCuts(m_fusion, cuts, m_compilation)) {
            Finding finding = findingOfCuts(m_fusion, m_compiler, group);
            finding.experiment = m_isOwn ? removeCuts(m_fusion, finding.ops) : tryCutsOf(m_compiler);
            m_findings.push_back(std::move(finding));
        }
    }

    Finding::Experiment tryCutsOf(const std::string& other) const {
        const WhatIf cuts{.cuts = cutsToTry(m_fusion, other)};
        if (cuts.empty())
            return {Action::Advice, "Compare its kernels with another compiler's"};
        return {Action::WhatIf,
                fmt::format("Time Fuselens with {}'s cuts, to see what they cost", nameOfCompiler(other)),
                combined(choicesInForce(m_fusion), cuts)};
    }

    Finding findingOnSegment(const char* kind, int number) const {
        const SegmentReport& segment = m_compilation.segments[number];
        Finding finding{.kind = kind, .segment = number, .ops = segment.writes};
        if (const std::vector<int>& ops = segment.writes.empty() ? segment.ops : segment.writes; !ops.empty())
            finding.line = m_fusion.ops[ops.back()].line;
        finding.experiment = {Action::Advice, "Compare this kernel with another compiler's"};
        if (m_isOwn)
            finding.experiment =
                undoSchedule(m_fusion, number).value_or(Finding::Experiment{Action::Tune, "Tune the schedule"});
        return finding;
    }

    /// The time of a segment above that of its bytes. It is absent unless the segment was timed here.
    std::optional<double> measuredExcessUs(int number) const {
        const std::optional<double> us = segmentUs(m_fusion, number, m_compiler);
        if (!us || !m_bytesPerUs || !wasTimedHere(m_fusion, timingKeyOf(m_compiler)))
            return std::nullopt;
        return *us - extraLaunchUs - bytesOfSegment(number) / *m_bytesPerUs;
    }

    double bytesOfSegment(int number) const {
        const SegmentReport& segment = m_compilation.segments[number];
        if (segment.bytes >= 0)
            return static_cast<double>(segment.bytes);
        if (m_compilation.segments.size() == 1)
            return static_cast<double>(m_fusion.compulsoryBytes);
        return static_cast<double>(bytesInMemoryOf(m_fusion, segment.reads)) +
               static_cast<double>(bytesInMemoryOf(m_fusion, segment.writes));
    }

    std::optional<double> partOf(int number, const std::string& part) const {
        const Cost& cost = m_compilation.segments[number].cost;
        if (!cost.estimatedUs)
            return std::nullopt;
        return cost.estimateParts.contains(part) ? cost.estimateParts.at(part) : 0;
    }

    void findIdleSms(int number) {
        constexpr double busyShare = 0.75; // With more of the SMs at work, memory is still the limit.
        const KernelReport& kernel = m_compilation.segments[number].kernels[0];
        const double blocks = product(kernel.grid);
        if (!m_fusion.peak || kernel.grid[0] < 1 || blocks < 1 || blocks > busyShare * m_fusion.peak->multiprocessors)
            return;
        const int sms = m_fusion.peak->multiprocessors;
        const auto busy = static_cast<int>(blocks);
        const double byBandwidth = bytesOfSegment(number) / *m_bytesPerUs * (sms / (bandwidthSharesPerSm * blocks) - 1);
        Finding finding = findingOnSegment("idle_sms", number);
        finding.text = fmt::format("In segment {}, {} {} {} SMs idle.", number, formatCount(busy, "block"),
                                   busy == 1 ? "leaves" : "leave", sms - busy);
        finding.evidence = fmt::format("{} has a grid of {}, and the GPU has {} SMs.", shortKernelName(kernel.name),
                                       formatDim3(kernel.grid), sms);
        const std::optional<double> excess = measuredExcessUs(number);
        finding.gainUs = partOf(number, "idle").value_or(excess ? *excess * (1 - blocks / sms) : byBandwidth);
        m_findings.push_back(std::move(finding));
    }

    void findSpills(int number) {
        const std::vector<KernelReport>& kernels = m_compilation.segments[number].kernels;
        const KernelReport& kernel = *std::ranges::max_element(kernels, {}, &KernelReport::spillBytes);
        if (kernel.spillBytes.value_or(0) <= 0 || !m_bytesPerUs)
            return;
        // Each spilled byte is stored and loaded again.
        const double threads =
            kernel.grid[0] > 0 && kernel.block[0] > 0 ? product(kernel.grid) * product(kernel.block) : 0;
        const double spilledUs = 2 * static_cast<double>(*kernel.spillBytes) * threads / *m_bytesPerUs;
        Finding finding = findingOnSegment("spills", number);
        finding.text = fmt::format("In segment {}, each thread spills {} of registers to local memory.", number,
                                   formatBytes(*kernel.spillBytes));
        finding.evidence = fmt::format("The CUDA compiler reports this for {}{}.", shortKernelName(kernel.name),
                                       kernel.registers ? fmt::format(", with {} registers", *kernel.registers) : "");
        finding.gainUs =
            partOf(number, "spills").value_or(std::min(spilledUs, measuredExcessUs(number).value_or(spilledUs)));
        m_findings.push_back(std::move(finding));
    }

    /// An older Report knows no sectors, but says which accesses were scalar because of their stride.
    void findScalarStrides(int number) {
        const std::optional<double> excess = measuredExcessUs(number);
        const AccessReport* worst = nullptr;
        for (const AccessReport& access : m_compilation.segments[number].kernels[0].accesses)
            if (!access.sectorUse &&
                (access.limit.starts_with("it has a stride") || access.limit.ends_with("not neighbours in memory")) &&
                (worst == nullptr || bytesOfOps(m_fusion, {access.op}) > bytesOfOps(m_fusion, {worst->op})))
                worst = &access;
        if (worst == nullptr || !excess)
            return;
        Finding finding = findingOnSegment("uncoalesced", number);
        finding.text = fmt::format("Threads {} {} one element at a time, across its layout.",
                                   worst->isStore ? "write" : "read", nameOfOp(m_fusion, worst->op));
        finding.evidence = fmt::format("The access is scalar, and segment {} takes {} more than its bytes would.",
                                       number, formatTime(*excess));
        finding.gainUs = *excess;
        finding.ops = {worst->op};
        m_findings.push_back(std::move(finding));
    }

    void findFasterCompiler() {
        const auto timeOf = [&](const std::string& compiler) {
            const std::string key = timingKeyOf(compiler);
            const std::optional<CheckReport>& check = compilationOf(m_fusion, compiler).check;
            return wasTimedHere(m_fusion, key) && (!check || isRight(check->verdict)) ? medianUs(m_fusion, key)
                                                                                      : std::nullopt;
        };
        const std::optional<double> own = timeOf(m_compiler);
        std::vector<std::string> compilers = compilersOf(m_fusion);
        // Older Reports timed torch.compile without recording its kernels.
        if (std::ranges::count(compilers, "inductor") == 0)
            compilers.emplace_back("inductor");
        std::pair<double, std::string> best{own.value_or(0) * (1 - leastLeadShare), ""};
        for (const std::string& compiler : compilers)
            if (const auto us = timeOf(compiler); us && *us < best.first)
                best = {*us, compiler};
        const auto& [us, faster] = best;
        if (faster.empty())
            return;
        const auto launchesOf = [&](const std::string& compiler) {
            const int launches = compilationOf(m_fusion, compiler).launches;
            return fmt::format("{}: {}{}.", nameOfCompiler(compiler),
                               launches >= 0 ? formatLaunches(launches) + ", " : "", formatTime(*timeOf(compiler)));
        };
        // The finding's title takes the compiler's name from the start of this text.
        m_findings.push_back(
            {.kind = "other_compiler",
             .text = fmt::format("{} takes {} against {}.", nameOfCompiler(faster), formatTime(us), formatTime(*own)),
             .evidence = launchesOf(faster) + " " + launchesOf(m_compiler),
             .gainUs = *own - us,
             .isMeasured = true,
             .actor = m_isOwn ? Actor::Compiler : Actor::ModelAuthor,
             .experiment =
                 m_isOwn ? followCompiler(faster)
                         : Finding::Experiment{Action::Advice, "Compile this fusion with " + nameOfCompiler(faster)}});
    }

    /// Takes the other compiler's partition, in both directions. Where that is the same, the schedules must differ.
    Finding::Experiment followCompiler(const std::string& other) const {
        std::vector<int> fused;
        for (const ComparedCut& compared : compareCuts(m_fusion, ownCompiler))
            if (compared.isFusedBy(other))
                fused.insert(fused.end(), compared.cut->values.begin(), compared.cut->values.end());
        const WhatIf choices = combined(removeCuts(m_fusion, fused).whatIf, {.cuts = cutsToTry(m_fusion, other)});
        if (choices != choicesInForce(m_fusion))
            return {Action::WhatIf, fmt::format("Try {}'s cuts", nameOfCompiler(other)), choices};
        if (!m_fusion.source.whatIf.empty())
            return {Action::WhatIf, "Undo the what-if"};
        return {Action::Tune, "Tune the schedule"};
    }

    void findSlowHost() {
        const std::optional<double> excess = hostExcessUs(m_fusion, m_compiler);
        if (!excess)
            return;
        const double kernelUs = medianUs(m_fusion, timingKeyOf(m_compiler)).value();
        const std::string launches = m_compilation.launches >= 0 ? formatLaunches(m_compilation.launches) + ", " : "";
        m_findings.push_back(
            {.kind = "host_bound",
             .text = fmt::format("Launching takes longer than running: {} on the host against {} on the GPU.",
                                 formatTime(kernelUs + *excess), formatTime(kernelUs)),
             .evidence = fmt::format("A warm call has {}{} and {}.", launches,
                                     formatCount(std::ssize(m_fusion.source.inputs), "argument"),
                                     formatCount(std::ssize(m_fusion.outputs), "output")),
             .gainUs = *excess,
             .isMeasured = true,
             .actor = Actor::ModelAuthor,
             .experiment = {Action::Sweep, "Sweep the number of arguments or layers"}});
    }

    const FusionReport& m_fusion;
    const std::string& m_compiler;
    const Compilation& m_compilation;
    bool m_isOwn;
    std::optional<double> m_bytesPerUs;
    std::vector<Finding> m_findings;
};

} // namespace

std::vector<Finding> findingsFromReport(const FusionReport& fusion, const std::string& compiler) {
    return RuleBook(fusion, compiler).apply();
}

std::optional<double> hostExcessUs(const FusionReport& fusion, const std::string& compiler) {
    // Any call costs the host a few microseconds, which no change to the fusion would save.
    constexpr double leastExcessUs = 10;
    const std::string key = timingKeyOf(compiler);
    const auto call = fusion.callUs.find(compiler == ownCompiler ? "steady_state" : key + "_steady_state");
    const std::optional<double> kernelUs = medianUs(fusion, key);
    if (call == fusion.callUs.end() || !kernelUs)
        return std::nullopt;
    double excess = -*kernelUs;
    for (const auto& [phase, us] : call->second)
        excess += us;
    return excess >= leastExcessUs ? std::optional(excess) : std::nullopt;
}

WhatIf choicesInForce(const FusionReport& fusion) {
    const Case& source = fusion.source;
    return source.whatIf.empty() && source.tuning ? source.tuning->changes : source.whatIf;
}

std::optional<Finding::Experiment> undoSchedule(const FusionReport& fusion, int segment) {
    WhatIf rest = fusion.source.whatIf;
    const auto isOfSegment = [&](const auto& choice) { return choice.segment == segment; };
    WhatIf undone;
    std::ranges::copy_if(rest.choices, std::back_inserter(undone.choices), isOfSegment);
    std::ranges::copy_if(rest.schedulers, std::back_inserter(undone.schedulers), isOfSegment);
    if (undone.empty())
        return std::nullopt;
    std::erase_if(rest.choices, isOfSegment);
    std::erase_if(rest.schedulers, isOfSegment);
    return Finding::Experiment{Action::WhatIf, "Undo " + describeChanges(fusion.source.definition, undone), rest};
}

Finding::Experiment removeCuts(const FusionReport& fusion, const std::vector<int>& ops) {
    WhatIf choices = choicesInForce(fusion);
    std::set<int> values;
    for (const int op : ops)
        if (fusion.ops[op].value)
            values.insert(*fusion.ops[op].value);
    for (const int value : values) {
        const auto isOfValue = [&](const LayoutChoice& layout) { return layout.value == value; };
        if (std::erase(choices.cuts, value) + std::erase_if(choices.layouts, isOfValue) == 0)
            choices = combined(std::move(choices), {.merges = {value}});
    }
    return {Action::WhatIf, values.size() > 1 ? "Remove the cuts" : "Remove the cut", std::move(choices)};
}

bool bordersProduct(const Compilation& compilation, const CutReport& cut) {
    return computesProduct(compilation.segments[cut.from]) || computesProduct(compilation.segments[cut.to]);
}

std::vector<std::vector<const CutReport*>>
groupCuts(const FusionReport& fusion, const std::vector<const CutReport*>& cuts, const Compilation& compilation) {
    std::map<std::tuple<std::string, std::string, std::string>, size_t> numbers;
    std::vector<std::vector<const CutReport*>> groups;
    for (const CutReport* cut : cuts) {
        const std::tuple key(compilation.segments[cut->from].scheduler, compilation.segments[cut->to].scheduler,
                             cut->blamed.empty() ? "" : fusion.ops[cut->blamed[0]].name);
        const auto [number, isNew] = numbers.try_emplace(key, groups.size());
        (isNew ? groups.emplace_back() : groups[number->second]).push_back(cut);
    }
    return groups;
}

Finding findingOfCuts(const FusionReport& fusion, const std::string& compiler,
                      const std::vector<const CutReport*>& cuts) {
    const CutReport& largest =
        **std::ranges::max_element(cuts, {}, [&](const CutReport* cut) { return bytesOfCut(fusion, *cut); });
    Finding finding{.kind = "cut", .line = largest.line, .compiler = compiler, .segment = largest.to};
    const std::optional<double> bytesPerUs = bytesPerUsOf(fusion);
    std::set<int> readers;
    std::set<int> values;
    for (const CutReport* cut : cuts) {
        values.insert(cut->values.begin(), cut->values.end());
        const auto bytes = static_cast<double>(std::max<int64_t>(bytesOfCut(fusion, *cut), 0));
        // An output is stored anyway, so the cut only adds its loads.
        const auto isOutput = [&](int op) { return std::ranges::count(fusion.outputs, op, &OutputReport::op) > 0; };
        const double trips = !cut->values.empty() && std::ranges::all_of(cut->values, isOutput) ? 1 : 2;
        finding.gainUs += (readers.insert(cut->to).second ? extraLaunchUs : 0) +
                          trips * bytes / bytesPerUs.value_or(assumedBytesPerUs);
    }
    finding.ops.assign(values.begin(), values.end());
    // Another compiler's reason is in its own words, and may fill a page.
    const std::string reason = compiler == ownCompiler ? " " + largest.reason : "";
    finding.text = largest.values.empty()
                       ? fmt::format("Segment {} waits for segment {}.{}", largest.to, largest.from, reason)
                       : fmt::format("{} {} through memory.{}", listOps(fusion, largest.values),
                                     largest.values.size() > 1 ? "pass" : "passes", reason);
    if (cuts.size() > 1)
        finding.text += fmt::format(" {} alike.", formatCount(std::ssize(cuts) - 1, "more cut is", "more cuts are"));
    const int64_t bytes = bytesOfCut(fusion, largest);
    finding.evidence = fmt::format("Segment {} writes {} for segment {}, which takes a launch of its own.",
                                   largest.from, bytes >= 0 ? formatBytes(bytes) : "its results", largest.to);
    if (!bytesPerUs)
        finding.evidence += fmt::format(" The gain assumes {:.0f} TB/s.", assumedBytesPerUs / 1e6);
    const bool isAskedFor = !largest.blamed.empty() && fusion.ops[largest.blamed[0]].name == "segment_set";
    finding.actor = isAskedFor ? Actor::ModelAuthor : Actor::Compiler;
    return finding;
}

} // namespace fuselens
