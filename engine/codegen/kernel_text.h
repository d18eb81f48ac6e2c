// One kernel while it is being written: its body, the parameters and the shared memory that the body has asked for.
// Names are numbered within the kernel, so equal layers have equal source and compile once.
#pragma once

#include "engine/codegen/source_writer.h"
#include "engine/index/text.h"
#include "engine/schedulers/schedule.h"

namespace fuselens {

/// A segment's buffers, by their numbers within that segment.
struct KernelMemory {
    const std::map<NodeId, int>& tensors; ///< It gives the buffer of each node that is loaded or stored.
    std::vector<Buffer>& scratch;         ///< These are numbered after the tensors.

    int add(Buffer::Role role, Size bytes) const;
};

struct GeneratedKernel {
    KernelReport report;
    std::vector<Parameter> parameters;
    Size blocks; ///< The report's grid has the hint of this.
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
    void reach(Size magnitude);
    /// Spells a size that is not negative: as a literal, or if it is open, as a variable that a parameter sets.
    std::string extentText(Size size);
    /// The same for the right side of a / or a %.
    std::string divisorText(Size size);
    /// "name * factor", or as much of it as is needed; empty if the name is.
    std::string timesText(const std::string& name, Size factor);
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
    SizeSpelling spelling();
    /// Whether the index type needs 64 bits. If not, that is a condition on the open sizes.
    bool needsWideIndices(Size blocks) const;
    int residentBlocks(const LaunchShape& launch) const;

    std::string m_functions;
    std::vector<Entry> m_entries;
    std::map<std::string, int> m_stems;
    std::vector<std::pair<std::string, TensorMap>> m_tensorMaps; ///< Each has its parameter's name.
    int m_sharedAlignment = 16;
    int64_t m_sharedUsed = 0;
    int64_t m_sharedBytes = 0;
    int64_t m_largest = 0;
    std::map<std::pair<int64_t, int>, Size, std::greater<>> m_openMagnitudes;
    std::map<std::pair<int, bool>, std::string> m_sizeNames; ///< The key is a formula's number, and whether it divides.
    std::string m_sizeDefinitions;
};

} // namespace fuselens
