#include "engine/bind/size_equations.h"

#include "engine/bind/ops/checks.h"

#include <algorithm>
#include <utility>

namespace fuselens {
namespace {

using List = SizeEquations::List;

/// A slice that ends beyond this means "to the end".
constexpr int64_t openEnd = int64_t{1} << 31;

List joined(List first, const List& second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
}

// These two take as many as the list has, if that is fewer than `count`.

List lastOf(const List& sizes, size_t count) {
    return {sizes.end() - static_cast<ptrdiff_t>(std::min(count, sizes.size())), sizes.end()};
}

List withoutLast(List sizes, size_t count) {
    sizes.resize(sizes.size() - std::min(count, sizes.size()));
    return sizes;
}

class EquationWriter {
public:
    explicit EquationWriter(const Inference& values) : m_values(values) {}

    void add(const Statement& statement) {
        Call call(statement, m_values);
        if (statement.op == "add_output") {
            aligned({axesOf(call, "output"), axesOf(call, "alias_input")});
        } else if (!call.result().isTensor) {
            addScalar(call, statement);
        } else {
            const List implied = (this->*ruleOf(statement.op))(call);
            for (const int id : statement.results)
                addTensor(m_values[id], implied);
        }
    }

    SizeEquations finish() {
        for (const auto& [id, size] : m_result.scalars)
            if (m_usedAsSizes.contains(size))
                m_result.sizeScalars.insert(id);
        const auto toRoots = [&](List& sizes) {
            for (int& size : sizes)
                size = rootOf(size);
        };
        for (SizeEquations::Relation& relation : m_result.relations) {
            toRoots(relation.left);
            toRoots(relation.right);
        }
        for (auto& [id, axes] : m_result.axes)
            toRoots(axes);
        for (auto& [id, size] : m_result.scalars)
            size = rootOf(size);
        for (auto& [place, entries] : m_result.entries)
            toRoots(entries);
        return std::move(m_result);
    }

private:
    /// It takes an op's call, and gives the axes of its result.
    using Rule = List (EquationWriter::*)(Call& call);

    static Rule ruleOf(std::string_view op) {
        using Self = EquationWriter;
        static const std::unordered_map<std::string_view, Rule> rules = {{"batch_norm", &Self::batchNorm},
                                                                         {"broadcast", &Self::broadcast},
                                                                         {"broadcast_in_dim", &Self::broadcastInDim},
                                                                         {"cat", &Self::cat},
                                                                         {"embedding_fwd", &Self::embedding},
                                                                         {"expand", &Self::expand},
                                                                         {"gather", &Self::gather},
                                                                         {"index_put_accumulate", &Self::indexPut},
                                                                         {"index_select", &Self::indexSelect},
                                                                         {"iota", &Self::iota},
                                                                         {"linear", &Self::linear},
                                                                         {"matmul", &Self::matmul},
                                                                         {"pad", &Self::pad},
                                                                         {"permute", &Self::permute},
                                                                         {"reshape", &Self::reshape},
                                                                         {"scatter", &Self::scatter},
                                                                         {"sdpfa_bwd", &Self::attention},
                                                                         {"sdpfa_fwd", &Self::attention},
                                                                         {"select", &Self::select},
                                                                         {"slice", &Self::slice},
                                                                         {"squeeze", &Self::squeeze},
                                                                         {"take_along_axis", &Self::gather},
                                                                         {"topk", &Self::topK}};
        if (const auto rule = rules.find(op); rule != rules.end())
            return rule->second;
        return takes(*signatureNamed(op), "dims")    ? &Self::reduction
               : takes(*signatureNamed(op), "shape") ? &Self::factory
                                                     : &Self::elementwise;
    }

    static bool takes(const OpSignature& signature, std::string_view parameter) {
        return std::ranges::count(signature.parameters, parameter, &OpParameter::name) > 0;
    }

    int newSize(std::optional<int64_t> value = std::nullopt) {
        m_result.unknowns.push_back({value});
        return m_parents.emplace_back(static_cast<int>(m_parents.size()));
    }

    int rootOf(int size) {
        while (m_parents[size] != size)
            size = m_parents[size] = m_parents[m_parents[size]];
        return size;
    }

    std::optional<int64_t> valueOf(int size) { return m_result.unknowns[rootOf(size)].value; }

    void reach(int size, int64_t least) {
        int64_t& known = m_result.unknowns[rootOf(size)].least;
        known = std::max(known, least);
    }

