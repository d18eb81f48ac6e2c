#include "engine/bind/replay.h"

#include "engine/bind/call.h"
#include "engine/bind/scalars.h"
#include "engine/ir/ops.h"
#include "engine/report/json.h"

#include <nlohmann/json.hpp>

namespace fuselens {
namespace {

/// Replaces each scalar that the host knows by its number. `isInteger` says that the op reads it as a size or position.
Argument resolved(Argument argument, const Inference& values, bool isInteger) {
    if (const auto* reference = std::get_if<ValueRef>(&argument.value)) {
        if (const ValueInfo& value = values[reference->id]; !value.isTensor && value.scalar)
            return {isInteger ? Scalar(wholeNumberOf(*value.scalar, value.type)) : *value.scalar};
    } else if (auto* entries = std::get_if<std::vector<Argument>>(&argument.value)) {
        for (Argument& entry : *entries)
            entry = resolved(entry, values, true);
    }
    return argument;
}

Statement resolved(const Statement& statement, const Inference& values) {
    const Call call(statement, values);
    Statement result{statement.op, {}, statement.results, statement.line};
    for (const OpParameter& parameter : call.signature().parameters) {
        const std::string name(parameter.name);
        result.arguments[name] = resolved(call.argument(name), values, name == "k" || name == "index" || name == "dim");
    }
    if (statement.op == "define_tensor" && call.result().onHost)
        result.arguments["value"] = {*call.result().scalar};
    return result;
}

JsonValue valueJson(const ValueInfo& value) {
    return {{"id", value.id},
            {"is_tensor", value.isTensor},
            {"dtype", nameOf(value.type)},
            {"operand_dtype", nameOf(value.operandType)},
            {"sizes", value.sizes()}};
}

} // namespace

std::string replayDescription(const Case& source) {
    const std::vector<InputDescription> inputs = describeInputs(source);
    const Inference values = infer(source.definition, inputs);
    Definition definition;
    JsonValue described = JsonValue::array();
    JsonValue templates = JsonValue::object();
    for (const Statement& statement : source.definition.statements) {
        if (statement.results.size() == 1)
            if (const ValueInfo& value = values[statement.results[0]]; !value.isTensor && value.scalar)
                continue;
        definition.statements.push_back(resolved(statement, values));
        for (const int id : statement.results)
            described.push_back(valueJson(values[id]));
        if (const std::optional<Op> op = opNamed(statement.op))
            templates[statement.op] =
                infoOf(*op).torch.empty() ? "torch." + statement.op + "({all})" : std::string(infoOf(*op).torch);
    }
    return jsonTextOf(
        {{"definition", JsonValue::parse(toJson(definition))}, {"values", described}, {"templates", templates}},
        JsonStyle::OneLine);
}

} // namespace fuselens
