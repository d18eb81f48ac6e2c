#include "engine/export/unbind.h"

#include "engine/bind/inference.h"
#include "engine/bind/signatures.h"
#include "engine/export/case_parts.h"
#include "engine/ir/attention.h"
#include "engine/ir/indices.h"
#include "engine/ir/print.h"
#include "engine/ir/products.h"
#include "engine/ir/rounding.h"

#include <fmt/core.h>

#include <algorithm>

namespace fuselens {
namespace {

using Arguments = std::map<std::string, Argument>;

Argument integer(int64_t number) {
    return {Scalar{number}};
}

class Unbinder {
public:
    explicit Unbinder(const Graph& graph) : m_graph(graph) {}

    Case run() {
        std::map<int, int> storages;
        for (const GraphInput& input : m_graph.inputs)
            m_inputs.push_back(declare(input, storages));
        for (NodeId id = 0; id < m_graph.size(); ++id) {
            Argument value = convert(m_graph[id]);
            // nvFuser widens narrow operands, where a node rounds to its own type.
            if (infoOf(value).type != m_graph[id].type)
                value = call("cast", {{"arg", value}, {"dtype", {m_graph[id].type}}});
            m_values.push_back(std::move(value));
        }
        for (const GraphOutput& output : m_graph.outputs)
            giveBack(output);
        spreadIndices();
        return std::move(m_case);
    }

private:
    /// Returns the op's first result. Any others follow it in number.
    Argument call(std::string_view op, Arguments arguments) {
        Statement& statement =
            m_case.definition.statements.emplace_back(Statement{std::string(op), std::move(arguments)});
        for (int result = 0; result < signatureNamed(op)->results; ++result)
            statement.results.push_back(m_valueCount++);
        m_inference.add(statement);
        return {ValueRef{statement.results[0]}};
    }

    const ValueInfo& infoOf(const Argument& value) const { return m_inference[std::get<ValueRef>(value.value).id]; }

    Argument number(Scalar value, DType type) { return call("define_scalar", {{"value", {value}}, {"dtype", {type}}}); }

    /// A node of rank 0 may be a scalar here, which most ops do not take.
    Argument tensor(NodeId id) {
        Argument value = m_values[id];
        if (infoOf(value).isTensor)
            return value;
        return call("full", {{"shape", argumentOf(Shape{})}, {"fill_value", value}, {"dtype", {m_graph[id].type}}});
    }

    Argument declare(const GraphInput& input, std::map<int, int>& storages) {
        if (!input.isTensor) {
            const DType type = isFloating(input.type) ? DType::Double : DType::Int;
            m_case.inputs.push_back({.scalar = fuselens::convert(1.0, type), .type = type});
            return call("define_scalar", {{"dtype", {type}}});
        }
        const int next = static_cast<int>(m_case.storages.size());
        const InputRecipe recipe{.type = input.type,
                                 .storage =
                                     input.storage < 0 ? next : storages.try_emplace(input.storage, next).first->second,
                                 .sizes = input.sizes,
                                 .strides = input.strides,
                                 .offset = input.alignment % 16 / bytesOf(input.type)};
        if (recipe.storage == next)
            m_case.storages.push_back(randomStorage(input.type, 0));
        int64_t& count = m_case.storages[recipe.storage].count;
        count = std::max(count, recipe.offset + storageSpan(input.sizes, input.strides));
        m_case.inputs.push_back(recipe);
        return call("define_tensor", declarationOf(recipe));
    }

    /// An input that picks elements gets values over the whole axis, since their spread decides the kernel's time.
    void spreadIndices() {
        std::map<NodeId, int64_t> limits;
        const auto limit = [&](NodeId id, int64_t size) {
            int64_t& least = limits.try_emplace(id, size).first->second;
            least = std::min(least, size);
        };
        for (NodeId id = m_graph.size(); id-- > 0;) {
            const Node& node = m_graph[id];
            if (node.kind == Kind::Gather || node.kind == Kind::Scatter)
                limit(node.operands[1], indexedSize(m_graph, node));
            if (!limits.contains(id) || !isInteger(node.type))
                continue;
            if (node.kind == Kind::Input)
                m_case.storages[m_case.inputs[node.slot].storage].second = std::max<int64_t>(limits[id], 1);
            else if (node.kind == Kind::Elementwise ? node.op == Op::Cast || node.op == Op::Where
                                                    : node.kind != Kind::Gather)
                std::ranges::for_each(node.operands, [&](NodeId operand) { limit(operand, limits[id]); });
        }
    }

