// What a script said, as data: its calls in one spelling, and how to make its inputs. Nothing here knows a size that
// the script left open, so export, what-if and minimise never run the script again.
#pragma once

#include "engine/ir/dtype.h"
#include "engine/ir/shape.h"

#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace fuselens {

/// A tensor or scalar that an earlier Statement gave. Values are numbered from 0 in the order of their definition.
struct ValueRef {
    int id = 0;
    bool operator==(const ValueRef&) const = default;
};

/// In JSON: null, a Scalar, {"value": id}, {"dtype": "Float"} or an array. A Scalar is a boolean, an integer, a number
/// with a point or an exponent, {"float": "inf" | "-inf" | "nan"} or {"complex": [re, im]}.
struct Argument {
    std::variant<std::monostate, Scalar, ValueRef, DType, std::vector<Argument>> value;
    bool operator==(const Argument&) const = default;
};

/// One call: `define_tensor`, `define_scalar`, `add_output`, or an op, with its newest name and parameter names.
/// Operands that have no name in nvFuser are `a`, `b`, `c` and `d`. A vector is a list of integers and scalar values.
struct Statement {
    std::string op;
    std::map<std::string, Argument> arguments;
    std::vector<int> results;
    int line = 0;
    bool operator==(const Statement&) const = default;
};

/// Where PyTorch code calls an op. A backward op has the location of its forward op. What is not known is empty.
struct Location {
    std::string file; ///< The script's name, or a path from the folder that the file is imported from.
    int line = 0;
    std::string module; ///< Such as "layers.0.mlp".
    bool operator==(const Location&) const = default;
};

struct Definition {
    std::string name;
    std::vector<Statement> statements;
    /// The script's own variable for each value, where it is known; may be shorter than the number of values.
    std::vector<std::string> valueNames;
    /// For PyTorch code, the location of each value. A Statement's `line` is the script's line that leads there.
    std::vector<Location> valueLocations;
    bool operator==(const Definition&) const = default;
};

/// A flat run of elements, made as `type` and then converted through `casts` in turn.
struct StorageRecipe {
    enum class Fill {
        Uniform, ///< Elements lie in [first, second), and are whole for integer types and Bool.
        Normal,  ///< The mean is `first`, and the standard deviation is `second`.
        Range,   ///< Element i is first + i · second, so a step of 0 gives a constant.
        Literal, ///< `bytes` holds the elements as they lie in memory. The JSON has them in Base64.
    };
    Fill fill = Fill::Uniform;
    DType type = DType::Float;
    int64_t count = 0;
    Scalar first;
    Scalar second;
    std::string bytes;
    std::vector<DType> casts;
    bool operator==(const StorageRecipe&) const = default;
};

/// One argument of `execute`: a host scalar, or a view of a storage.
struct InputRecipe {
    std::optional<Scalar> scalar; ///< This also holds the value of a CPU tensor of rank 0.
    DType type = DType::Float;
    int storage = -1;
    Shape sizes;
    Shape strides;
    int64_t offset = 0;
    bool operator==(const InputRecipe&) const = default;
};

/// A value for one field of SegmentReport::schedule.
struct ScheduleChoice {
    int segment = 0; ///< Segments are numbered after the forced cuts are made.
    std::string field;
    int64_t value = 0;
    bool operator==(const ScheduleChoice&) const = default;
};

/// A whole translation unit that takes the place of the generated kernel of that name, in each of its launches.
struct KernelEdit {
    std::string kernel;
    std::string source;
    bool operator==(const KernelEdit&) const = default;
};

/// An order in memory for a tensor. An input is passed in that order, an output is returned in it, and any other value
/// passes through memory in it.
struct LayoutChoice {
    int value = 0;
    Axes order; ///< The outermost axis comes first. For an output it may be empty, which lets the compiler choose.
    /// The fusion first copies the value into that order for its ops, so the caller sees no change.
    bool isCopy = false;
    bool operator==(const LayoutChoice&) const = default;
};

/// How the op that makes a value is computed, by a name of engine/passes/implementations.cpp, such as "library".
struct ImplementationChoice {
    int value = 0;
    std::string name;
    bool operator==(const ImplementationChoice&) const = default;
};

/// One of a segment's SegmentReport::otherSchedulers.
struct SchedulerChoice {
    int segment = 0;
    std::string name;
    bool operator==(const SchedulerChoice&) const = default;
};

/// The choices that the user has made instead of the compiler.
struct WhatIf {
    std::vector<int> cuts; ///< Values of the Definition that must pass through memory.
    /// Values whose cut is removed, whatever the cost model or a `segment_set` says.
    std::vector<int> merges;
    std::vector<LayoutChoice> layouts;
    std::vector<ImplementationChoice> implementations;
    std::vector<SchedulerChoice> schedulers;
    std::vector<ScheduleChoice> choices;
    std::vector<KernelEdit> edits;
    bool allowsTf32 = false; ///< cuBLASLt may round the operands of Float products to TF32, for the tensor cores.

    bool empty() const { return *this == WhatIf(); }
    bool operator==(const WhatIf&) const = default;
};

/// What `tune` has found fastest, or what the user has kept. With no changes, that is the default.
struct Tuning {
    WhatIf changes; ///< None of them changes what a caller passes or gets.
    /// A digest of the kernels that were checked. Where the choices give other kernels, the Tuning is not used.
    std::string kernels;
    int candidates = 0; ///< This many were tried. It is 0 for a what-if that the user has kept.
    double defaultUs = 0;
    double tunedUs = 0;

    bool keepsDefault() const { return changes.empty(); }
    bool operator==(const Tuning&) const = default;
};

/// The part that a Case plays in a PyTorch model. It is empty for an nvFuser repro.
struct ModelRole {
    std::string pass;         ///< "forward", "backward" or "optimizer".
    std::optional<int> calls; ///< How often one step runs it. Equal layers share one Case.
    std::string module;       ///< The innermost module that holds all the ops of its first call.
    bool operator==(const ModelRole&) const = default;
};

/// One Definition with one set of inputs: all that a runner needs.
struct Case {
    Definition definition;
    std::vector<StorageRecipe> storages;
    std::vector<InputRecipe> inputs;
    int line = 0;                   ///< The line of the `execute` call, if there was one.
    std::vector<std::string> notes; ///< Guesses that the reader made, for the user to see.
    WhatIf whatIf;
    std::optional<int64_t> seed;  ///< The script's last `torch.manual_seed`, which only an exported repro uses.
    std::optional<Tuning> tuning; ///< A Report records the Tuning that its kernels follow, so that it replays.
    ModelRole role;
    /// The user's own PyTorch calls that compute the same from the same inputs, in the JSON of `peers/captured.py`. The
    /// peers run them in place of a replay of the Definition. A Case that has only these can only be timed.
    std::string pytorchCalls;
    bool operator==(const Case&) const = default;
};

} // namespace fuselens
