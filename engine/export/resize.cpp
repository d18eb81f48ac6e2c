#include "engine/export/resize.h"

#include "engine/bind/call.h"
#include "engine/export/case_parts.h"
#include "engine/export/size_changes.h"
#include "engine/ir/rounding.h"
#include "engine/platform/error.h"
#include "engine/report/limits.h"

#include <algorithm>

namespace fuselens {
namespace {

int64_t scaled(int64_t value, int64_t from, int64_t to) {
    return from == 0 ? value : static_cast<int64_t>(std::min<__int128>(__int128{value} * to / from, maxElements));
}

/// Each axis keeps its place in memory, and the gap between it and the axis inside it.
Shape stridesFor(const InputRecipe& input, const Shape& sizes) {
    Axes order = identityAxes(sizes.size());
    std::ranges::reverse(order);
    std::ranges::stable_sort(order, {}, [&](int axis) { return input.strides[axis]; });
    Shape strides = input.strides;
    int64_t oldSpan = 1;
    int64_t newSpan = 1;
    for (const int axis : order) {
        const int64_t stride = input.strides[axis];
        if (stride == 0)
            continue;
        strides[axis] =
            stride % oldSpan == 0 ? stride / oldSpan * newSpan : newSpan + std::max<int64_t>(stride - oldSpan, 0);
        if (input.sizes[axis] <= 1)
            continue;
        oldSpan = stride * input.sizes[axis];
        newSpan = scaled(strides[axis], 1, sizes[axis]);
        if (newSpan >= maxElements)
            throw Error(ErrorKind::BadInput, "an input would have too many elements");
    }
    return strides;
}

void setCount(StorageRecipe& storage, int64_t count) {
    if (storage.fill == StorageRecipe::Fill::Literal) {
        const std::string pattern = storage.bytes.empty() ? std::string(1, '\0') : storage.bytes;
        storage.bytes.resize(count * bytesOf(storage.type));
        for (size_t i = 0; i < storage.bytes.size(); ++i)
            storage.bytes[i] = pattern[i % pattern.size()];
    }
    storage.count = count;
}

class Resizer {
public:
    /// `sizesOfInputs` has the new sizes of each input.
    Resizer(const Case& source, const std::vector<Shape>& sizesOfInputs, int64_t from, int64_t to)
        : m_case(source), m_oldInputs(describeInputs(source)), m_old(infer(source.definition, m_oldInputs)),
          m_sizes{{1, 1}, {from, to}}, m_growth(from == 1 ? to : 1) {
        std::map<int, int64_t> counts;
        for (size_t slot = 0; slot < sizesOfInputs.size(); ++slot) {
            InputRecipe& input = m_case.inputs[slot];
            if (input.scalar)
                continue;
            Shape sizes = sizesOfInputs[slot];
            for (size_t axis = sizes.size(); axis-- > 0;) {
                m_sizes.try_emplace(input.sizes[axis], sizes[axis]);
                // The stride of an axis of size 1 means nothing, so it is put just outside the axes after it.
                if (input.sizes[axis] == 1 && sizes[axis] > 1) {
                    input.strides[axis] = 1;
                    for (size_t inner = axis + 1; inner < sizes.size(); ++inner)
                        input.strides[axis] = std::max(input.strides[axis], input.sizes[inner] * input.strides[inner]);
                }
            }
            input.strides = stridesFor(input, sizes);
            input.sizes = std::move(sizes);
            counts[input.storage] =
                std::max(counts[input.storage], input.offset + storageSpan(input.sizes, input.strides));
        }
        for (const auto& [number, count] : counts) {
            StorageRecipe& storage = m_case.storages[number];
            setCount(storage, count);
            // Random positions along the axis stay within it.
            if (storage.fill == StorageRecipe::Fill::Uniform && from > 1 && storage.second == Scalar{from} &&
                integerOf(storage.first) < to)
                storage.second = to;
        }
        m_newInputs = describeInputs(m_case);
        // A size of 1 stands in no equation, since it matches any other.
        if (from > 1)
            m_changes = SizeChanges(sizeEquationsOf(source.definition, m_old));
        for (const Statement& statement : source.definition.statements)
            if (statement.op == "define_tensor")
                m_changes.settleAxes(statement.results[0], m_newInputs[m_old[statement.results[0]].slot].sizes);
    }

