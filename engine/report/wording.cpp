#include "engine/report/wording.h"

#include "engine/report/json_fields.h"

#include <fmt/core.h>

#include <cmath>
#include <span>

namespace fuselens {
namespace {

/// Three digits, in the first of `units`, each 1000 times the last, that keeps the figure under 1000.
std::string formatScaled(double value, std::span<const std::string_view> units) {
    size_t unit = 0;
    for (; std::abs(value) >= 999.5 && unit + 1 < units.size(); ++unit)
        value /= 1000;
    const int decimals = std::abs(value) >= 99.95 ? 0 : std::abs(value) >= 9.995 ? 1 : 2;
    return fmt::format("{:.{}f} {}", value, decimals, units[unit]);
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
    std::string sizes;
    for (const int64_t size : shape)
        sizes += (sizes.empty() ? "" : ", ") + std::to_string(size);
    return fmt::format("{}[{}]", nameOf(type), sizes);
}

std::string formatDim3(const Dim3& extents) {
    return fmt::format("{}×{}×{}", extents[0], extents[1], extents[2]);
}

std::string formatCount(int64_t count, std::string_view singular, std::string_view plural) {
    if (count == 1)
        return fmt::format("1 {}", singular);
    return plural.empty() ? fmt::format("{} {}s", count, singular) : fmt::format("{} {}", count, plural);
}

std::string joined(const std::vector<std::string>& parts, std::string_view separator) {
    std::string text;
    for (size_t i = 0; i < parts.size(); ++i)
        text.append(i == 0 ? "" : separator).append(parts[i]);
    return text;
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

std::string describeCounts(const FusionReport& fusion) {
    return fmt::format("{}, {}, {}, {}; {} of inputs and outputs", formatCount(fusion.launches, "launch", "launches"),
                       formatCount(std::ssize(fusion.segments), "segment"), formatCount(std::ssize(fusion.cuts), "cut"),
                       formatCount(fusion.distinctKernels, "distinct kernel"), formatBytes(fusion.compulsoryBytes));
}

std::string describeStanding(const FusionReport& fusion) {
    const double time = medianUs(fusion).value_or(0);
    std::string text;
    if (const std::optional<double> multiple = multipleOfFloor(fusion, ownCompiler, medianUs(fusion)))
        text += fmt::format(", {} the copy", formatMultiple(*multiple));
    for (const std::string& peer : timingKeysOf(fusion)) {
        const double peerTime = *medianUs(fusion, peer);
        if (peer != "fuselens" && peer != "copy" && peerTime > 0 && time > 0)
            text += fmt::format(", {} {} than {}", formatMultiple(std::max(peerTime / time, time / peerTime)),
                                peerTime >= time ? "faster" : "slower", nameOfCompiler(peer));
    }
    return text;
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

std::string nameOfValue(const Definition& definition, int value) {
    const bool isNamed = value >= 0 && value < definition.valueNames.size() && !definition.valueNames[value].empty();
    return isNamed ? definition.valueNames[value] : fmt::format("value {}", value);
}

std::string nameOfOp(const FusionReport& fusion, int op) {
    return fusion.ops[op].variable.empty() ? fmt::format("t{}", op) : fusion.ops[op].variable;
}

std::vector<std::string> describeWhatIf(const Case& source) {
    const auto& [cuts, choices, edits] = source.whatIf;
    std::vector<std::string> sentences;
    sentences.reserve(cuts.size() + choices.size() + edits.size());
    for (const int value : cuts)
        sentences.push_back(fmt::format("What-if: a cut is forced after {}.", nameOfValue(source.definition, value)));
    for (const ScheduleChoice& choice : choices)
        sentences.push_back(fmt::format("What-if: {} = {} in segment {}.", choice.field, choice.value, choice.segment));
    for (const KernelEdit& edit : edits)
        sentences.push_back(fmt::format("What-if: the CUDA of {} is edited.", edit.kernel));
    return sentences;
}

std::string_view bodyOf(const KernelReport& kernel) {
    std::string_view body = kernel.source;
    for (int line = 0; line < kernel.helperLines; ++line)
        body.remove_prefix(body.find('\n') + 1);
    return body;
}

} // namespace fuselens
