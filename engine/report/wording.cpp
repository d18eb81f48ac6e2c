#include "engine/report/wording.h"

#include "engine/ir/print.h"
#include "engine/report/encoding.h"
#include "engine/report/experiment_text.h"
#include "engine/report/json_fields.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <span>
#include <unordered_map>

namespace fuselens {
namespace {

/// Writes three digits, in the first unit that keeps the figure under 1000. Each unit is 1000 times the one before.
std::string formatScaled(double value, std::span<const std::string_view> units) {
    size_t unit = 0;
    for (; std::abs(value) >= 999.5 && unit + 1 < units.size(); ++unit)
        value /= 1000;
    const int decimals = std::abs(value) >= 99.95 ? 0 : std::abs(value) >= 9.995 ? 1 : 2;
    return fmt::format("{:.{}f} {}", value, decimals, units[unit]);
}

/// Finds the functor that does the work among the template arguments of one of PyTorch's kernels.
std::string_view operationIn(std::string_view arguments) {
    for (size_t scope = arguments.find("::"); scope != std::string_view::npos;
         scope = arguments.find("::", scope + 2)) {
        const std::string_view rest = arguments.substr(scope + 2);
        const std::string_view word = rest.substr(0, rest.find_first_of("<>(){}:,&* "));
        const auto has = [&](std::string_view part) { return word.find(part) != std::string_view::npos; };
        // These only wrap the one that does the work.
        if (has("UnaryFunctor") || has("BinaryFunctor") || word.starts_with("gpu_kernel"))
            continue;
        if (has("Functor") || has("functor") || word.ends_with("Ops"))
            return word;
        if (word.ends_with("_kernel_cuda") || word.ends_with("_kernel_impl"))
            return word.substr(0, word.rfind("_kernel_"));
    }
    return {};
}

} // namespace

std::string formatBytes(int64_t bytes) {
    constexpr std::array<std::string_view, 5> units = {"B", "kB", "MB", "GB", "TB"};
    return bytes > -1000 && bytes < 1000 ? fmt::format("{} B", bytes) : formatScaled(static_cast<double>(bytes), units);
}

std::string formatTime(double microseconds) {
    constexpr std::array<std::string_view, 3> units = {"µs", "ms", "s"};
    return formatScaled(microseconds, units);
}

std::string formatMultiple(double multiple) {
    return fmt::format("{:.2f}×", multiple);
}

std::string formatTensor(DType type, const Shape& shape) {
    return std::string(nameOf(type)) + shapeText(shape);
}

std::string formatExtents(const Shape& shape) {
    return shape.empty() ? "scalar" : fmt::to_string(fmt::join(shape, "×"));
}

std::string formatShortTensor(DType type, const Shape& shape) {
    if (type == DType::Bool || type == DType::BFloat16)
        return (type == DType::Bool ? "bool " : "bf16 ") + formatExtents(shape);
    const char kind = isComplex(type) ? 'c' : isFloating(type) ? 'f' : type == DType::UInt64 ? 'u' : 'i';
    return fmt::format("{}{} {}", kind, 8 * bytesOf(type), formatExtents(shape));
}

std::string formatShare(double share) {
    return fmt::format("{:.{}f}%", 100 * share, share < 0.0995 ? 1 : 0);
}

std::string formatFlops(double flops) {
    constexpr std::array<std::string_view, 6> units = {"FLOP", "kFLOP", "MFLOP", "GFLOP", "TFLOP", "PFLOP"};
    return formatScaled(flops, units);
}

std::string formatDim3(const Dim3& extents) {
    return fmt::format("{}×{}×{}", extents[0], extents[1], extents[2]);
}

std::string formatCount(int64_t count, std::string_view singular, std::string_view plural) {
    if (count == 1)
        return fmt::format("1 {}", singular);
    return plural.empty() ? fmt::format("{} {}s", count, singular) : fmt::format("{} {}", count, plural);
}

std::string formatVector(const AccessReport& access) {
    return fmt::format("{}, {}", access.vectorWidth == 1 ? "scalar" : fmt::format("{} wide", access.vectorWidth),
                       formatCount(access.vectorBytes, "byte"));
}

std::string formatLaunches(int64_t count) {
    return formatCount(count, "launch", "launches");
}

std::string joined(const std::vector<std::string>& parts, std::string_view separator) {
    return fmt::to_string(fmt::join(parts, separator));
}

std::vector<std::string> splitLines(std::string_view text) {
    std::vector<std::string> lines;
    while (!text.empty()) {
        lines.emplace_back(text.substr(0, text.find('\n')));
        text.remove_prefix(std::min(lines.back().size() + 1, text.size()));
    }
    return lines;
}

std::string_view nameOf(Verdict verdict) {
    return json::namesOf(verdict)[static_cast<size_t>(verdict)];
}

std::string labelOfModule(const std::string& path) {
    return path.find_first_of("0123456789") == 0 ? "layer " + path : path;
}

std::string describeRole(const ModelRole& role) {
    std::string text = role.pass;
    const bool repeats = role.calls.value_or(1) > 1;
    if (repeats)
        text += ", " + formatCount(*role.calls, "call");
    if (!role.module.empty())
        text += (repeats ? ", first in " : ", in ") + labelOfModule(role.module);
    return text;
}

std::string describeLocation(const Location& location) {
    const std::string place = location.line > 0 ? fmt::format("{}:{}", location.file, location.line) : location.file;
    return location.module.empty()
               ? place
               : fmt::format("{}{}in {}", place, place.empty() ? "" : ", ", labelOfModule(location.module));
}

std::vector<std::string> fusionKeys(const Report& report) {
    std::vector<std::string> keys;
    std::map<std::string, int> uses;
    for (const FusionReport& fusion : report.fusions) {
        const std::string name = fusion.name.empty() ? "fusion" : fusion.name;
        const int use = ++uses[name];
        keys.push_back(use == 1 ? name : fmt::format("{}#{}", name, use));
    }
    return keys;
}

std::string factOf(const std::map<std::string, std::string>& environment, const std::string& key) {
    const auto found = environment.find(key);
    return found == environment.end() ? "" : found->second;
}

std::string describeEnvironment(const std::map<std::string, std::string>& environment) {
    constexpr std::pair<const char*, std::string_view> labels[] = {{"device", ""},        {"arch", "planned for "},
                                                                   {"driver", "driver "}, {"nvrtc", "NVRTC "},
                                                                   {"torch", "PyTorch "}, {"fuselens", "Fuselens "}};
    std::vector<std::string> facts;
    for (const auto& [key, label] : labels)
        if (const auto found = environment.find(key); found != environment.end())
            facts.push_back(std::string(label) + found->second);
    return joined(facts, ", ");
}

std::vector<std::string> namesOfValues(const Definition& definition) {
    std::unordered_map<std::string_view, std::vector<int>> assignments;
    for (int value = 0; value < std::ssize(definition.valueNames); ++value)
        assignments[definition.valueNames[value]].push_back(value);
    std::vector<std::string> names(definition.valueNames.size());
    for (const auto& [name, values] : assignments)
        for (size_t i = 0; i < values.size(); ++i)
            names[values[i]] = name.empty()         ? fmt::format("%{}", values[i])
                               : values.size() == 1 ? std::string(name)
                                                    : fmt::format("{}#{}", name, i + 1);
    return names;
}

std::string nameOfValue(const Definition& definition, int value) {
    return nameOfValue(namesOfValues(definition), value);
}

std::string nameOfValue(const std::vector<std::string>& names, int value) {
    return value >= 0 && value < std::ssize(names) ? names[value] : fmt::format("%{}", value);
}

std::string nameOfOp(const FusionReport& fusion, int op) {
    const OpReport& report = fusion.ops[op];
    return !report.label.empty() ? report.label : !report.variable.empty() ? report.variable : fmt::format("t{}", op);
}

std::string titleOfOp(const FusionReport& fusion, int op) {
    return nameOfOp(fusion, op) + " = " + fusion.ops[op].name;
}

std::string typeOfOp(const FusionReport& fusion, int op) {
    return formatTensor(fusion.ops[op].dtype, fusion.ops[op].shape);
}

std::string listOps(const FusionReport& fusion, const std::vector<int>& ops) {
    constexpr size_t maxNames = 4; // More would crowd the sentence or the cell that holds the list.
    std::vector<std::string> names;
    for (size_t i = 0; i < std::min(ops.size(), maxNames); ++i)
        names.push_back(nameOfOp(fusion, ops[i]));
    if (ops.size() > maxNames)
        names.push_back(fmt::format("{} more", ops.size() - maxNames));
    if (names.size() < 2)
        return joined(names, "");
    return joined({names.begin(), names.end() - 1}, ", ") + " and " + names.back();
}

std::string listCompilers(const std::vector<std::string>& compilers) {
    std::vector<std::string> labels(compilers.size());
    std::ranges::transform(compilers, labels.begin(), labelOfCompiler);
    return joined(labels, ", ");
}

std::string labelOfScheduler(const std::string& scheduler) {
    return scheduler == "row product" ? "chain of small matmuls" : scheduler;
}

std::string titleOfSegment(const Compilation& compilation, int segment) {
    const std::string& scheduler = compilation.segments[segment].scheduler;
    return fmt::format("segment {}{}{}", segment, scheduler.empty() ? "" : ": ", labelOfScheduler(scheduler));
}

std::string titleOfKernel(const FusionReport& fusion, const std::string& compiler, int segment,
                          const KernelReport& kernel) {
    // Inductor names a kernel for all of its ops. The listing under this title has the whole name.
    constexpr int maxNameColumns = 30;
    return fmt::format("{}'s {}, of {}", labelOfCompiler(compiler),
                       clipped(shortKernelName(kernel.name), maxNameColumns),
                       titleOfSegment(compilationOf(fusion, compiler), segment));
}

std::string titleOfCut(const CutReport& cut) {
    return fmt::format("{} → {}", cut.from, cut.to);
}

std::string reasonOfCut(const CutReport& cut) {
    return cut.reason.empty() ? "No reason was recorded." : cut.reason;
}

std::string shortKernelName(std::string_view name) {
    constexpr std::string_view anonymous = "(anonymous namespace)::";
    size_t open = name.find_first_of("<(");
    while (open != std::string_view::npos && name.substr(open).starts_with(anonymous))
        open = name.find_first_of("<(", open + anonymous.size());
    const size_t separator = name.substr(0, open).find_last_of(": ");
    if (open == std::string_view::npos || separator == std::string_view::npos || separator + 1 == open)
        return std::string(name);
    const std::string_view function = name.substr(separator + 1, open - separator - 1);
    const std::string_view operation = operationIn(name.substr(open));
    return operation.empty() ? std::string(function) : fmt::format("{} ({})", operation, function);
}

std::string_view bodyOf(const KernelReport& kernel) {
    std::string_view body = kernel.source;
    for (int line = 0; line < kernel.helperLines; ++line)
        body.remove_prefix(body.find('\n') + 1);
    return body;
}

std::string irListing(const FusionReport& fusion) {
    std::string listing;
    for (const OpReport& op : fusion.ops) {
        std::string line = op.text;
        std::vector<std::string> remarks;
        if (!op.variable.empty() && !line.starts_with(op.variable))
            remarks.push_back(op.variable);
        if (!op.strides.empty())
            remarks.push_back(
                fmt::format("strides {} ({})", shapeText(op.strides), nameOfLayout(op.shape, op.strides)));
        if (op.location)
            remarks.push_back(describeLocation(*op.location));
        else if (op.line > 0)
            remarks.push_back(fmt::format("line {}", op.line));
        if (!remarks.empty())
            line += "  // " + joined(remarks, ", ");
        std::ranges::replace_if(line, [](char letter) { return letter == '\n' || letter == '\r'; }, ' ');
        listing += line + '\n';
    }
    return listing;
}

} // namespace fuselens
