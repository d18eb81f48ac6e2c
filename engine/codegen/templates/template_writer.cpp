#include "engine/codegen/templates/template_writer.h"

#include "engine/ir/device_helpers.h"
#include "resources/resource.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace fuselens {
namespace {

/// This is a quarter of what fits an int, since a merge looks up to two runs past the start of a line's last one.
constexpr int64_t largestNarrowCount = int64_t{1} << 29;

std::string templateText(std::string_view name) {
    return std::string(resource(fmt::format("templates/{}.cuh", name)));
}

void fillIn(std::string& text, std::string_view placeholder, std::string_view value) {
    text.replace(text.find(placeholder), placeholder.size(), value);
}

} // namespace

Lines linesAlong(const Shape& shape, int axis) {
    return {elementCount(shape) / shape[axis], shape[axis], denseStrides(shape)[axis]};
}

int powerOfTwoFor(int64_t count, int limit) {
    return static_cast<int>(nextPowerOfTwo(std::min<int64_t>(count, limit)));
}

std::string returnOf(Op op, DType type) {
    const std::array<std::string, 2> operands = {"a", "b"};
    return fmt::format("return {};", cudaExpression(op, type, operands, true));
}

Declarations& Declarations::type(std::string_view name, std::string_view definition) {
    m_text += fmt::format("using {} = {};\n", name, definition);
    return *this;
}

Declarations& Declarations::size(std::string_view name, int64_t value) {
    m_text += fmt::format("constexpr Index {} = {};\n", name, value);
    return *this;
}

Declarations& Declarations::count(std::string_view name, int value) {
    m_text += fmt::format("constexpr int {} = {};\n", name, value);
    return *this;
}

Declarations& Declarations::flag(std::string_view name, bool value) {
    m_text += fmt::format("constexpr bool {} = {};\n", name, value);
    return *this;
}

Declarations& Declarations::function(std::string_view signature, std::string_view body) {
    m_text += fmt::format("\n__device__ __forceinline__ {} {{\n    {}\n}}\n", signature, body);
    return *this;
}

Declarations& Declarations::file(std::string_view name) {
    m_text += '\n' + templateText(name);
    return *this;
}

Declarations& Declarations::add(const Declarations& others) {
    m_text += others.m_text;
    return *this;
}

TemplateWriter::TemplateWriter(const Graph& graph, const Layouts& layouts, NodeId node, const Target& target)
    : m_graph(graph), m_layouts(layouts), m_node(node), m_target(target) {
    // The result is no larger than the first operand.
    for (const NodeId operand : graph[node].operands) {
        const Shape& shape = graph[operand].shape;
        const int64_t reach = layouts[operand].viewOffset + storageSpan(shape, layouts[operand].viewStrides);
        if (std::max(elementCount(shape), reach) > largestNarrowCount)
            m_indexBits = 64;
    }
}

Declarations TemplateWriter::offsetFunction(std::string_view name, int operand) const {
    const Shape& shape = m_graph[node().operands[operand]].shape;
    const Layout& layout = m_layouts[node().operands[operand]];
    std::string offset = "element";
    if (!sameStrides(shape, layout.viewStrides, denseStrides(shape))) {
        offset = "Index(0)";
        for (int axis = 0; axis < std::ssize(shape); ++axis)
            if (shape[axis] > 1 && layout.viewStrides[axis] != 0)
                offset += fmt::format(" + element / {} % {} * {}", denseStrides(shape)[axis], shape[axis],
                                      layout.viewStrides[axis]);
    }
    if (layout.viewOffset > 0)
        offset += fmt::format(" + {}", layout.viewOffset);
    return Declarations().function(fmt::format("Index {}([[maybe_unused]] Index element)", name),
                                   fmt::format("return {};", offset));
}

int TemplateWriter::addScratch(int64_t bytes) {
    m_emitted.scratchBytes.push_back(bytes);
    return result() + static_cast<int>(m_emitted.scratchBytes.size());
}

void TemplateWriter::launch(std::string_view file, const Declarations& declarations, int64_t blocks,
                            int64_t sharedBytes, const std::vector<int>& buffers,
                            const std::vector<Parameter>& others) {
    Declarations common;
    common.type("Index", m_indexBits == 64 ? "long long" : "int").count("threads", templateThreads);
    std::string body = common.text() + declarations.text() + '\n' + templateText(file);

    KernelReport kernel{.name = fmt::format("{}_{:04x}", file, std::hash<std::string>{}(body) & 0xffff)};
    fillIn(body, "KERNEL", kernel.name);
    fillIn(body, "THREADS", std::to_string(templateThreads));
    kernel.source = helpersFor(body);
    kernel.helperLines = lineCount(kernel.source);
    kernel.source += body;
    kernel.grid[0] = blocks;
    kernel.block[0] = templateThreads;
    kernel.sharedBytes = sharedBytes;
    kernel.indexBits = m_indexBits;
    kernel.spans = {{m_node, kernel.helperLines + 1, lineCount(kernel.source)}};

    KernelLaunch& launch = m_emitted.launches.emplace_back(KernelLaunch{static_cast<int>(m_emitted.kernels.size())});
    for (const int buffer : buffers)
        launch.parameters.push_back({Parameter::Source::Buffer, buffer});
    launch.parameters.insert(launch.parameters.end(), others.begin(), others.end());
    m_emitted.kernels.push_back(std::move(kernel));
}

void TemplateWriter::charge(int64_t elements, double instructions, double loadedBytes, double storedBytes) {
    m_emitted.work.resize(m_emitted.launches.size());
    m_emitted.work.back() = {elements, instructions, loadedBytes, storedBytes};
}

TemplateKernels TemplateWriter::finish(std::string scheduler, std::string why) {
    m_emitted.work.resize(m_emitted.launches.size());
    m_emitted.scheduler = std::move(scheduler);
    m_emitted.why = std::move(why);
    return std::move(m_emitted);
}

} // namespace fuselens
