// Makes kernels from the files of resources/templates: generated types and constants, then the file's own text.
#pragma once

#include "engine/codegen/templates/template_kernels.h"

namespace fuselens {

/// A block has enough warps to hide latency, and few enough that several blocks share an SM.
constexpr int templateThreads = 256;

/// A dense tensor as the lines that run along one of its axes.
struct Lines {
    int64_t count = 1;
    int64_t length = 1;
    int64_t stride = 1; ///< A line's elements lie this far apart.
};

Lines linesAlong(const Shape& shape, int axis);

/// The smallest power of two that covers `count`, or else `limit`.
int powerOfTwoFor(int64_t count, int limit);

/// The statement that returns `op` of `a` and `b`.
std::string returnOf(Op op, DType type);

/// The declarations that a template refers to.
class Declarations {
public:
    Declarations& type(std::string_view name, std::string_view definition);
    Declarations& size(std::string_view name, int64_t value);
    Declarations& count(std::string_view name, int value);
    Declarations& flag(std::string_view name, bool value);
    /// A device function with one statement, or with several lines that are already indented but for the first.
    Declarations& function(std::string_view signature, std::string_view body);
    Declarations& file(std::string_view name);
    Declarations& add(const Declarations& others);

    const std::string& text() const { return m_text; }

private:
    std::string m_text;
};

class TemplateWriter {
public:
    TemplateWriter(const Graph& graph, const Layouts& layouts, NodeId node, const Target& target);

    const Graph& graph() const { return m_graph; }
    const Node& node() const { return m_graph[m_node]; }
    const Target& target() const { return m_target; }
    /// The buffer of the node's result. Those of its operands are numbered from 0.
    int result() const { return static_cast<int>(node().operands.size()); }
    int indexBytes() const { return m_indexBits / 8; }

    /// Declares a function of this name from the row-major number of an operand's element to its offset in memory.
    Declarations offsetFunction(std::string_view name, int operand) const;

    int addScratch(int64_t bytes);
    /// `Index` and `threads` are declared for every kernel. A parameter that a launch never uses takes any buffer.
    /// The `others` follow the buffers.
    void launch(std::string_view file, const Declarations& declarations, int64_t blocks, int64_t sharedBytes,
                const std::vector<int>& buffers, const std::vector<Parameter>& others = {});
    /// Tells the cost model roughly what the latest launch spends on each of its elements.
    void charge(int64_t elements, double instructions, double loadedBytes, double storedBytes);
    TemplateKernels finish(std::string scheduler, std::string why);

private:
    const Graph& m_graph;
    const Layouts& m_layouts;
    NodeId m_node;
    const Target& m_target;
    int m_indexBits = 32;
    TemplateKernels m_emitted;
};

} // namespace fuselens