    /// Two sizes that are known to differ stay apart, as the heads of grouped attention do.
    void equate(int kept, int merged) {
        const SizeEquations::Unknown other = m_result.unknowns[rootOf(merged)];
        std::optional<int64_t>& value = m_result.unknowns[rootOf(kept)].value;
        if (value && other.value && value != other.value)
            return;
        value = value ? value : other.value;
        reach(kept, other.least);
        m_parents[rootOf(merged)] = rootOf(kept);
    }

    /// A broadcast axis matches any size, and so says nothing about it.
    void match(int a, int b) {
        if (!m_broadcastAxes.contains(a) && !m_broadcastAxes.contains(b))
            equate(a, b);
    }

    void relate(bool isProduct, List left, List right) {
        m_result.relations.push_back({isProduct, std::move(left), std::move(right)});
    }

    /// Matches the shapes from their last axes, and gives the shape that they broadcast to.
    List aligned(const std::vector<List>& shapes) {
        List result;
        for (const List& shape : shapes) {
            while (result.size() < shape.size())
                result.insert(result.begin(), newSize());
            for (size_t back = 1; back <= shape.size(); ++back)
                match(result[result.size() - back], shape[shape.size() - back]);
        }
        return result;
    }

    void addTensor(const ValueInfo& tensor, const List& implied) {
        List& axes = m_result.axes[tensor.id];
        for (const Extent& extent : tensor.axes) {
            const int size = newSize(extent.known() ? std::optional(extent.size.hint()) : std::nullopt);
            // Where all sizes are known, even a 1 is worth passing on to the op's own unknown.
            if (implied.size() == tensor.axes.size() && (extent.size != 1 || m_values.hasInputs()))
                match(size, implied[axes.size()]);
            if (extent.size == 1)
                m_broadcastAxes.insert(size);
            axes.push_back(size);
        }
    }

    List axesOf(const Argument& argument) const {
        const auto* reference = std::get_if<ValueRef>(&argument.value);
        const auto found = reference != nullptr ? m_result.axes.find(reference->id) : m_result.axes.end();
        return found != m_result.axes.end() ? found->second : List();
    }

    /// It is empty for anything but a tensor, and for a parameter that the op does not have.
    List axesOf(const Call& call, std::string_view name) const {
        return takes(call.signature(), name) ? axesOf(call.argument(name)) : List();
    }

    static std::optional<int64_t> integerIn(const std::optional<Scalar>& scalar) {
        const int64_t* number = scalar ? std::get_if<int64_t>(&*scalar) : nullptr;
        return number != nullptr ? std::optional(*number) : std::nullopt;
    }

    /// Each use of a constant is a size of its own, since a script may use one number for several things.
    int numberOf(const Argument& argument) {
        if (const auto* number = std::get_if<Scalar>(&argument.value))
            return newSize(integerIn(*number));
        const auto* reference = std::get_if<ValueRef>(&argument.value);
        if (reference == nullptr)
            return newSize();
        const auto found = m_result.scalars.find(reference->id);
        return found != m_result.scalars.end() ? found->second : newSize(integerIn(m_values[reference->id].scalar));
    }

    List numbersOf(const Call& call, std::string_view name) {
        List& entries = m_result.entries[{call.result().id, std::string(name)}];
        for (const Argument& entry : call.list(name))
            entries.push_back(numberOf(entry));
        return entries;
    }

    /// An entry of −1 leaves its size unknown.
    List shapeOf(const Call& call, std::string_view name) {
        numbersOf(call, name);
        List& sizes = m_result.entries.at({call.result().id, std::string(name)});
        m_usedAsSizes.insert(sizes.begin(), sizes.end());
        for (int& size : sizes)
            size = valueOf(size) == -1 ? newSize() : size;
        return sizes;
    }

    void addScalar(Call& call, const Statement& statement) {
        const std::string_view op = call.op();
        if (op == "define_scalar" && !declaresInput(statement))
            return;
        const auto operand = [&](size_t position) {
            return numberOf(call.argument(call.signature().parameters.at(position).name));
        };
        int result = newSize(integerIn(call.result().scalar));
        if (op == "size") {
            result = axesOf(call, "arg")[call.axis("dim", call.tensor("arg").rank())];
        } else if (op == "cast" || op == "set") {
            result = operand(0);
            m_usedAsSizes.insert(result);
        } else if ((op == "minimum" || op == "maximum") && !valueOf(result)) {
            result = clamped(op == "minimum", operand(0), operand(1));
        } else if (op == "add" || op == "mul") {
            relate(op == "mul", {operand(0), operand(1)}, {result});
        } else if (op == "sub" || op == "div") {
            relate(op == "div", {result, operand(1)}, {operand(0)});
        }
        m_result.scalars[call.result().id] = result;
    }