    void giveBack(const GraphOutput& output) {
        const Argument value = tensor(output.node);
        const auto add = [&](Arguments arguments) {
            arguments["output"] = value;
            m_case.definition.statements.push_back({"add_output", std::move(arguments)});
        };
        if (output.overwrites >= 0)
            add({{"alias_input", m_inputs[output.overwrites]}});
        const Shape& shape = m_graph[output.node].shape;
        if (output.returned && output.order && output.overwrites < 0 && !shape.empty())
            add({{"stride_order", strideOrderOf(denseStrides(Shape(shape.size(), 2), *output.order))}});
        else if (output.returned)
            add({});
    }

    Argument broadcast(const Argument& x, const Shape& shape, const Axes& landings) {
        if (!infoOf(x).isTensor)
            return call("full", {{"shape", argumentOf(shape)}, {"fill_value", x}, {"dtype", {infoOf(x).type}}});
        return call("broadcast_in_dim",
                    {{"arg", x}, {"shape", argumentOf(shape)}, {"broadcast_dims", argumentOf(landings)}});
    }

    Argument reshape(const Argument& x, const Shape& shape) {
        return call("reshape", {{"arg", x}, {"new_shape", argumentOf(shape)}});
    }

    Argument slice(const Argument& x, const Shape& starts, const Shape& sizes) {
        Shape ends(sizes.size());
        std::ranges::transform(sizes, starts, ends.begin(), std::plus<>());
        return call("slice", {{"arg", x}, {"start_indices", argumentOf(starts)}, {"end_indices", argumentOf(ends)}});
    }

    Argument iota(int64_t length, int64_t step) {
        return call("iota", {{"length", number(length, DType::Int)},
                             {"start", number(int64_t{0}, DType::Int)},
                             {"step", number(step, DType::Int)}});
    }

    Argument elementwise(const Node& node) {
        if (node.op == Op::Cast)
            return call("cast", {{"arg", m_values[node.operands[0]]}, {"dtype", {node.type}}});
        const auto operand = [&](int position) { return m_values[node.operands[position]]; };
        if (const auto* fused = std::ranges::find(multiplyAdds, node.op, &MultiplyAdd::fused);
            fused != std::end(multiplyAdds)) {
            const Argument product = call("mul", {{"a", operand(fused->product)}, {"b", operand(fused->product + 1)}});
            const bool leads = fused->product == 0;
            return call(fuselens::infoOf(fused->sum).name,
                        {{"a", leads ? product : operand(0)}, {"b", leads ? operand(2) : product}});
        }
        Arguments arguments;
        for (size_t i = 0; i < node.operands.size(); ++i)
            arguments[std::string(1, static_cast<char>('a' + i))] = m_values[node.operands[i]];
        return call(opNameOf(node), std::move(arguments));
    }

    Argument reduce(const Node& node) {
        const Argument x = tensor(node.operands[0]);
        const Argument dims = argumentOf(node.axes);
        const Shape& shape = m_graph[node.operands[0]].shape;
        if (node.axes.empty()) // To nvFuser, no axes mean all.
            return call("set", {{"a", x}});
        if (isMoment(node.reduction)) {
            const int mean = std::get<ValueRef>(call("welford", {{"arg", x}, {"dims", dims}}).value).id;
            return {ValueRef{node.reduction == Reduction::Mean ? mean : mean + 1}};
        }
        if (node.reduction != Reduction::SumExp)
            return call(nameOf(node.reduction), {{"arg", x}, {"dims", dims}});
        const Argument largest = call("max", {{"arg", x}, {"dims", dims}, {"keepdim", {Scalar{true}}}});
        const Argument shifted = call("sub", {{"a", x}, {"b", broadcast(largest, shape, identityAxes(shape.size()))}});
        return call("sum", {{"arg", call("exp", {{"a", shifted}})}, {"dims", dims}});
    }

