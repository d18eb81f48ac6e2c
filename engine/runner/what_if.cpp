#include "engine/runner/what_if.h"

#include "engine/bind/bind.h"
#include "engine/bind/inference.h"
#include "engine/export/case_parts.h"
#include "engine/platform/error.h"
#include "engine/report/wording.h"
#include "engine/runtime/occupancy.h"
#include "engine/schedulers/choices.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

namespace fuselens {
namespace {

template <class... Values>
[[noreturn]] void refuse(int line, fmt::format_string<Values...> reason, Values&&... values) {
    throw Error(ErrorKind::BadInput, fmt::format(reason, std::forward<Values>(values)...), line);
}

/// Puts a `segment_set` between the value and every op that uses it.
void cutAfter(Definition& definition, const Inference& values, int value, int newValue) {
    std::vector<Statement>& statements = definition.statements;
    const auto maker = std::ranges::find_if(
        statements, [&](const Statement& statement) { return std::ranges::count(statement.results, value) > 0; });
    if (maker == statements.end() || values.find(value) == nullptr)
        refuse(0, "cannot cut after value {}: the fusion has none of that number", value);
    const std::string name = nameOfValue(definition, value);
    if (!values[value].isTensor)
        refuse(maker->line, "cannot cut after {}: it is a scalar, and only tensors pass between kernels", name);
    if (values[value].slot >= 0)
        refuse(maker->line, "cannot cut after {}: it is an input, so it comes from memory already", name);

    bool isUsed = false;
    for (auto user = maker + 1; user != statements.end(); ++user) {
        if (user->op == "add_output" || user->op == "size")
            continue;
        for (auto& [parameter, argument] : user->arguments)
            forEachReference(argument, [&](ValueRef& operand) {
                isUsed = isUsed || operand.id == value;
                operand.id = operand.id == value ? newValue : operand.id;
            });
    }
    if (!isUsed)
        refuse(maker->line, "cannot cut after {}: no op uses it, so nothing would be left for a second kernel", name);
    statements.insert(maker + 1, {"segment_set", {{"a", {ValueRef{value}}}}, {newValue}, maker->line});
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

} // namespace

Graph bindWithCuts(const Case& source) {
    if (source.whatIf.cuts.empty())
        return fuselens::bind(source);
    return bindWithCuts(source.definition, describeInputs(source), source.whatIf.cuts);
}

Graph bindWithCuts(const Definition& original, std::span<const InputDescription> inputs, const std::vector<int>& cuts) {
    if (cuts.empty())
        return fuselens::bind(original, inputs);
    const Inference values = infer(original, inputs);
    Definition definition = original;
    int newValue = 0;
    for (const Statement& statement : definition.statements)
        for (const int result : statement.results)
            newValue = std::max(newValue, result + 1);
    for (const int value : std::set(cuts.begin(), cuts.end()))
        cutAfter(definition, values, value, newValue++);
    return fuselens::bind(definition, inputs);
}

std::string choiceText(const ScheduleChoice& choice) {
    return fmt::format("{} = {} in segment {}", choice.field, choice.value, choice.segment);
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

Plan planWithChoices(const Graph& graph, const PlanOptions& options, const std::vector<ScheduleChoice>& choices) {
    SegmentedGraph segmented = segmentGraph(graph, options);
    return link(segmented, compileWithChoices(segmented, choices));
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
            kernel->accesses.clear();
            kernel->registers = compiled->registers;
            kernel->spillBytes = compiled->spillBytes;
            fillOccupancy(*kernel, target);
        }
    }
}

} // namespace fuselens
