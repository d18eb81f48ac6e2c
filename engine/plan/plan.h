// What the compiler hands to the runtime: buffers, and the launches that fill them, in order. It is plain data.
#pragma once

#include "engine/ir/graph.h"
#include "engine/ir/symbols.h"
#include "engine/plan/target.h"
#include "engine/report/report.h"

#include <memory>
#include <variant>
#include <vector>

namespace fuselens {

/// Every buffer but an input starts on a 256-byte boundary.
struct Buffer {
    enum class Role {
        Input,    ///< The caller's argument `slot`, from its first element.
        Output,   ///< New for each execution, and handed to the caller.
        Scratch,  ///< Holds anything before its first use, so buffers whose steps do not overlap may share memory.
        Counters, ///< Zero before each launch that uses it, and left zero by that launch.
    };
    Role role = Role::Scratch;
    int slot = -1;
    Size bytes;
};

struct TensorRef {
    int buffer = -1;
    DType type = DType::Float;
    Shape sizes;
    Shape strides;
    Size offset;
};

/// Every kernel parameter but a TensorMap takes 8 bytes.
struct Parameter {
    enum class Source {
        Buffer,                 ///< The address of buffer `index`.
        Integer,                ///< Scalar argument `index`, as long long.
        Real,                   ///< Scalar argument `index`, or its real part, as double.
        Imaginary,              ///< Its imaginary part, as double.
        GeneratorSeed,          ///< As long long.
        GeneratorOffset,        ///< As long long.
        GeneratorOffsetAddress, ///< Null, or the address of a long long that replaces GeneratorOffset.
        OpenSize,               ///< `size`, as long long.
        IndexFault,             ///< The address of the record in which kernels report an index that is out of range.
        Line,                   ///< `index` itself, which is a line of the script, as long long.
        Reciprocal,             ///< What resources/device/divisor.cuh needs to divide by `size`.
    };
    Source source = Source::Buffer;
    int index = 0;
    Size size;

    bool operator==(const Parameter& other) const { return source == other.source && index == other.index; }
};

/// Makes an OpenSize or a Reciprocal parameter. Equal sizes get the same `index`.
inline Parameter sizeParameter(Size size, Parameter::Source source = Parameter::Source::OpenSize) {
    return {source, size.key().second, size};
}

/// The bits of such a parameter in a call in which its size has this value.
uint64_t sizeBits(Parameter::Source source, int64_t value);

/// Describes a tensor to TMA, which copies boxes of it into shared memory. The tensor has 2 to 5 axes and a last stride
/// of 1. Its first element and its other strides are multiples of 16 bytes. No side of the box is over 256, and the
/// last one has 32, 64 or 128 bytes, which also selects the swizzle.
struct TensorMap {
    TensorRef tensor;
    Shape box;
};

/// A launch of `segments[segment].kernels[kernel]`, which is `extern "C"` and declares its own cluster size.
struct KernelLaunch {
    int kernel = 0;
    std::vector<Parameter> parameters;
    Size blocks;                       ///< Unless it is 0, this open size replaces the kernel's grid.
    std::vector<TensorMap> tensorMaps; ///< The kernel takes these before `parameters`.
};

/// result = left × right + bias + residual, accumulated in Float (Double for Double). The matrices have rank 3:
/// batch, rows, columns. Each operand has stride 1 along rows or columns, and along the other a stride no smaller than
/// that extent; its batch stride may be 0. The other tensors are dense and row-major. No size is 0.
struct MatmulCall {
    TensorRef left;
    TensorRef right;
    std::optional<TensorRef> bias;
    TensorRef result;
    bool allowsTf32 = false;
    std::optional<TensorRef> residual;
};

struct Step {
    int segment = 0;
    std::variant<KernelLaunch, MatmulCall> work;
};

/// A Plan has this if any of its sizes may be open. It is right for the calls that meet all the conditions.
struct OpenSizes {
    std::shared_ptr<Symbols> symbols;
    std::vector<SizeCondition> conditions;

    /// Returns null if they all hold.
    const SizeCondition* firstBroken(const SizeValues& values) const;
};

/// A fusion's floor is its copy and any second pass, or else its arithmetic if that takes longer.
struct FloorParts {
    double copyUs = 0; ///< This is an estimate, which a measured copy replaces.
    double secondPassUs = 0;
    double arithmeticUs = 0;
};

struct Plan {
    Graph graph; ///< This is the Graph after the passes. The ops of `segments` and `cuts` are its nodes.
    std::vector<SegmentReport> segments;
    std::vector<CutReport> cuts;
    std::vector<Buffer> buffers;
    std::vector<Step> steps;
    std::vector<TensorRef> outputs;        ///< Each of the Graph's outputs has one, whether or not it is returned.
    std::map<NodeId, TensorRef> locations; ///< Each node that a segment writes has one.
    int64_t compulsoryBytes = 0;           ///< It counts each input byte that is read and each output byte, once.
    std::map<std::string, double> hostMs;  ///< It has "passes", "segment", "schedule" and "codegen".
    std::optional<OpenSizes> open;
    std::vector<ConditionReport> conditions; ///< These are the conditions of `open`, in words.
    std::string recompileReason;             ///< See FusionReport.
    Cost cost;                               ///< This is for the whole fusion, but has no floor yet.
    FloorParts floor;
    PeakRates peak;
};

/// These replace each open size with its value.
TensorRef withValues(const TensorRef& tensor, const SizeEvaluation& valueOf);
MatmulCall withValues(MatmulCall call, const SizeEvaluation& valueOf);

/// Gives the place of each buffer number that a step holds.
std::vector<int*> bufferNumbersIn(Step& step);

/// Replaces each buffer number `i` in a step with `numbers[i]`.
void renumberBuffers(Step& step, const std::vector<int>& numbers);

/// The kernels of all segments, in order.
std::vector<const KernelReport*> kernelsOf(const Plan& plan);

} // namespace fuselens
