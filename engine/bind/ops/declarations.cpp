// A fusion's edges: its inputs, constants and outputs. Declared contiguity is only a promise, which scripts break, so
// the Graph always takes an input's real strides.
#include "engine/bind/op_rules.h"
#include "engine/bind/ops/checks.h"
#include "engine/bind/promotion.h"
#include "engine/bind/scalars.h"
#include "engine/ir/print.h"
#include "engine/ir/rounding.h"

#include <algorithm>

namespace fuselens {
namespace {

std::vector<Extent> declaredAxes(Call& call) {
    std::vector<Extent> axes;
    for (const int64_t size : call.constants("shape")) {
        if (size < unknownSize)
            call.fail("axis {} has size {}; a size is -1 where it is known only at run time", axes.size(), size);
        axes.push_back(Extent::made(size));
    }
    const Axes order = call.memoryOrder(std::ssize(axes));
    const auto* flags = std::get_if<std::vector<Argument>>(&call.argument("contiguity").value);
    if (flags == nullptr || flags->empty())
        return axes;
    if (flags->size() != axes.size()) {
        // The oldest scripts have no flag for a broadcast axis.
        if (std::ssize(*flags) + std::ranges::count(axes, Size(1), &Extent::size) == std::ssize(axes))
            return axes;
        call.fail("`contiguity` has {} entries for a tensor of rank {}", flags->size(), axes.size());
    }
    for (size_t place = 0; place < axes.size(); ++place)
        if (std::holds_alternative<std::monostate>((*flags)[place].value))
            axes[order[place]] = Extent::expanded(axes[order[place]].size);
    return axes;
}

void takeNumber(const Call& call, ValueInfo& declared, const InputDescription& input) {
    const Scalar& given = input.scalar.value();
    const DType type = naturalTypeOf(given);
    if (declared.rank() > 0 || kindOf(type) > std::max(kindOf(declared.type), NumberKind::Integer))
        call.fail("input {} is declared as {}, but was given a {} scalar", declared.slot, describe(declared),
                  nameOf(type));
    declared.onHost = true;
    declared.scalar = convert(given, declared.type);
    if (!input.openScalar)
        return;
    // A value that is converted on its way in has no formula.
    const bool isUnchanged =
        declared.type == DType::Int || (declared.type == DType::Int32 && *input.openScalar <= INT32_MAX);
    declared.formula = isUnchanged ? *input.openScalar : Size(input.openScalar->fixed());
    declared.followsOpenSize = declared.formula->isOpen();
    if (!declared.followsOpenSize)
        declared.formula.reset();
}

void takeTensor(const Call& call, ValueInfo& declared, const InputDescription& given) {
    const auto refuse = [&](const std::string& detail) {
        call.fail("input {} is declared as {}, but was given {}{}{}", declared.slot, describe(declared),
                  nameOf(given.type), shapeText(given.sizes), detail);
    };
    if (!declared.isTensor || given.type != declared.type || given.sizes.size() != declared.axes.size())
        refuse("");
    if (given.strides.size() != given.sizes.size())
        refuse(" with strides " + shapeText(given.strides));
    for (int axis = 0; axis < declared.rank(); ++axis) {
        if (given.sizes.symbolic(axis) < 0 || given.strides.symbolic(axis) < 0)
            refuse(fmt::format(": axis {} has a negative size or stride", axis));
        if (differ(declared.axes[axis].size, given.sizes.symbolic(axis)))
            refuse(fmt::format(": axis {} has size {}, not {}", axis, given.sizes[axis], declared.axes[axis].size));
    }
    declared.onHost = false;
    for (int axis = 0; axis < declared.rank(); ++axis) {
        Extent& extent = declared.axes[axis];
        extent.size = given.sizes.symbolic(axis);
        if (extent.role == Extent::Role::Expanded)
            extent = Extent::expanded(extent.size);
    }
}

ValueInfo asNextInput(const Call& call, ValueInfo declared) {
    declared.slot = call.values().inputCount();
    if (const InputDescription* given = call.values().input(declared.slot)) {
        if (given->scalar)
            takeNumber(call, declared, *given);
        else
            takeTensor(call, declared, *given);
    }
    return declared;
}

Values inferTensor(Call& call) {
    ValueInfo declared = tensorValue(call.dtype().value_or(DType::Float), declaredAxes(call));
    declared.onHost = call.flag("is_cpu");
    if (declared.onHost && declared.rank() > 0)
        call.fail("a CPU tensor must have rank 0, but this one is {}", describe(declared));
    return {asNextInput(call, declared)};
}

Values inferScalar(Call& call) {
    if (!call.has("value")) {
        ValueInfo declared = scalarValue(call.dtype().value_or(DType::Double), std::nullopt);
        declared.varies = true;
        return {asNextInput(call, declared)};
    }
    const auto* number = std::get_if<Scalar>(&call.argument("value").value);
    if (number == nullptr)
        call.fail("`value` must be a number");
    const DType type = call.dtype().value_or(naturalTypeOf(*number));
    return {scalarValue(type, convert(*number, type))};
}

Lowered lowerInput(Call& call, Lowering& lowering) {
    const ValueInfo& value = call.result();
    const InputDescription& given = *call.values().input(value.slot);
    if (value.onHost)
        return {lowering.declare(value, {.isTensor = false, .type = value.type})};
    return {lowering.declare(value, {true, value.type, given.sizes, given.strides, given.alignment, given.storage})};
}

/// Axes of size 1 do not count: they change neither the elements nor their order.
bool canFill(const ValueInfo& output, const ValueInfo& input) {
    std::vector<Size> from = output.sizes().symbolic();
    std::vector<Size> to = input.sizes().symbolic();
    if (countOf(output.axes) == unknownSize || countOf(input.axes) == unknownSize)
        return true;
    std::erase(from, 1);
    std::erase(to, 1);
    return from == to;
}

Values inferOutput(Call& call) {
    const ValueInfo& output = call.operand("output");
    if (!output.isTensor) {
        if (call.values().hasInputs())
            call.fail("`execute` can return only tensors, and this output is a scalar");
        return {};
    }
    call.memoryOrder(output.rank());
    if (call.has("alias_input")) {
        const ValueInfo& input = writableInput(call, call.tensor("alias_input"));
        if (!canFill(output, input))
            call.fail("a result of shape {} cannot be written into input {} of shape {}", shapeText(output.sizes()),
                      input.slot, shapeText(input.sizes()));
    }
    return {};
}

Lowered lowerOutput(Call& call, Lowering& lowering) {
    const ValueInfo& output = call.tensor("output");
    if (!call.has("alias_input")) {
        lowering.giveBack(output, call.list("stride_order").empty() ? output.order : call.memoryOrder(output.rank()));
        return {};
    }
    const ValueInfo& input = writableInput(call, call.tensor("alias_input"));
    const Parts parts = lowering.get(output, input.type).map([&](Expr x) { return reshape(x, input.sizes()); });
    const bool unchanged = output.type == input.type && output.sizes() == input.sizes();
    lowering.overwrite(input, parts, unchanged ? output.id : -1);
    return {};
}

Values inferSize(Call& call) {
    const ValueInfo& x = call.tensor("arg");
    requireRank(call, "arg", x, 1, anyRank);
    const Extent& axis = x.axes[call.axis("dim", x.rank())];
    ValueInfo result = scalarValue(DType::Int, axis.known() ? std::optional<Scalar>(axis.size.hint()) : std::nullopt);
    if (axis.size.isOpen()) {
        result.varies = result.followsOpenSize = true;
        result.formula = axis.size;
    }
    return {result};
}

/// Only an open size needs a node.
Lowered lowerSize(Call& call, Lowering& lowering) {
    return {{sizeAs(lowering.graph(), DType::Int, call.result().formula.value())}};
}

} // namespace

RuleTable declarationRules() {
    return {
        {"define_tensor", {inferTensor, lowerInput}},
        {"define_scalar", {inferScalar, lowerInput}},
        {"add_output", {inferOutput, lowerOutput}},
        {"size", {inferSize, lowerSize}},
    };
}

} // namespace fuselens
