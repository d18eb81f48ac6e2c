#include "engine/bind/call.h"

#include "engine/bind/open_scalars.h"
#include "engine/bind/promotion.h"
#include "engine/bind/scalars.h"
#include "engine/ir/rounding.h"
#include "engine/platform/error.h"

#include <algorithm>
#include <cmath>

namespace fuselens {

Call::Call(const Statement& statement, const Inference& values)
    : m_statement(statement), m_values(values), m_signature(signatureNamed(statement.op)) {
    if (std::ranges::count(refusedOps(), statement.op) > 0)
        fail("Fuselens does not support this op");
    if (m_signature == nullptr)
        fail("there is no such op");
    for (const auto& given : statement.arguments)
        if (std::ranges::count(m_signature->parameters, given.first, &OpParameter::name) == 0)
            fail("there is no parameter `{}`", given.first);
    for (const OpParameter& parameter : m_signature->parameters)
        if (!parameter.fallback && !statement.arguments.contains(std::string(parameter.name)))
            fail("the argument `{}` is missing", parameter.name);
    if (std::ssize(statement.results) != m_signature->results)
        fail("it gives {} results, not {}", m_signature->results, statement.results.size());
}

void Call::failWith(const std::string& message) const {
    throw Error(ErrorKind::BadInput, m_statement.op + ": " + message, m_statement.line);
}

const Argument& Call::argument(std::string_view name) const {
    if (const auto given = m_statement.arguments.find(std::string(name)); given != m_statement.arguments.end())
        return given->second;
    const auto parameter = std::ranges::find(m_signature->parameters, name, &OpParameter::name);
    ensure(parameter != m_signature->parameters.end(), "a parameter of the op's signature");
    return *parameter->fallback;
}

bool Call::has(std::string_view name) const {
    return !std::holds_alternative<std::monostate>(argument(name).value);
}

std::span<const Argument> Call::list(std::string_view name) const {
    const Argument& given = argument(name);
    if (const auto* entries = std::get_if<std::vector<Argument>>(&given.value))
        return *entries;
    return {&given, has(name) ? 1U : 0U};
}

const ValueInfo& Call::operand(const Argument& argument, std::string_view name) {
    if (const auto* number = std::get_if<Scalar>(&argument.value))
        return m_numbers.emplace_back(scalarValue(naturalTypeOf(*number), *number));
    const auto* reference = std::get_if<ValueRef>(&argument.value);
    if (reference == nullptr)
        fail("`{}` takes tensors or scalars, not {}", name,
             std::holds_alternative<std::monostate>(argument.value) ? "None"
             : std::holds_alternative<DType>(argument.value)        ? "a DataType"
                                                                    : "a list");
    return m_values[reference->id];
}

const ValueInfo& Call::tensor(const Argument& argument, std::string_view name) {
    const ValueInfo& value = operand(argument, name);
    if (!value.isTensor)
        fail("`{}` must be a tensor, but is a scalar", name);
    return value;
}

const ValueInfo& Call::scalar(std::string_view name) {
    const ValueInfo& value = operand(name);
    if (value.rank() > 0)
        fail("`{}` must be a scalar, but is {}", name, describe(value));
    return value;
}

std::vector<const ValueInfo*> Call::tensors(std::string_view name) {
    std::vector<const ValueInfo*> values;
    for (const Argument& entry : list(name))
        values.push_back(&tensor(entry, name));
    return values;
}

std::optional<DType> Call::dtype() const {
    if (const auto* type = std::get_if<DType>(&argument("dtype").value))
        return *type;
    if (has("dtype"))
        fail("`dtype` must be a DataType");
    return std::nullopt;
}

std::optional<Scalar> Call::read(const ValueInfo& value, std::string_view name) {
    if (value.isTensor)
        fail("`{}` takes scalars, not the tensor {}", name, describe(value));
    if (!value.scalar && m_values.hasInputs())
        fail("`{}` is needed before any kernel runs, but comes from scalar arithmetic that divides by zero or that "
             "Fuselens does only in kernels",
             name);
    if (value.varies)
        m_scalarsRead.push_back(value.id);
    return value.scalar;
}

OpenInteger Call::integer(const Argument& argument, std::string_view name) {
    const ValueInfo& value = operand(argument, name);
    // nvFuser casts a floating Scalar to an integer, but refuses a bare Python float.
    if (isComplex(value.type) || (isFloating(value.type) && value.id < 0))
        fail("`{}` takes integers, not {}", name, describe(value));
    const std::optional<Scalar> number = read(value, name);
    if (!number)
        return std::nullopt;
    if (value.formula)
        return value.formula;
    fixOpenSizes(m_values, value);
    if (!std::isfinite(realOf(*number)))
        fail("`{}` takes integers, but is given {}", name, realOf(*number));
    return wholeNumberOf(*number, value.type);
}

std::vector<OpenInteger> Call::integers(std::string_view name) {
    std::vector<OpenInteger> numbers;
    for (const Argument& entry : list(name))
        numbers.push_back(integer(entry, name));
    return numbers;
}

Shape Call::constants(std::string_view name) {
    Shape numbers;
    for (const OpenInteger& number : integers(name)) {
        if (!number)
            fail("`{}` takes constants, not run-time scalars", name);
        numbers.push_back(*number);
    }
    return numbers;
}

double Call::real(std::string_view name, double fallback) {
    const std::optional<Scalar> number = has(name) ? read(operand(name), name) : std::nullopt;
    if (number)
        fixOpenSizes(m_values, operand(name));
    return number ? realOf(*number) : fallback;
}

bool Call::flag(std::string_view name) {
    if (list(name).size() > 1)
        fail("`{}` must be True or False", name);
    const Shape given = constants(name);
    return !given.empty() && given[0] != 0;
}

int Call::axis(std::string_view name, int rank) {
    const Axes given = axes(name, rank);
    if (given.size() != 1)
        fail("`{}` must be one axis", name);
    return given[0];
}

Axes Call::axes(std::string_view name, int rank) {
    const int count = std::max(rank, 1);
    Axes wrapped;
    for (const int64_t axis : constants(name)) {
        if (axis < -count || axis >= count)
            fail("`{}` holds {}, which is out of range for a tensor of rank {}", name, axis, rank);
        wrapped.push_back((axis + count) % count);
        if (std::ranges::count(wrapped, wrapped.back()) > 1)
            fail("`{}` names axis {} twice", name, wrapped.back());
    }
    return wrapped;
}

Axes Call::memoryOrder(int rank) {
    const Axes strideRanks = axes("stride_order", rank);
    if (strideRanks.empty())
        return identityAxes(rank);
    if (std::ssize(strideRanks) != rank)
        fail("`stride_order` has {} entries for a tensor of rank {}", strideRanks.size(), rank);
    Axes order(rank);
    for (int axis = 0; axis < rank; ++axis)
        order[rank - 1 - strideRanks[axis]] = axis;
    return order;
}

} // namespace fuselens
