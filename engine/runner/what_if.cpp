#include "engine/runner/what_if.h"

#include "engine/platform/error.h"
#include "engine/report/experiment_text.h"
#include "engine/report/wording.h"
#include "engine/runtime/occupancy.h"
#include "engine/schedulers/choices.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

namespace fuselens {
namespace {

template <class... Values>
[[noreturn]] void refuse(int line, fmt::format_string<Values...> reason, Values&&... values) {
    throw Error(ErrorKind::BadInput, fmt::format(reason, std::forward<Values>(values)...), line);
}

/// Names may be written with hyphens for their spaces.
bool isNamed(std::string_view name, std::string_view written) {
    return std::ranges::equal(name, written, [](char a, char b) { return a == b || (a == ' ' && b == '-'); });
}

Implementation chosenImplementation(const Definition& definition, const Graph& graph,
                                    const ImplementationChoice& choice) {
    std::set<std::string> names;
    for (NodeId id = 0; id < graph.size(); ++id) {
        // A product that only the library could compute by itself may still become part of fused attention.
        const bool hasChoice = graph[id].kind == Kind::Matmul || candidatesFor(graph, graph[id]).size() > 1;
        if (graph[id].origin != choice.value || !hasChoice)
            continue;
        for (const Implementation candidate : candidatesFor(graph, graph[id])) {
            if (isNamed(infoOf(candidate).name, choice.name))
                return candidate;
            names.emplace(infoOf(candidate).name);
        }
    }
    refuse(0, "cannot choose the {} implementation for {}: {}", choice.name, nameOfValue(definition, choice.value),
           names.empty() ? "it has only one" : "its choices are " + joined({names.begin(), names.end()}, ", "));
}

std::vector<const CutReport*> cutsThatCarry(const SegmentedGraph& graph, const std::vector<int>& values) {
    std::vector<const CutReport*> cuts;
    const auto isAmongValues = [&](NodeId id) {
        return std::ranges::count(values, graph.laidOut.graph[id].origin) > 0;
    };
    for (const CutReport& cut : graph.segmentation.cuts)
        if (std::ranges::any_of(cut.values, isAmongValues))
            cuts.push_back(&cut);
    return cuts;
}

/// A value may cross several cuts, of which only some can go. At least one must.
void requireMerged(const FusionToPlan& fusion, WhatIf whatIf, const SegmentedGraph& merged) {
    const std::vector<int> merges = std::exchange(whatIf.merges, {});
    PlanOptions options = merged.options;
    options.merges.clear();
    const SegmentedGraph apart = segmentGraph(bindWhatIf(fusion.definition, fusion.inputs, whatIf), options);
    const std::vector<std::string> names = namesOfValues(fusion.definition);
    for (const int value : merges) {
        const std::vector<int> values = valuesAcrossBoundary(fusion.definition, value);
        const std::string name = nameOfValue(names, value);
        const size_t before = cutsThatCarry(apart, values).size();
        if (before == 0)
            refuse(0, "cannot remove the cut after {}: it passes through memory at no cut", name);
        if (const auto left = cutsThatCarry(merged, values); left.size() >= before)
            refuse(left[0]->line, "cannot remove the cut after {}. {}", name, left[0]->reason);
    }
}

void requireScheduler(const std::vector<CompiledSegment>& segments, const SchedulerChoice& choice) {
    if (choice.segment < 0 || choice.segment >= std::ssize(segments))
        refuse(0, "cannot choose a scheduler for segment {}: the fusion has {}, numbered from 0", choice.segment,
               formatCount(std::ssize(segments), "segment"));
    const SegmentReport& segment = segments[choice.segment].report;
    if (!isNamed(segment.scheduler, choice.name))
        refuse(0, "the {} scheduler cannot take segment {}. It has the {} scheduler, and {}", choice.name,
               choice.segment, labelOfScheduler(segment.scheduler),
               segment.otherSchedulers.empty() ? "no other can take it"
                                               : "may instead have " + joined(segment.otherSchedulers, " or "));
}

void requireTaken(const std::vector<CompiledSegment>& segments, const ScheduleChoice& choice, const Target& target) {
    if (choice.segment < 0 || choice.segment >= std::ssize(segments))
        refuse(0, "cannot set {}: the fusion has {}, numbered from 0", choiceText(choice),
               formatCount(std::ssize(segments), "segment"));
    const std::string reason = refusalOf(segments[choice.segment].report, choice.field, choice.value, target);
    if (!reason.empty())
        refuse(0, "cannot set {}: {}", choiceText(choice), reason);
}

/// The declaration of a kernel in PTX, from its name up to its body; empty if there is none.
std::string_view entryIn(std::string_view ptx, const std::string& kernel) {
    const size_t start = ptx.find(".entry " + kernel + "(");
    return start == std::string_view::npos ? "" : ptx.substr(start, ptx.find('{', start) - start);
}

/// The lines of an entry that say how it is called, without those that only limit its registers.
std::vector<std::string> conventionOf(std::string_view entry) {
    std::vector<std::string> lines;
    for (const std::string& line : splitLines(entry)) {
        if (line.find(".param") != std::string::npos)
            lines.push_back(line.substr(0, line.find(' ', line.find(".param ") + 7)));
        else if (line.starts_with(".reqnctapercluster"))
            lines.push_back(line);
    }
    return lines;
}

std::shared_ptr<const CompiledKernel> compileEdit(const KernelEdit& edit, const KernelReport& original, int arch,
                                                  KernelCompiler& compiler) {
    const KernelReport edited{.name = edit.kernel, .source = edit.source};
    const auto before = compiler.compile(std::array{&original}, arch).front();
    std::shared_ptr<const CompiledKernel> after;
    try {
        after = compiler.compile(std::array{&edited}, arch).front();
    } catch (const Error& error) {
        throw Error(error.kind() == ErrorKind::Internal ? ErrorKind::BadInput : error.kind(), error.what());
    }
    const std::string_view entry = entryIn(after->ptx, edit.kernel);
    if (entry.empty())
        refuse(0, "the edited source must define extern \"C\" __global__ void {}", edit.kernel);
    if (conventionOf(entry) != conventionOf(entryIn(before->ptx, edit.kernel)))
        refuse(0, "the edited {} must keep the original's parameters and cluster size", edit.kernel);
    constexpr std::string_view bound = ".maxntid ";
    if (const size_t at = entry.find(bound);
        at != std::string_view::npos && std::strtoll(entry.data() + at + bound.size(), nullptr, 10) < original.block[0])
        refuse(0, "the edited {} has launch bounds below the {} threads of its blocks", edit.kernel, original.block[0]);
    return after;
}

std::vector<CompiledSegment> compileWithChoices(SegmentedGraph& graph, const std::vector<ScheduleChoice>& choices) {
    PlanOptions& options = graph.options;
    if (choices.empty())
        return compileSegments(graph);
    for (const ScheduleChoice& choice : choices)
        options.overrides[choice.segment][choice.field] = choice.value;
    std::vector<CompiledSegment> segments;
    try {
        segments = compileSegments(graph);
    } catch (const Error& error) {
        refuse(0, "no kernel can be written with {}{} ({})", choiceText(choices.front()),
               choices.size() > 1 ? " and the other choices" : "", error.what());
    }
    for (const ScheduleChoice& choice : choices)
        requireTaken(segments, choice, options.target);
    return segments;
}

} // namespace

PlannedFusion planWhatIf(const FusionToPlan& fusion, const WhatIf& whatIf, Graph bound) {
    PlanOptions options = fusion.options;
    for (const int value : whatIf.merges)
        std::ranges::copy(valuesAcrossBoundary(fusion.definition, value), std::back_inserter(options.merges));
    for (const ImplementationChoice& choice : whatIf.implementations)
        options.implementations[choice.value] = chosenImplementation(fusion.definition, bound, choice);
    for (const SchedulerChoice& choice : whatIf.schedulers) {
        std::string& name = options.schedulers[choice.segment] = choice.name;
        std::ranges::replace(name, '-', ' ');
    }
    PlannedFusion planned{.bound = std::move(bound)};
    planned.segmented = segmentGraph(planned.bound, options);
    if (!whatIf.merges.empty())
        requireMerged(fusion, whatIf, planned.segmented);
    planned.segments = compileWithChoices(planned.segmented, whatIf.choices);
    for (const SchedulerChoice& choice : whatIf.schedulers)
        requireScheduler(planned.segments, choice);
    return planned;
}

PlannedFusion planWhatIf(const FusionToPlan& fusion, const WhatIf& whatIf) {
    return planWhatIf(fusion, whatIf, bindWhatIf(fusion.definition, fusion.inputs, whatIf));
}

void applyEdits(Plan& plan, const std::vector<KernelEdit>& edits, const Target& target, KernelCompiler& compiler) {
    for (const KernelEdit& edit : edits) {
        std::vector<KernelReport*> launches;
        std::set<std::string> names;
        for (SegmentReport& segment : plan.segments) {
            for (KernelReport& kernel : segment.kernels) {
                names.insert(kernel.name);
                if (kernel.name == edit.kernel && (launches.empty() || kernel.source == launches[0]->source))
                    launches.push_back(&kernel);
            }
        }
        if (launches.empty())
            refuse(0, "cannot edit {}: {}. A kernel's name changes with its code, and so with cuts and schedules",
                   edit.kernel,
                   names.empty() ? "the fusion has no kernel"
                                 : "the kernels are " + joined({names.begin(), names.end()}, ", "));
        const auto compiled = compileEdit(edit, *launches[0], target.arch, compiler);
        const size_t helperBytes = launches[0]->source.size() - bodyOf(*launches[0]).size();
        for (KernelReport* kernel : launches) {
            if (edit.source.compare(0, helperBytes, kernel->source, 0, helperBytes) != 0)
                kernel->helperLines = 0;
            kernel->source = edit.source;
            // Which op a line computes, and how wide an access is, were known only of the generated code.
            kernel->spans.clear();
            kernel->variables.clear();
            kernel->accesses.clear();
            kernel->registers = compiled->registers;
            kernel->spillBytes = compiled->spillBytes;
            fillOccupancy(*kernel, target);
        }
    }
}

} // namespace fuselens