    Argument pad(const Node& node) {
        const Shape& inner = m_graph[node.operands[0]].shape;
        Shape widths;
        for (size_t axis = inner.size(); axis-- > 0;)
            widths.insert(widths.end(), {node.offsets[axis], node.shape[axis] - inner[axis] - node.offsets[axis]});
        Arguments arguments = {{"arg", tensor(node.operands[0])}, {"pad_widths", argumentOf(widths)}};
        const Argument fill = m_values[node.operands[1]];
        if (!infoOf(fill).isTensor) {
            arguments["value"] = fill;
            return call("pad", std::move(arguments));
        }
        const Argument inside =
            call("pad", {{"arg", broadcast(number(true, DType::Bool), inner, {})}, {"pad_widths", argumentOf(widths)}});
        return call("where", {{"a", inside}, {"b", call("pad", std::move(arguments))}, {"c", fill}});
    }

    Argument matmul(const Node& node) {
        if (const NodeId residual = residualOf(m_graph, node); residual != noNode) {
            Node product = node;
            product.operands.pop_back();
            return call("add", {{"a", matmul(product)}, {"b", m_values[residual]}});
        }
        const Argument left = m_values[node.operands[0]];
        const Argument right = m_values[node.operands[1]];
        if (node.operands.size() == 3 && node.shape.size() == 2)
            return call("linear", {{"arg1", left},
                                   {"arg2", call("permute", {{"arg", right}, {"dims", argumentOf(Axes{1, 0})}})},
                                   {"bias", m_values[node.operands[2]]}});
        Argument product = call("matmul", {{"a", left}, {"b", right}});
        if (node.operands.size() == 2)
            return product;
        const int last = static_cast<int>(node.shape.size()) - 1;
        return call("add", {{"a", product}, {"b", broadcast(m_values[node.operands[2]], node.shape, {last})}});
    }

    /// An operand of attention's nodes, with the batch axes of `batched`, in `type`.
    Argument matrices(NodeId id, const Shape& batched, DType type) {
        const Node& node = m_graph[id];
        const Shape shape = withBatchOf(batched, node.shape);
        const Argument x = shape == node.shape ? m_values[id] : reshape(m_values[id], shape);
        return type == node.type ? x : call("cast", {{"arg", x}, {"dtype", {type}}});
    }

    Argument scores(const Node& node) {
        const Argument left = matrices(node.operands[0], node.shape, DType::Float);
        const Argument right = matrices(node.operands[1], node.shape, DType::Float);
        const Argument axes = argumentOf(transposingAxes(node.shape.size()));
        return call("matmul", {{"a", left}, {"b", call("permute", {{"arg", right}, {"dims", axes}})}});
    }

    /// Spells out an Attention or a LogSumExp node, in the form that the compiler fuses again if there is a softmax.
    Argument attention(const Node& node) {
        const auto binary = [&](const char* op, const Argument& a, const Argument& b) {
            return call(op, {{"a", a}, {"b", b}});
        };
        const Shape& shape = m_graph[node.operands[0]].shape;
        Argument weights = binary("mul", m_values[node.operands[0]], number(node.constant, DType::Double));
        if (node.weighing != Weighing::AsGiven) {
            const Argument last = argumentOf(Axes{static_cast<int>(shape.size()) - 1});
            const auto overRows = [&](const Argument& x) {
                return broadcast(x, shape, identityAxes(shape.size() - 1));
            };
            const Argument largest = call("max", {{"arg", weights}, {"dims", last}});
            const auto inEmptyRows = [&](double value, const Argument& otherwise) {
                if (node.weighing == Weighing::Softmax)
                    return otherwise;
                return call(
                    "where",
                    {{"a", call("isneginf", {{"a", largest}})}, {"b", number(value, DType::Double)}, {"c", otherwise}});
            };
            const Argument shift = inEmptyRows(0, largest);
            const Argument exponentials = call("exp", {{"a", binary("sub", weights, overRows(shift))}});
            const Argument total = inEmptyRows(1, call("sum", {{"arg", exponentials}, {"dims", last}}));
            if (node.kind == Kind::LogSumExp)
                return binary("add", shift, call("log", {{"a", total}}));
            weights = binary("div", exponentials, overRows(total));
        }
        if (node.operands.size() > 2)
            weights = binary("mul", weights, matrices(node.operands[2], shape, DType::Float));
        const DType type = node.weighing == Weighing::AsGiven ? DType::Float : m_graph[node.operands[1]].type;
        weights = call("cast", {{"arg", weights}, {"dtype", {type}}});
        return reshape(binary("matmul", weights, matrices(node.operands[1], shape, type)), node.shape);
    }

