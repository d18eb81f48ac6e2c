#include "engine/codegen/value_writer.h"

#include "engine/ir/indices.h"
#include "engine/ir/rounding.h"
#include "engine/platform/error.h"
#include "engine/schedulers/footprint.h"

#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <set>

namespace fuselens {
namespace {

std::string literalText(const Scalar& value, DType type) {
    if (type == DType::Bool)
        return integerOf(value) != 0 ? "true" : "false";
    std::string text;
    if (isInteger(type)) {
        const int64_t whole = integerOf(value);
        const char* suffix = type == DType::Int ? "LL" : "";
        // The lowest value has no literal, since its magnitude is out of range.
        const bool isLowest =
            whole == (type == DType::Int ? std::numeric_limits<int64_t>::min() : std::numeric_limits<int>::min());
        text = isLowest ? fmt::format("{}{} - 1", whole + 1, suffix) : fmt::format("{}{}", whole, suffix);
    } else if (const double real = realOf(value); !std::isfinite(real)) {
        text = fmt::format("__uint_as_float({:#x}u)", std::bit_cast<uint32_t>(static_cast<float>(real)));
        return type == DType::Double ? "double(" + text + ")" : text;
    } else {
        text = type == DType::Double ? fmt::format("{}", real) : fmt::format("{}", static_cast<float>(real));
        text += text.find_first_of(".e") == std::string::npos ? ".0" : "";
        text += type == DType::Double ? "" : "f";
    }
    return text[0] == '-' ? "(" + text + ")" : text;
}

std::string converted(const std::string& text, DType from, DType to) {
    return from == to ? text : fmt::format("convert<{}>({})", cudaNameOf(to), text);
}

bool standsInline(const Value& value) {
    return value.kind == Value::Kind::Constant || value.kind == Value::Kind::Parameter;
}

} // namespace

ValueWriter ValueWriter::withProgram(const Program& program) const {
    ValueWriter inner(m_kernel, program);
    inner.m_defined = m_defined;
    inner.m_live = m_live;
    return inner;
}

std::vector<ValueId> ValueWriter::missing(const std::vector<ValueId>& values,
                                          const std::function<bool(ValueId)>& given) const {
    std::set<ValueId> found;
    for (std::vector<ValueId> pending = values; !pending.empty();) {
        const ValueId id = pending.back();
        pending.pop_back();
        if (!m_defined[id] && !standsInline(m_program[id]) && found.insert(id).second && !(given && given(id)))
            pending.insert(pending.end(), m_program[id].operands.begin(), m_program[id].operands.end());
    }
    return {found.begin(), found.end()};
}

void ValueWriter::define(const std::vector<ValueId>& values) {
    for (const ValueId id : missing(values))
        defineOne(id);
}

void ValueWriter::defineAs(ValueId id, const std::string& expression) {
    m_kernel.out.line("const {} t{} = {};", typeText(id), id, expression);
    m_kernel.out.credit(m_program[id].node);
    m_kernel.variables.push_back({fmt::format("t{}", id), m_program[id].node, m_kernel.out.lines()});
    m_defined[id] = true;
}

void ValueWriter::defineOne(ValueId id, const std::string& condition) {
    const Value& value = m_program[id];
    const Node& node = m_kernel.context.graph[value.node];
    switch (value.kind) {
    case Value::Kind::Load: return defineAs(id, loadText(id, condition));
    case Value::Kind::Count: return defineAs(id, m_kernel.indexText(value.index));
    case Value::Kind::Random:
        return defineAs(id, fmt::format("drawOne({}, {})", generatorText(id), m_kernel.indexText(value.index)));
    case Value::Kind::Compute: return defineAs(id, computeText(value));
    case Value::Kind::Select: {
        const std::string guard = m_kernel.guardText(value.guard);
        const std::string chosen = text(value.operands[0]);
        return defineAs(id,
                        guard.empty() ? chosen : fmt::format("{} ? {} : {}", guard, chosen, text(value.operands[1])));
    }
    case Value::Kind::Position: {
        const Size size = indexedSize(m_kernel.context.graph, node);
        if (!needsIndexCheck(m_kernel.context.graph, node)) // Only a thread that has no element can be out of range.
            return defineAs(id, fmt::format("{0} < 0 ? 0 : {0} > {1} ? {1} : {0}", text(value.operands[0]),
                                            m_kernel.extentText(size - 1)));
        const std::string isElement = allOf({m_live, condition, m_kernel.guardText(value.guard)});
        return defineAs(id, fmt::format("checkedIndex({}, {}, {}{})", text(value.operands[0]),
                                        m_kernel.extentText(size), m_kernel.indexFaultArguments(value.node),
                                        isElement.empty() ? "" : ", " + isElement));
    }
    default: ensure(false, "a reduction to be finished before its use");
    }
}

std::string ValueWriter::computeText(const Value& value) const {
    const Op op = value.op;
    const std::vector<ValueId>& operands = value.operands;
    if (op == Op::Cast)
        return text(operands[0], value.type);
    if (op == Op::Where)
        return fmt::format("{} ? {} : {}", text(operands[0]), text(operands[1]), text(operands[2]));
    const DType type = computeTypeOf(m_program[operands[0]].type);
    std::vector<std::string> texts;
    texts.reserve(operands.size());
    for (const ValueId operand : operands) {
        texts.push_back(text(operand, type));
        // One library function may end in a plain multiply, and the next begin with a plain add. Adding -0 changes no
        // value, but keeps the compiler from contracting the two.
        if (usesMathLibrary(op, type, m_kernel.precise) && comesFromMathLibrary(operand))
            texts.back() = cudaExpression(Op::Add, type, std::array{texts.back(), literalText(-0.0, type)}, true);
    }
    const bool isCall = m_kernel.callsCostlyOps && isCostly(op);
    return converted(isCall ? callText(op, type, texts) : cudaExpression(op, type, texts, m_kernel.precise),
                     computeTypeOf(value.type), value.type);
}

bool ValueWriter::comesFromMathLibrary(ValueId id) const {
    for (; m_program[id].kind == Value::Kind::Compute; id = m_program[id].operands[0])
        if (const Op op = m_program[id].op; op != Op::Neg && op != Op::Abs)
            return usesMathLibrary(op, m_program[id].type, m_kernel.precise);
    return false;
}

std::string ValueWriter::callText(Op op, DType type, const std::vector<std::string>& operands) const {
    const std::string name = fmt::format("{}Of{}", infoOf(op).name, nameOf(type));
    std::vector<std::string> parameters;
    std::string declarations;
    std::string arguments;
    for (const std::string& operand : operands) {
        const char* comma = parameters.empty() ? "" : ", ";
        parameters.emplace_back(1, static_cast<char>('a' + parameters.size()));
        declarations += fmt::format("{}{} {}", comma, cudaNameOf(type), parameters.back());
        arguments += comma + operand;
    }
    m_kernel.addFunction(fmt::format("__device__ __noinline__ {} {}({}) {{\n    return {};\n}}\n\n", cudaNameOf(type),
                                     name, declarations, cudaExpression(op, type, parameters, m_kernel.precise)));
    return fmt::format("{}({})", name, arguments);
}

std::string ValueWriter::text(ValueId id, DType type) const {
    const Value& value = m_program[id];
    if (value.kind == Value::Kind::Constant) {
        const DType literalType = computeTypeOf(value.type);
        return converted(literalText(m_kernel.context.graph[value.node].constant, literalType), literalType, type);
    }
    const bool isParameter = value.kind == Value::Kind::Parameter;
    return converted(isParameter ? m_kernel.scalar(value.parameter) : fmt::format("t{}", id), value.type, type);
}

std::string ValueWriter::typeText(ValueId id) const {
    return std::string(m_program[id].kind == Value::Kind::Position ? "Index" : cudaNameOf(m_program[id].type));
}

std::string ValueWriter::loadText(ValueId id, const std::string& condition) const {
    const Value& value = m_program[id];
    const std::string element =
        fmt::format("{}[{}]", m_kernel.tensor(value.node, false), m_kernel.indexText(value.index));
    const std::string guard = allOf({condition, m_kernel.guardText(value.guard)});
    return guard.empty()
               ? element
               : fmt::format("{} ? {} : {}", guard, element, isNarrow(value.type) ? typeText(id) + "{}" : "0");
}

std::string ValueWriter::generatorText(ValueId id) const {
    const Value& value = m_program[id];
    const Node& node = m_kernel.context.graph[value.node];
    const std::string both = text(value.operands[0]) + ", " + text(value.operands[1]);
    return node.operands.empty() && node.slot > 0 ? fmt::format("{} + {}", both, node.slot) : both;
}

void ValueWriter::store(const TensorStore& store) {
    define({store.value});
    m_kernel.out.line("{}[{}] = {};", m_kernel.tensor(store.node, true), m_kernel.indexText(store.offset),
                      text(store.value));
    m_kernel.out.credit(store.node);
}

std::string ValueWriter::stateType(ValueId reduction) const {
    // In the order of Reduction.
    constexpr std::array names = {"Sum", "Product", "Maximum", "Minimum", "SumExp", "Moments", "Moments"};
    const Node& node = m_kernel.context.graph[m_program[reduction].node];
    const char* math = node.reduction < Reduction::SumExp ? "" : m_kernel.precise ? ", false" : ", true";
    return fmt::format("{}<{}{}>", names.at(static_cast<size_t>(node.reduction)),
                       cudaNameOf(accumulatorType(node.type)), math);
}

std::vector<ValueId> ValueWriter::termOf(ValueId reduction) const {
    const ValueId id = m_program[reduction].operands[0];
    const bool isFused =
        m_program[id].kind == Value::Kind::Compute && m_kernel.context.graph[m_program[id].node].fusedIntoSum;
    return isFused ? m_program[id].operands : std::vector{id};
}

std::string ValueWriter::termType(ValueId reduction) const {
    const std::string_view type = cudaNameOf(accumulatorType(m_program[reduction].type));
    return termOf(reduction).size() == 1 ? std::string(type) : fmt::format("Factors<{}>", type);
}

void ValueWriter::defineFromState(ValueId reduction, std::string state) {
    const Graph& graph = m_kernel.context.graph;
    const auto meanOf = [&](ValueId id) { return fmt::format("{}.mean<{}>()", state, typeText(id)); };
    if (graph[m_program[reduction].node].is(Reduction::Mean))
        return defineResult(reduction, meanOf(reduction));
    for (ValueId id = 0; id < std::ssize(m_program.values); ++id) {
        if (m_program[id].sharesStateOf != reduction)
            continue;
        if (state.ends_with(')')) {
            m_kernel.out.line("const auto moments{} = {};", reduction, state);
            state = fmt::format("moments{}", reduction);
        }
        defineResult(id, meanOf(id));
    }
    defineResult(reduction, state + ".result()");
}

void ValueWriter::defineResult(ValueId reduction, const std::string& expression) {
    const DType type = m_program[reduction].type;
    defineAs(reduction, converted(expression, accumulatorType(type), type));
}

} // namespace fuselens
