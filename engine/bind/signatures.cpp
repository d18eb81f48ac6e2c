#include "engine/bind/signatures.h"

#include "engine/ir/ops.h"

#include <array>
#include <unordered_map>

namespace fuselens {
namespace {

OpParameter optional(std::string_view name) {
    return {name, Argument{}};
}
OpParameter flag(std::string_view name, bool fallback = false) {
    return {name, Argument{Scalar{fallback}}};
}
OpParameter integer(std::string_view name, int64_t fallback) {
    return {name, Argument{Scalar{fallback}}};
}
OpParameter dtype(DType fallback) {
    return {"dtype", Argument{fallback}};
}
OpParameter keyword(std::string_view name) {
    return {name, Argument{}, true};
}

// clang-format off
std::vector<OpSignature> namedSignatures() {
    const OpParameter seed = keyword("rng_seed");
    const OpParameter offset = keyword("rng_offset");
    return {
        {"define_tensor", {{"shape"}, optional("contiguity"), dtype(DType::Float), flag("is_cpu"),
                           optional("stride_order")}},
        {"define_scalar", {optional("value"), optional("dtype")}},
        {"add_output", {{"output"}, optional("stride_order"), optional("alias_input")}, 0},
        {"cast", {{"arg"}, {"dtype"}}},
        {"addcmul", {{"a"}, {"b"}, {"c"}, {"d"}}},
        {"clamp", {{"arg"}, optional("min_val"), optional("max_val")}},
        {"var_mean", {{"arg"}, {"dims"}, integer("correction", 1), flag("keepdim")}, 2},
        {"var", {{"arg"}, {"dims"}, integer("correction", 1), flag("keepdim")}},
        {"welford", {{"arg"}, {"dims"}}, 3},
        {"batch_norm", {{"arg"}, {"weight"}, {"bias"}, {"running_mean"}, {"running_var"}, {"momentum"}, {"eps"},
                        {"training"}, flag("channels_last")}, 3},
        {"broadcast_in_dim", {{"arg"}, {"shape"}, {"broadcast_dims"}}},
        {"broadcast", {{"arg"}, {"is_broadcast_dim"}}},
        {"expand", {{"arg"}, {"shape"}}},
        {"reshape", {{"arg"}, {"new_shape"}}},
        {"squeeze", {{"arg"}, {"dims"}, flag("squeeze_expanded")}},
        {"permute", {{"arg"}, {"dims"}}},
        {"stride_order", {{"arg"}, {"stride_order"}}},
        {"slice", {{"arg"}, {"start_indices"}, {"end_indices"}, optional("strides"), flag("manual_normalization")}},
        {"pad", {{"arg"}, {"pad_widths"}, optional("value")}},
        {"cat", {{"tensors"}, integer("dim", 0), flag("manual_padding")}},
        {"triu", {{"arg"}, integer("diagonal", 0)}},
        {"size", {{"arg"}, {"dim"}}},
        {"full", {{"shape"}, {"fill_value"}, {"dtype"}}},
        {"iota", {{"length"}, optional("start"), optional("step"), dtype(DType::Int)}},
        {"uniform", {{"minval"}, {"maxval"}, {"shape"}, dtype(DType::Float), seed, offset}},
        {"normal", {{"mean"}, {"std"}, {"shape"}, dtype(DType::Float), seed, offset}},
        {"rand_like", {{"arg"}, seed, offset}},
        {"randn_like", {{"arg"}, seed, offset}},
        {"scatter", {{"arg"}, {"index"}, {"src"}, {"dim"}}},
        {"index_put_accumulate", {{"acc"}, {"index"}, {"value"}}},
        {"embedding_fwd", {{"input"}, {"weight"}, optional("padding_idx"), optional("max_norm"), optional("norm_type"),
                           optional("scale_grad_by_freq"), optional("sparse")}},
        {"topk", {{"arg"}, {"k"}, integer("dim", -1), flag("largest", true), flag("sorted")}, 2},
        {"argsort", {{"arg"}, {"dim"}, flag("descending"), flag("stable")}},
        {"matmul", {{"a"}, {"b"}}},
        {"linear", {{"arg1"}, {"arg2"}, optional("bias")}},
        {"sdpfa_fwd", {{"query"}, {"key"}, {"value"}, optional("bias"), optional("mask"), optional("dropout_p"),
                       optional("is_causal"), optional("scale")}, 4},
        {"sdpfa_bwd", {{"grad_output"}, {"query"}, {"key"}, {"value"}, {"output"}, {"logsumexp"}, optional("dropout_p"),
                       optional("is_causal"), optional("philox_seed"), optional("philox_offset"), optional("scale")}, 3},
    };
}
// clang-format on

std::vector<OpSignature> allSignatures() {
    std::vector<OpSignature> table = namedSignatures();
    for (const Op op : scriptOps()) {
        table.push_back({infoOf(op).name, {{"a"}, {"b"}, {"c"}}});
        table.back().parameters.resize(infoOf(op).arity);
    }
    for (const char* name : {"imag", "isreal", "logical_not", "real", "segment_set"})
        table.push_back({name, {{"a"}}});
    for (const char* name : {"ceilDiv", "complex", "logical_and", "logical_or", "mod", "truediv"})
        table.push_back({name, {{"a"}, {"b"}}});
    for (const char* name : {"lerp", "add_alpha", "sub_alpha", "threshold"})
        table.push_back({name, {{"a"}, {"b"}, {"c"}}});
    for (const char* name : {"sum", "prod", "max", "min", "fmax", "fmin"})
        table.push_back({name, {{"arg"}, optional("dims"), flag("keepdim"), optional("dtype")}});
    for (const char* name : {"cumsum", "cumprod", "cummax", "cummin"})
        table.push_back({name, {{"arg"}, {"dim"}, optional("init")}});
    for (const char* name : {"index_select", "select", "gather", "take_along_axis"})
        table.push_back({name, {{"arg"}, {"index"}, {"dim"}}});
    return table;
}

} // namespace

std::span<const OpSignature> opSignatures() {
    static const std::vector<OpSignature> table = allSignatures();
    return table;
}

const OpSignature* signatureNamed(std::string_view name) {
    static const auto byName = [] {
        std::unordered_map<std::string_view, const OpSignature*> index;
        for (const OpSignature& signature : opSignatures())
            index.emplace(signature.name, &signature);
        return index;
    }();
    const auto found = byName.find(name);
    return found == byName.end() ? nullptr : found->second;
}

std::span<const std::string_view> refusedOps() {
    static constexpr std::array<std::string_view, 6> names = {"grouped_mm",
                                                              "scaled_mm",
                                                              "cutlass_nvfp4_grouped_mm",
                                                              "nv_block_quantize",
                                                              "nv_grouped_block_quantize",
                                                              "preprocess_grouped_matmul_input_sf"};
    return names;
}

bool declaresInput(const Statement& statement) {
    if (statement.op != "define_scalar")
        return statement.op == "define_tensor";
    const auto value = statement.arguments.find("value");
    return value == statement.arguments.end() || std::holds_alternative<std::monostate>(value->second.value);
}

} // namespace fuselens