    /// The direct module prints a slice's bounds clamped to 0 and to the axis. They are taken to be within both.
    int clamped(bool isMinimum, int a, int b) {
        const auto [known, other] = valueOf(a) ? std::pair(a, b) : std::pair(b, a);
        const std::optional<int64_t> bound = valueOf(known);
        if (!bound)
            return newSize();
        if (const std::optional<int64_t> second = valueOf(other))
            return newSize(isMinimum ? std::min(*bound, *second) : std::max(*bound, *second));
        if (!isMinimum || *bound >= openEnd)
            return other;
        reach(other, *bound);
        return known;
    }

    List operandsAligned(const Call& call, std::vector<List> shapes, std::string_view except) {
        for (const OpParameter& parameter : call.signature().parameters)
            if (parameter.name != except)
                shapes.push_back(axesOf(call, parameter.name));
        return aligned(shapes);
    }

    /// The axes of the operand `arg` without those at `dropped`, or with a 1 in their places.
    List reduced(Call& call, const Axes& dropped, bool keepsRank) {
        List kept;
        int axis = 0;
        for (const int size : axesOf(call, "arg")) {
            if (std::ranges::count(dropped, axis++) == 0)
                kept.push_back(size);
            else if (keepsRank)
                kept.push_back(newSize(1));
        }
        return kept;
    }

    static int dimOf(Call& call) { return call.axis("dim", call.tensor("arg").rank()); }

    // The rules follow.

    List elementwise(Call& call) { return operandsAligned(call, {}, ""); }
    List factory(Call& call) { return shapeOf(call, "shape"); }
    List iota(Call& call) { return shapeOf(call, "length"); }
    List expand(Call& call) { return aligned({axesOf(call, "arg"), shapeOf(call, "shape")}); }
    List select(Call& call) { return reduced(call, {dimOf(call)}, false); }
    List embedding(Call& call) { return joined(axesOf(call, "input"), lastOf(axesOf(call, "weight"), 1)); }

    List reduction(Call& call) {
        const ValueInfo& x = call.tensor("arg");
        return reduced(call, reducedAxes(call, x), call.result().rank() == x.rank());
    }

    List squeeze(Call& call) {
        const List axes = axesOf(call, "arg");
        const Axes squeezed = axes.empty() ? Axes() : call.axes("dims", call.tensor("arg").rank());
        for (const int axis : squeezed)
            if (!call.flag("squeeze_expanded"))
                match(axes[axis], newSize(1));
        return reduced(call, squeezed, false);
    }

    List broadcastInDim(Call& call) {
        const List axes = axesOf(call, "arg");
        List result = shapeOf(call, "shape");
        const Axes landings = call.axes("broadcast_dims", call.result().rank());
        for (size_t axis = 0; axis < axes.size(); ++axis)
            match(axes[axis], result[landings[axis]]);
        return result;
    }

    List broadcast(Call& call) {
        List result = axesOf(call, "arg");
        const Shape isNew = call.constants("is_broadcast_dim");
        for (int axis = 0; axis < std::ssize(isNew); ++axis)
            if (isNew[axis] != 0)
                result.insert(result.begin() + axis, newSize(1));
        return result;
    }

    List reshape(Call& call) {
        List result = shapeOf(call, "new_shape");
        relate(true, axesOf(call, "arg"), result);
        return result;
    }

    List permute(Call& call) {
        const List axes = axesOf(call, "arg");
        List result;
        for (const int axis : call.axes("dims", call.result().rank()))
            result.push_back(axes[axis]);
        return result;
    }

    List slice(Call& call) {
        const List axes = axesOf(call, "arg");
        const List starts = numbersOf(call, "start_indices");
        const List ends = numbersOf(call, "end_indices");
        m_usedAsSizes.insert(ends.begin(), ends.end());
        List result;
        for (size_t axis = 0; axis < axes.size(); ++axis) {
            const std::optional<int64_t> bound = valueOf(ends[axis]);
            const bool goesToEnd = bound >= valueOf(axes[axis]).value_or(openEnd);
            if (bound && !goesToEnd)
                reach(axes[axis], *bound);
            else if (bound && bound == valueOf(axes[axis]))
                equate(axes[axis], ends[axis]);
            relate(false, {starts[axis], result.emplace_back(newSize())}, {goesToEnd ? axes[axis] : ends[axis]});
        }
        return result;
    }

    List pad(Call& call) {
        List result = axesOf(call, "arg");
        const List widths = numbersOf(call, "pad_widths");
        for (size_t pair = 0; 2 * pair < widths.size(); ++pair) {
            const int before = widths[2 * pair];
            const int after = widths[2 * pair + 1];
            if (valueOf(before) == 0 && valueOf(after) == 0)
                continue;
            int& size = result[result.size() - 1 - pair];
            const int unpadded = std::exchange(size, newSize());
            relate(false, {unpadded, before, after}, {size});
        }
        return result;
    }