    /// nvFuser accumulates only along a first axis, so every tensor is flattened.
    Argument accumulate(const Node& node) {
        const Shape& shape = m_graph[node.operands[1]].shape;
        const Shape strides = denseStrides(node.shape);
        const Argument clamped =
            call("clamp", {{"arg", call("cast", {{"arg", tensor(node.operands[1])}, {"dtype", {DType::Int}}})},
                           {"min_val", number(int64_t{0}, DType::Int)},
                           {"max_val", number(node.shape[node.axis] - 1, DType::Int)}});
        Argument index = call("mul", {{"a", clamped}, {"b", number(strides[node.axis], DType::Int)}});
        for (int axis = 0; axis < std::ssize(shape); ++axis)
            if (axis != node.axis)
                index = call("add", {{"a", index}, {"b", broadcast(iota(shape[axis], strides[axis]), shape, {axis})}});
        const Argument sums =
            call("index_put_accumulate", {{"acc", reshape(tensor(node.operands[0]), {elementCount(node.shape)})},
                                          {"index", reshape(index, {elementCount(shape)})},
                                          {"value", reshape(tensor(node.operands[2]), {elementCount(shape)})}});
        return reshape(sums, node.shape);
    }

    Argument convert(const Node& node) {
        const auto operand = [&](int i) { return tensor(node.operands[i]); };
        const Argument dim = integer(node.axis);
        switch (node.kind) {
        case Kind::Input:
        case Kind::ScalarInput: return m_inputs[node.slot];
        case Kind::Constant: return number(node.constant, node.type);
        case Kind::OpenSize: return integer(node.offsets[0]);
        case Kind::Iota: return iota(node.shape[0], 1);
        case Kind::Random: {
            Arguments arguments = {{"minval", number(0.0, DType::Double)},
                                   {"maxval", number(1.0, DType::Double)},
                                   {"shape", argumentOf(node.shape)}};
            if (!node.operands.empty())
                arguments.insert(
                    {{"rng_seed", m_values[node.operands[0]]}, {"rng_offset", m_values[node.operands[1]]}});
            return call("uniform", std::move(arguments));
        }
        case Kind::Elementwise: return elementwise(node);
        case Kind::Broadcast: return broadcast(m_values[node.operands[0]], node.shape, node.axes);
        case Kind::Reshape: return reshape(operand(0), node.shape);
        case Kind::Permute: return call("permute", {{"arg", operand(0)}, {"dims", argumentOf(node.axes)}});
        case Kind::Slice: return slice(operand(0), node.offsets, node.shape);
        case Kind::Pad: return pad(node);
        case Kind::Cat: {
            std::vector<Argument> pieces;
            pieces.reserve(node.operands.size());
            for (const NodeId piece : node.operands)
                pieces.push_back(m_values[piece]);
            return call("cat", {{"tensors", {std::move(pieces)}}, {"dim", dim}});
        }
        case Kind::Gather: return call("gather", {{"arg", operand(0)}, {"index", operand(1)}, {"dim", dim}});
        case Kind::Reduce: return reduce(node);
        case Kind::Matmul: return matmul(node);
        case Kind::Scores: return scores(node);
        case Kind::Attention:
        case Kind::LogSumExp: return attention(node);
        case Kind::Scan: return call(fmt::format("cum{}", nameOf(node.reduction)), {{"arg", operand(0)}, {"dim", dim}});
        case Kind::Sort: {
            const Argument order = call("argsort", {{"arg", operand(0)},
                                                    {"dim", dim},
                                                    {"descending", {Scalar{node.descending}}},
                                                    {"stable", {Scalar{true}}}});
            return node.shape == m_graph[node.operands[0]].shape ? order
                                                                 : slice(order, Shape(node.shape.size()), node.shape);
        }
        case Kind::Scatter:
            return node.accumulate
                       ? accumulate(node)
                       : call("scatter",
                              {{"arg", operand(0)}, {"index", operand(1)}, {"src", operand(2)}, {"dim", dim}});
        case Kind::Boundary: break;
        }
        return call("segment_set", {{"a", operand(0)}});
    }

    const Graph& m_graph;
    Case m_case;
    Inference m_inference;
    int m_valueCount = 0;
    std::vector<Argument> m_inputs; ///< By slot.
    std::vector<Argument> m_values; ///< By node.
};

} // namespace

Case unbind(const Graph& graph) {
    return Unbinder(graph).run();
}

} // namespace fuselens
