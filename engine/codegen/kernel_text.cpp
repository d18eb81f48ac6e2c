#include "engine/codegen/kernel_text.h"

#include "engine/ir/device_helpers.h"

#include <algorithm>
#include <utility>

namespace fuselens {
namespace {

constexpr size_t commentWidth = 116;
/// The system keeps this much of an SM's shared memory for each resident block.
constexpr int64_t sharedOverhead = 1024;

std::string wrappedComment(std::string_view text) {
    std::string comment;
    while (!text.empty()) {
        const size_t end = text.size() <= commentWidth ? text.size() : text.rfind(' ', commentWidth);
        comment.append("// ").append(text.substr(0, end)).append("\n");
        text.remove_prefix(std::min(end + 1, text.size()));
    }
    return comment;
}

bool isAddress(Parameter::Source source) {
    return source == Parameter::Source::Buffer || source == Parameter::Source::GeneratorOffsetAddress ||
           source == Parameter::Source::IndexFault;
}

/// This is FNV-1a, folded to 16 bits. It tells kernels apart in a profiler's list.
unsigned shortHash(std::string_view text) {
    uint32_t hash = 2166136261U;
    for (const char character : text)
        hash = (hash ^ static_cast<unsigned char>(character)) * 16777619U;
    return (hash ^ hash >> 16) & 0xffffU;
}

} // namespace

int KernelMemory::add(Buffer::Role role, Size bytes) const {
    scratch.push_back({.role = role, .bytes = bytes});
    return static_cast<int>(tensors.size() + scratch.size()) - 1;
}

KernelText::Entry& KernelText::entryFor(Parameter parameter, std::string_view type, const std::string& stem) {
    if (const auto known = std::ranges::find(m_entries, parameter, &Entry::parameter); known != m_entries.end())
        return *known;
    return m_entries.emplace_back(Entry{parameter, std::string(type), stem + std::to_string(m_stems[stem]++)});
}

std::string KernelText::tensor(NodeId node, bool written) {
    Entry& entry = entryFor({Parameter::Source::Buffer, memory.tensors.at(node)}, cudaNameOf(context.graph[node].type),
                            written ? "out" : "in");
    entry.written |= written;
    if (std::exchange(entry.node, node) == noNode)
        variables.push_back({entry.name, node});
    return entry.name;
}

std::string KernelText::scalar(Parameter parameter) {
    using enum Parameter::Source;
    const bool isReal = parameter.source == Real || parameter.source == Imaginary;
    const char* stem = parameter.source == GeneratorSeed     ? "seed"
                       : parameter.source == GeneratorOffset ? "offset"
                       : parameter.source == OpenSize        ? "sizeArgument"
                       : parameter.source == Reciprocal      ? "reciprocal"
                                                             : "scalar";
    return entryFor(parameter, isReal ? "double" : "long long", stem).name;
}

std::string KernelText::indexFaultArguments(NodeId op) {
    Entry& record = entryFor({Parameter::Source::IndexFault}, "IndexFault", "fault");
    record.written = true;
    const std::string name = record.name;
    return name + ", " + entryFor({Parameter::Source::Line, context.graph[op].line}, "long long", "line").name;
}

std::string KernelText::scratch(int buffer, const std::string& type, const std::string& stem) {
    Entry& entry = entryFor({Parameter::Source::Buffer, buffer}, type, stem);
    entry.written = true;
    return entry.name;
}

std::string KernelText::tensorMap(TensorMap map, const std::string& name) {
    return m_tensorMaps.emplace_back(name, std::move(map)).first;
}

void KernelText::addFunction(const std::string& definition) {
    if (m_functions.find(definition) == std::string::npos)
        m_functions += definition;
}

void KernelText::declareShared(const std::string& type, const std::string& name, int64_t bytes, int alignment) {
    m_sharedAlignment = std::max(m_sharedAlignment, alignment);
    m_sharedUsed = roundUp(m_sharedUsed, alignment);
    out.line("auto* const {} = reinterpret_cast<{}*>(shared + {});", name, type, m_sharedUsed);
    m_sharedUsed += roundUp(bytes, 16);
    m_sharedBytes = std::max(m_sharedBytes, m_sharedUsed);
}

void KernelText::reach(Size magnitude) {
    m_largest = std::max(m_largest, magnitude.hint());
    if (magnitude.isOpen())
        m_openMagnitudes.emplace(magnitude.key(), magnitude);
}

std::string KernelText::extentText(Size size) {
    if (!size.isOpen())
        return std::to_string(size.hint());
    reach(size);
    std::string& name = m_sizeNames[{size.key().second, false}];
    if (name.empty()) {
        name = fmt::format("size{}", m_stems["size"]++);
        m_sizeDefinitions +=
            fmt::format("    const Index {} = {}; // {}\n", name, scalar(sizeParameter(size)), sizeText(size));
    }
    return name;
}

std::string KernelText::divisorText(Size size) {
    std::string value = extentText(size);
    if (!size.isOpen())
        return value;
    std::string& name = m_sizeNames[{size.key().second, true}];
    if (name.empty()) {
        name = fmt::format("divisor{}", m_stems["divisor"]++);
        m_sizeDefinitions += fmt::format("    const Divisor<Index> {} = {{{}, {}}};\n", name, value,
                                         scalar(sizeParameter(size, Parameter::Source::Reciprocal)));
    }
    return name;
}

std::string KernelText::timesText(const std::string& name, Size factor) {
    return factor.isOpen() && !name.empty() ? name + " * " + extentText(factor) : times(name, factor.hint());
}

SizeSpelling KernelText::spelling() {
    return [this](Size size, bool isDivisor) { return isDivisor ? divisorText(size) : extentText(size); };
}

std::string KernelText::spanText(NodeId node) {
    const Size span = symbolicSpan(context.graph[node].shape, context.layouts[node].strides);
    reach(span);
    return extentText(span);
}

std::string KernelText::indexText(Index index) {
    for (const Size magnitude : magnitudesOf(context.algebra, index))
        reach(magnitude);
    return fuselens::indexText(context.algebra, index, spelling());
}

std::string KernelText::guardText(const Guard& guard) {
    std::vector<std::string> conditions;
    for (const Index condition : guard) {
        for (const Size magnitude : magnitudesOf(context.algebra, condition))
            reach(magnitude);
        if (!context.algebra.isNeverNegative(condition))
            conditions.push_back(conditionText(context.algebra, condition, spelling()));
    }
    return allOf(conditions);
}

bool KernelText::needsWideIndices(Size blocks) const {
    const auto isNarrow = [](Size size) { return fitsWithin(size, INT32_MAX); };
    const bool isWide = m_largest > INT32_MAX || !std::ranges::all_of(m_openMagnitudes, [&](const auto& entry) {
                            return isNarrow(entry.second);
                        });
    return !isNarrow(blocks) || isWide;
}

int KernelText::residentBlocks(const LaunchShape& launch) const {
    const Target& target = context.target;
    const int64_t blocks = std::min<int64_t>({target.registersPerSm / (launch.threads * roundUp(launch.registers, 8)),
                                              target.threadsPerSm / launch.threads, target.blocksPerSm,
                                              target.sharedPerSm / (m_sharedBytes + sharedOverhead)});
    return static_cast<int>(std::max<int64_t>(blocks, 1));
}

std::string KernelText::generatorOffsetText() {
    const Parameter offset{Parameter::Source::GeneratorOffset};
    if (std::ranges::count(m_entries, offset, &Entry::parameter) == 0)
        return "";
    const std::string address =
        entryFor({Parameter::Source::GeneratorOffsetAddress}, "long long", "offsetAddress").name;
    return fmt::format("    if ({0}) // In a CUDA graph, each replay has an offset of its own.\n        {1} = *{0};\n",
                       address, scalar(offset));
}

GeneratedKernel KernelText::finish(std::string stem, const std::string& summary, const LaunchShape& launch) {
    const bool isWide = needsWideIndices(launch.grid());
    GeneratedKernel kernel{.report = {.grid = {launch.grid().hint(), 1, 1},
                                      .block = {launch.threads, 1, 1},
                                      .cluster = launch.cluster,
                                      .sharedBytes = m_sharedBytes,
                                      .indexBits = isWide ? 64 : 32,
                                      .accesses = std::move(accesses),
                                      .spans = out.spans()}};
    kernel.blocks = launch.grid();
    const std::string offsetInMemory = generatorOffsetText();
    std::string opening = "(";
    for (const auto& [name, map] : m_tensorMaps) {
        opening += fmt::format("\n    const __grid_constant__ TensorMap {},", name);
        kernel.tensorMaps.push_back(map);
    }
    for (const Entry& entry : m_entries) {
        const bool isPointer = isAddress(entry.parameter.source);
        opening += fmt::format("{}\n    {}{}{} {}", kernel.parameters.empty() ? "" : ",",
                               isPointer && !entry.written ? "const " : "", entry.type,
                               isPointer ? "* __restrict__" : "", entry.name);
        kernel.parameters.push_back(entry.parameter);
    }
    opening += fmt::format(") {{\n    using Index = unsigned{};\n", isWide ? " long long" : "");
    if (m_sharedBytes > 0)
        opening += fmt::format("    extern __shared__ __align__({}) unsigned char shared[];\n", m_sharedAlignment);
    opening += m_sizeDefinitions + offsetInMemory;

    std::string attributes = launch.registers == 0
                                 ? fmt::format("__launch_bounds__({})", launch.threads)
                                 : fmt::format("__launch_bounds__({}, {})", launch.threads, residentBlocks(launch));
    if (launch.cluster > 1)
        attributes += fmt::format(" __cluster_dims__({}, 1, 1)", launch.cluster);
    std::ranges::replace_if(stem, [](char character) { return character == ' ' || character == '-'; }, '_');

    KernelReport& report = kernel.report;
    report.name = fmt::format("{}_{:04x}", stem, shortHash(opening + out.text()));
    report.source = helpersFor(m_functions + opening + out.text()) + m_functions;
    report.helperLines = lineCount(report.source);
    report.source += fmt::format("{}extern \"C\" __global__ void {} {}{}", wrappedComment(summary), attributes,
                                 report.name, opening);
    const int firstLine = lineCount(report.source);
    report.variables = std::move(variables);
    for (KernelVariable& variable : report.variables)
        variable.line += variable.line > 0 ? firstLine : 0;
    for (SourceSpan& span : report.spans) {
        span.first += firstLine;
        span.last += firstLine;
    }
    report.source += out.text() + "}\n";
    return kernel;
}

} // namespace fuselens