    Case run() {
        Inference values(m_newInputs);
        for (Statement& statement : m_case.definition.statements) {
            if (!statement.results.empty())
                adapt(statement, values);
            values.add(statement);
            for (const int id : statement.results) {
                m_changes.settleAxes(id, values[id].sizes());
                for (int axis = 0; axis < std::min(values[id].rank(), m_old[id].rank()); ++axis)
                    m_sizes.try_emplace(m_old[id].axes[axis].size, values[id].axes[axis].size);
            }
        }
        return std::move(m_case);
    }

private:
    int64_t followed(int64_t size) const { return m_sizes.contains(size) ? m_sizes.at(size) : size; }

    Shape followed(Shape sizes) const {
        for (int64_t& size : sizes)
            size = followed(size);
        return sizes;
    }

    /// A guess counts only where the equations leave a choice. An entry that already comes to the wanted number stays,
    /// since it may be an expression of sizes.
    void set(Statement& statement, const Inference& values, const std::string& name, const Shape& guesses) {
        const Shape wanted = m_changes.settleEntries(statement.results[0], name, guesses);
        const Shape given = Call(statement, values).constants(name);
        Argument& argument = statement.arguments.at(name);
        auto* entries = std::get_if<std::vector<Argument>>(&argument.value);
        const bool mayBeOpen = name.ends_with("shape");
        for (size_t i = 0; i < given.size(); ++i)
            if (given[i] != wanted.at(i) && !(mayBeOpen && given[i] == -1))
                (entries ? (*entries)[i] : argument) = {Scalar{wanted[i]}};
    }

    /// Axes are grouped where the old shapes' products meet, and one axis of each group takes up the group's change.
    Shape reshaped(const Shape& oldIn, const Shape& newIn, const Shape& oldOut) const {
        Shape sizes = oldOut;
        for (size_t in = 0, out = 0; in < oldIn.size() && elementCount(oldIn) > 0;) {
            const size_t first = out;
            int64_t before = oldIn[in];
            int64_t after = newIn[in++];
            // An axis that has grown from 1 takes an axis of size 1 in the result, or else joins the next group.
            if (before == 1 && after > 1 && out < oldOut.size() && oldOut[out] == 1) {
                sizes[out++] = after;
                continue;
            }
            for (; before == 1 && after > 1 && in < oldIn.size(); ++in) {
                before *= oldIn[in];
                after *= newIn[in];
            }
            for (int64_t covered = 1; covered != before;) {
                if (covered < before) {
                    covered *= oldOut[out++];
                } else {
                    before *= oldIn[in];
                    after *= newIn[in++];
                }
            }
            const auto group = std::span(sizes).subspan(first, out - first);
            // Where the result splits a batch of 1 off again, that axis takes the growth.
            if (m_growth > 1 && after == before * m_growth && !group.empty() && group[0] == 1) {
                group[0] = m_growth;
                continue;
            }
            if (const Shape known = followed(Shape(group.begin(), group.end()));
                before != after && elementCount(known) == after) {
                std::ranges::copy(known, group.begin());
                continue;
            }
            const auto axis =
                std::ranges::find_if(group, [&](int64_t size) { return size > 1 && after % (before / size) == 0; });
            if (axis != group.end())
                *axis = after / (before / *axis);
        }
        return sizes;
    }

    void adapt(Statement& statement, const Inference& values) {
        const std::string& op = statement.op;
        const Shape result = m_old[statement.results[0]].sizes();
        if (const int slot = m_old[statement.results[0]].slot; op == "define_tensor" && m_growth > 1) {
            if (m_newInputs[slot].sizes != m_oldInputs[slot].sizes)
                statement.arguments = declarationOf(m_case.inputs[slot]);
            return;
        }
        if (op == "define_tensor" || op == "full" || op == "uniform" || op == "normal")
            return set(statement, values, "shape", followed(result));
        if (op == "iota")
            return set(statement, values, "length", followed(result));
        const auto operand = statement.arguments.find("arg");
        if (operand == statement.arguments.end() || !std::holds_alternative<ValueRef>(operand->second.value))
            return;
        const int id = std::get<ValueRef>(operand->second.value).id;
        adaptToOperand(statement, values, m_old[id].sizes(), values[id].sizes(), result);
    }

