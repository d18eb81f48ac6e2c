// A segment is the unit of compilation: one generated kernel, one library call, or the kernels of one template.
#pragma once

#include "engine/lowering/attention.h"
#include "engine/lowering/epilogue.h"

#include <variant>

namespace fuselens {

/// One kernel, in which each Program has a range of blocks.
struct GeneratedWork {
    std::vector<Program> programs;
    /// Where the Graph has open sizes, `programs` are for their hints. These do the same for every size, if any can.
    std::vector<Program> openPrograms;
};

struct LibraryWork {
    NodeId node = noNode;
};

/// One kernel that multiplies two matrices in tiles, and then runs the epilogue; see engine/lowering/epilogue.h.
struct TensorCoreWork {
    KernelProducts products;
    Program epilogue;
};

struct TemplateWork {
    NodeId node = noNode;
};

/// Each list of nodes ascends.
struct Segment {
    std::vector<NodeId> ops; ///< An op that is recomputed stands in several segments.
    std::vector<NodeId> reads;
    std::vector<NodeId> writes;
    std::variant<GeneratedWork, LibraryWork, TensorCoreWork, TemplateWork, AttentionWork> work;
    /// These sentences say what was unrolled, and why the segment stays apart from others that read the same tensors.
    std::vector<std::string> remarks;

    /// There are none unless the kernel consists of Programs alone.
    std::span<const Program> programs() const {
        const auto* generated = std::get_if<GeneratedWork>(&work);
        return generated ? std::span(generated->programs) : std::span<const Program>();
    }
};

} // namespace fuselens
