#include "engine/bind/replay.h"

#include "engine/bind/call.h"
#include "engine/ir/print.h"
#include "engine/report/json.h"

namespace fuselens {
namespace {

/// With each scalar that the host knows replaced by its number.
Argument resolved(Argument argument, const Inference& values) {
    if (const auto* reference = std::get_if<ValueRef>(&argument.value)) {
        if (const ValueInfo& value = values[reference->id]; !value.isTensor && value.scalar)
            return {*value.scalar};
    } else if (auto* entries = std::get_if<std::vector<Argument>>(&argument.value)) {
        for (Argument& entry : *entries)
            entry = resolved(entry, values);
    }
    return argument;
}

Statement resolved(const Statement& statement, const Inference& values) {
    const Call call(statement, values);
    Statement result{statement.op, {}, statement.results, statement.line};
    for (const OpParameter& parameter : call.signature().parameters)
        result.arguments[std::string(parameter.name)] = resolved(call.argument(parameter.name), values);
    if (statement.op == "define_tensor" && call.result().onHost)
        result.arguments["value"] = {*call.result().scalar};
    return result;
}

std::string valueJson(const ValueInfo& value) {
    return fmt::format(R"({{"id": {}, "is_tensor": {}, "dtype": "{}", "operand_dtype": "{}", "sizes": {}}})", value.id,
                       value.isTensor, nameOf(value.type), nameOf(value.operandType), shapeText(value.sizes()));
}

} // namespace

std::string replayDescription(const Case& source) {
    const std::vector<InputDescription> inputs = describeInputs(source);
    const Inference values = infer(source.definition, inputs);
    Definition definition;
    std::string described;
    for (const Statement& statement : source.definition.statements) {
        if (statement.results.size() == 1)
            if (const ValueInfo& value = values[statement.results[0]]; !value.isTensor && value.scalar)
                continue;
        definition.statements.push_back(resolved(statement, values));
        for (const int id : statement.results)
            described += (described.empty() ? "" : ", ") + valueJson(values[id]);
    }
    return fmt::format(R"({{"definition": {}, "values": [{}]}})", toJson(definition), described);
}

} // namespace fuselens
