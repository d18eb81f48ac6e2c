// One kernel while it is being written: its body, the parameters and the shared memory that the body has asked for.
// Names are numbered within the kernel, so equal layers have equal source and compile once.
#pragma once

#include "engine/codegen/source_writer.h"
#include "engine/schedulers/schedule.h"

namespace fuselens {

/// A segment's buffers, by their numbers within that segment.
struct KernelMemory {
    const std::map<NodeId, int>& tensors; ///< It gives the buffer of each node that is loaded or stored.
    std::vector<Buffer>& scratch;         ///< These are numbered after the tensors.

    int add(Buffer::Role role, int64_t bytes) const;
};

struct GeneratedKernel {
    KernelReport report;
    std::vector<Parameter> parameters;
    int64_t headroom = 1; ///< Its sizes could grow by this factor before an index or the grid overflows.
    std::vector<TensorMap> tensorMaps;
};

class KernelText {
public:
    KernelText(const Context& context, const KernelMemory& memory, bool precise)
        : context(context), memory(memory), precise(precise) {}

    const Context& context;
    const KernelMemory& memory;
    const bool precise;
    /// Costly ops are written as calls. A kernel with many of them would otherwise take minutes to compile.
    bool callsCostlyOps = false;
    SourceWriter out;
    std::vector<AccessReport> accesses;
    std::vector<KernelVariable> variables;     ///< Their lines count within `out`.
    std::vector<GeneratedKernel> laterKernels; ///< These finish its work, and are launched after it.

    // Each returns the parameter's name.
    std::string tensor(NodeId node, bool written);
    std::string scalar(Parameter parameter);
    std::string scratch(int buffer, const std::string& type, const std::string& stem);
    std::string tensorMap(TensorMap map, const std::string& name);
    /// The two parameters with which `checkedIndex` reports a fault in `op`. Its line is a parameter, not a literal, so
    /// that equal layers still have equal source.
    std::string indexFaultArguments(NodeId op);

    /// Puts a function's definition in front of the kernel, once.
    void addFunction(const std::string& definition);

    /// Declares `name`, a pointer to `bytes` of shared memory that start at a multiple of `alignment`.
    void declareShared(const std::string& type, const std::string& name, int64_t bytes, int alignment = 16);
    /// What is declared from now on may overlap what was declared before.
    void reuseShared() { m_sharedUsed = 0; }

    /// Notes a number that the index type must hold.
    void reach(int64_t magnitude) { m_largest = std::max(m_largest, magnitude); }
    /// Spells a count of rows or columns, in terms of the batch size if it grows with an open batch.
    std::string extentText(int64_t extent);
    /// Spells the number of elements from a tensor's first to its last.
    std::string spanText(NodeId node);
    std::string indexText(Index index);
    std::string guardText(const Guard& guard);

    /// `stem` begins the kernel's name, and `summary` is its comment.
    GeneratedKernel finish(std::string stem, const std::string& summary, const LaunchShape& launch);

private:
    struct Entry {
        Parameter parameter;
        std::string type;
        std::string name;
        bool written = false;
        NodeId node = noNode; ///< This is a tensor that lies there.
    };
    Entry& entryFor(Parameter parameter, std::string_view type, const std::string& stem);
    /// The statement that reads the generator's offset from memory where a call asks for that; empty with no generator.
    std::string generatorOffsetText();
    int residentBlocks(const LaunchShape& launch) const;

    std::string m_functions;
    std::vector<Entry> m_entries;
    std::map<std::string, int> m_stems;
    std::vector<std::pair<std::string, TensorMap>> m_tensorMaps; ///< Each has its parameter's name.
    int m_sharedAlignment = 16;
    int64_t m_sharedUsed = 0;
    int64_t m_sharedBytes = 0;
    int64_t m_largest = 0;
};

} // namespace fuselens
