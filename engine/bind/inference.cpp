#include "engine/bind/inference.h"

#include "engine/bind/op_rules.h"
#include "engine/platform/error.h"
#include "engine/report/limits.h"

#include <algorithm>

namespace fuselens {
namespace {

/// An empty tensor's other axes count too, since strides multiply them.
bool isTooLarge(const ValueInfo& value) {
    std::vector<Extent> axes = value.axes;
    std::erase_if(axes, [](const Extent& axis) { return axis.size <= 0; });
    return countOf(axes) > maxElements;
}

/// This also checks an argument that the op ignores, since printing or replaying a Definition follows every reference.
void requireDefined(const Call& call, const Argument& argument, std::string_view name) {
    if (const auto* reference = std::get_if<ValueRef>(&argument.value); reference && !call.values().find(reference->id))
        call.fail("`{}` is value {}, which no earlier statement defines", name, reference->id);
    else if (const auto* entries = std::get_if<std::vector<Argument>>(&argument.value))
        for (const Argument& entry : *entries)
            requireDefined(call, entry, name);
}

} // namespace

void Inference::add(const Statement& statement) {
    Call call(statement, *this);
    if (std::ssize(m_values) >= maxOps)
        call.fail("the fusion has more than {} ops, which is the limit", maxOps);
    for (const int id : statement.results)
        if (id < 0 || m_values.contains(id) || std::ranges::count(statement.results, id) > 1)
            call.fail("its result cannot be numbered {}", id);
    for (const auto& [name, argument] : statement.arguments)
        requireDefined(call, argument, name);
    Values results = rulesOf(call.op()).infer(call);
    for (const ValueInfo& result : results) {
        if (result.rank() > maxAxes)
            call.fail("the result has {} axes, and the limit is {}", result.rank(), maxAxes);
        if (isTooLarge(result))
            call.fail("the result {} has too many elements: the limit is 2^{}", describe(result), maxElementsPower);
    }

    for (size_t i = 0; i < results.size(); ++i) {
        results[i].id = statement.results.at(i);
        m_inputCount += results[i].slot >= 0 ? 1 : 0;
        m_values.emplace(statement.results[i], std::move(results[i]));
    }
    m_scalarsRead.insert(m_scalarsRead.end(), call.scalarsRead().begin(), call.scalarsRead().end());
}

const ValueInfo* Inference::find(int id) const {
    const auto found = m_values.find(id);
    return found == m_values.end() ? nullptr : &found->second;
}

const InputDescription* Inference::input(int slot) const {
    if (!m_inputs)
        return nullptr;
    ensure(slot < std::ssize(*m_inputs), "an input for each declaration");
    return &(*m_inputs)[slot];
}

Inference infer(const Definition& definition, std::span<const InputDescription> inputs,
                const std::function<void(const Statement&)>& announce) {
    // The line is that of the first declaration left without an input, or else of the last one.
    size_t declared = 0;
    int line = 0;
    for (const Statement& statement : definition.statements)
        if (declaresInput(statement) && declared++ <= inputs.size())
            line = statement.line;
    if (declared != inputs.size())
        throw Error(ErrorKind::BadInput,
                    fmt::format("the fusion declares {} input{}, but was given {}", declared, declared == 1 ? "" : "s",
                                inputs.size()),
                    line);

    Inference values(inputs);
    for (const Statement& statement : definition.statements) {
        if (announce)
            announce(statement);
        values.add(statement);
    }
    return values;
}

} // namespace fuselens