    void adaptToOperand(Statement& statement, const Inference& values, const Shape& before, const Shape& after,
                        const Shape& result) {
        const Statement original = statement;
        Call old(original, m_old);
        const int rank = static_cast<int>(before.size());
        if (statement.op == "reshape") {
            set(statement, values, "new_shape", reshaped(before, after, result));
        } else if (statement.op == "squeeze" && m_growth > 1 && before != after) {
            // The script has squeezed out the batch, so the batch now joins the next axis.
            statement.op = "reshape";
            statement.arguments = {{"arg", original.arguments.at("arg")},
                                   {"new_shape", argumentOf(reshaped(before, after, result))}};
        } else if (statement.op == "broadcast_in_dim" || statement.op == "expand") {
            Shape sizes = followed(result);
            const int added = static_cast<int>(result.size()) - rank;
            for (int axis = 0; axis < rank; ++axis)
                if (before[axis] != 1 || after[axis] != 1)
                    sizes[statement.op == "expand" ? added + axis : old.axes("broadcast_dims", added + rank)[axis]] =
                        after[axis];
            set(statement, values, "shape", sizes);
        } else if (statement.op == "slice") {
            for (const char* name : {"start_indices", "end_indices"}) {
                Shape bounds = old.constants(name);
                for (int axis = 0; axis < rank; ++axis)
                    if (before[axis] != after[axis])
                        bounds[axis] = scaled(std::min(bounds[axis], before[axis]), before[axis], after[axis]);
                set(statement, values, name, bounds);
            }
        } else if (statement.op == "pad") {
            Shape widths = old.constants("pad_widths");
            for (size_t i = 0; i < widths.size(); ++i)
                if (const size_t axis = rank - 1 - i / 2; followed(result[axis]) != result[axis])
                    widths[i] = scaled(widths[i], before[axis], after[axis]);
            set(statement, values, "pad_widths", widths);
        } else if (statement.op == "topk") {
            set(statement, values, "k", {std::min<int64_t>(*old.integer("k"), after[old.axis("dim", rank)])});
        }
    }

    Case m_case;
    std::vector<InputDescription> m_oldInputs;
    std::vector<InputDescription> m_newInputs;
    Inference m_old;
    SizeChanges m_changes;
    std::map<int64_t, int64_t> m_sizes; ///< What each size has become, as first seen.
    int64_t m_growth;                   ///< This is what an axis of size 1 has become, if one was grown.
};

/// `sizesOf` gives an input's new sizes. If the ops refuse them, it is asked for a second try.
Case resizedInTwoTries(const Case& source, int64_t from, int64_t to,
                       const std::function<Shape(int slot, bool isSecondTry)>& sizesOf) {
    if (from < 1 || to < 1 || to >= maxElements)
        throw Error(ErrorKind::BadInput, fmt::format("a size of {} cannot be changed to {}", from, to));
    const auto attempt = [&](bool isSecondTry) {
        std::vector<Shape> sizes(source.inputs.size());
        for (int slot = 0; slot < std::ssize(sizes); ++slot)
            sizes[slot] = sizesOf(slot, isSecondTry);
        Case result = Resizer(source, sizes, from, to).run();
        result.pytorchCalls.clear(); // They name the old sizes.
        return result;
    };
    try {
        return attempt(false);
    } catch (const Error&) {
        return attempt(true);
    }
}

} // namespace

Case resized(const Case& source, int64_t from, int64_t to) {
    if (from < 2)
        throw Error(ErrorKind::BadInput, fmt::format("a size of {} cannot be changed to {}", from, to));
    return resizedInTwoTries(source, from, to, [&](int slot, bool withMultiples) {
        Shape sizes = source.inputs[slot].sizes;
        for (int64_t& size : sizes)
            size = size == from || (withMultiples && size % from == 0) ? scaled(size, from, to) : size;
        return sizes;
    });
}

std::vector<int> inputsThatShareUnitAxis(const Case& source, int slot, int axis) {
    const Shape& named = source.inputs.at(slot).sizes;
    std::vector<int> inputs;
    for (int other = 0; other < std::ssize(source.inputs); ++other) {
        const Shape& sizes = source.inputs[other].sizes;
        const auto agrees = [&](int place) {
            return place >= std::ssize(named) || (place < std::ssize(sizes) && sizes[place] == named[place]);
        };
        bool shares = agrees(axis + 1);
        for (int place = 0; place <= axis; ++place)
            shares = shares && agrees(place);
        if (shares || (axis == 0 && sizes.size() > 1 && sizes[0] == 1 && elementCount(sizes) >= elementCount(named)))
            inputs.push_back(other);
    }
    return inputs;
}

Case withUnitAxisGrown(const Case& source, const std::vector<int>& inputs, int axis, int64_t to) {
    const Shape& grown = source.inputs.at(inputs.at(0)).sizes;
    return resizedInTwoTries(source, 1, to, [&](int slot, bool withMerged) {
        Shape sizes = source.inputs[slot].sizes;
        if (std::ranges::count(inputs, slot) > 0)
            sizes[axis] = to;
        else if (withMerged && axis + 1 < std::ssize(grown) && axis + 1 < std::ssize(sizes) &&
                 sizes[axis] == grown[axis + 1])
            sizes[axis] = scaled(sizes[axis], 1, to);
        return sizes;
    });
}

} // namespace fuselens