    List cat(Call& call) {
        const std::vector<const ValueInfo*> tensors = call.tensors("tensors");
        const int along = call.axis("dim", call.result().rank());
        const bool isOverlay = tensors.size() > 1 && call.flag("manual_padding");
        const int total = newSize();
        std::vector<List> pieces;
        List lengths;
        for (const ValueInfo* tensor : tensors) {
            lengths.push_back(m_result.axes.at(isOverlay ? tensor->padOf : tensor->id)[along]);
            List& piece = pieces.emplace_back(m_result.axes.at(tensor->id));
            piece[along] = isOverlay ? piece[along] : total;
        }
        if (isOverlay)
            overlay(tensors, lengths, call.result().rank() - 1 - along);
        else
            relate(false, lengths, {total});
        return aligned(pieces);
    }

    /// Each piece is padded by the lengths of the pieces before it and after it, in the pair of widths `pair`.
    void overlay(const std::vector<const ValueInfo*>& pads, const List& lengths, size_t pair) {
        for (size_t piece = 0; piece < pads.size(); ++piece) {
            const List& widths = m_result.entries.at({pads[piece]->id, "pad_widths"});
            if (2 * pair >= widths.size())
                continue;
            relate(false, withoutLast(lengths, lengths.size() - piece), {widths[2 * pair]});
            relate(false, lastOf(lengths, lengths.size() - piece - 1), {widths[2 * pair + 1]});
        }
    }

    List matmul(Call& call) {
        const List left = axesOf(call, "a");
        const List right = axesOf(call, "b");
        equate(left.back(), lastOf(right, 2).front());
        const List batch = aligned({withoutLast(left, 2), withoutLast(right, 2)});
        return joined(joined(batch, lastOf(withoutLast(left, 1), 1)), lastOf(right, right.size() > 1 ? 1 : 0));
    }

    List linear(Call& call) {
        const List x = axesOf(call, "arg1");
        const List weight = axesOf(call, "arg2");
        equate(x.back(), weight.back());
        return joined(withoutLast(x, 1), aligned({withoutLast(weight, 1), axesOf(call, "bias")}));
    }

    List indexSelect(Call& call) {
        List result = axesOf(call, "arg");
        const List positions = axesOf(call, "index");
        const size_t along = dimOf(call);
        result[along] = positions.empty() ? newSize(1) : positions[std::min(along, positions.size() - 1)];
        return result;
    }

    List gather(Call& call) { return aligned({indexSelect(call), axesOf(call, "index")}); }

    List scatter(Call& call) {
        aligned({gather(call), axesOf(call, "src")});
        return axesOf(call, "arg");
    }

    List indexPut(Call& call) {
        List result = axesOf(call, "acc");
        const List positions = axesOf(call, "index");
        const List first(positions.begin(), positions.begin() + (positions.empty() ? 0 : 1));
        aligned({joined(first, lastOf(result, result.size() - 1)), axesOf(call, "value")});
        return result;
    }

    /// A selection is taken to keep no more than half of its row.
    List topK(Call& call) {
        List result = axesOf(call, "arg");
        const int kept = shapeOf(call, "k").at(0);
        reach(std::exchange(result[dimOf(call)], kept), 2 * std::min(valueOf(kept).value_or(0), openEnd));
        return result;
    }

    List batchNorm(Call& call) {
        List result = axesOf(call, "arg");
        operandsAligned(call, {{call.flag("channels_last") ? result.back() : result[1]}}, "arg");
        return result;
    }

    List attention(Call& call) {
        List queries = axesOf(call, "query");
        const List keys = aligned({axesOf(call, "key"), axesOf(call, "value")});
        aligned({joined(withoutLast(queries, 2), {lastOf(keys, 2).front(), queries.back()}), keys});
        aligned({queries, axesOf(call, "output"), axesOf(call, "grad_output")});
        aligned({withoutLast(queries, 1), axesOf(call, "logsumexp")});
        return queries;
    }

    const Inference& m_values;
    SizeEquations m_result;
    std::vector<int> m_parents; ///< Equal sizes form a tree, whose root holds what is known of them.
    std::set<int> m_broadcastAxes;
    std::set<int> m_usedAsSizes;
};

} // namespace

SizeEquations sizeEquationsOf(const Definition& definition, const Inference& values) {
    EquationWriter writer(values);
    for (const Statement& statement : definition.statements)
        writer.add(statement);
    return writer.finish();
}

} // namespace fuselens
