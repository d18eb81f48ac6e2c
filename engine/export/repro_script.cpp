#include "engine/export/repro_script.h"

#include "engine/bind/inference.h"
#include "engine/bind/signatures.h"
#include "engine/export/python_text.h"
#include "engine/platform/error.h"
#include "engine/report/wording.h"

#include <algorithm>
#include <cctype>

#include <fmt/core.h>

namespace fuselens {
namespace {

/// The name is a script's text, so only an identifier that cannot be a keyword or hide an import is kept.
std::string functionName(const Definition& definition) {
    const std::string& name = definition.name;
    const bool plain = std::ranges::all_of(name, [](unsigned char c) { return std::isalnum(c) || c == '_'; });
    return plain && name.starts_with("nvfuser_") ? name : "nvfuser_fusion";
}

class StatementPrinter {
public:
    std::string print(const Statement& statement) {
        m_inference.add(statement);
        const OpSignature* signature = signatureNamed(statement.op);
        ensure(signature != nullptr, "inference accepts only the ops of the table");

        std::vector<std::string> arguments;
        bool byPosition = true;
        for (const OpParameter& parameter : signature->parameters) {
            const auto given = statement.arguments.find(std::string(parameter.name));
            const Argument& argument = given == statement.arguments.end() ? *parameter.fallback : given->second;
            const bool omitted = argument == Argument{} && argument == parameter.fallback;
            byPosition = byPosition && !omitted && goesByPosition(statement, parameter, argument);
            if (!omitted)
                arguments.push_back(byPosition ? text(argument) : fmt::format("{}={}", parameter.name, text(argument)));
        }

        std::vector<std::string> results;
        results.reserve(statement.results.size());
        for (const int id : statement.results)
            results.push_back(valueName(id));
        const bool isMethod = statement.op.starts_with("define_") || statement.op == "add_output";
        return fmt::format("    {}{}fd.{}{}({})\n", joined(results, ", "), results.empty() ? "" : " = ",
                           isMethod ? "" : "ops.", statement.op, joined(arguments, ", "));
    }

private:
    /// Operands go by position, since nvFuser's names for them differ by version, or do not exist.
    static bool goesByPosition(const Statement& statement, const OpParameter& parameter, const Argument& argument) {
        if (parameter.keywordOnly || (parameter.fallback && statement.op == "sdpfa_fwd"))
            return false;
        return std::holds_alternative<ValueRef>(argument.value) || parameter.name.size() == 1 ||
               parameter.name == "tensors" || parameter.name == "value";
    }

    std::string valueName(int id) const { return fmt::format("{}{}", m_inference[id].isTensor ? 'T' : 'S', id); }

    std::string text(const Argument& argument) const {
        if (const auto* scalar = std::get_if<Scalar>(&argument.value))
            return pythonLiteral(*scalar);
        if (const auto* reference = std::get_if<ValueRef>(&argument.value))
            return valueName(reference->id);
        if (const auto* type = std::get_if<DType>(&argument.value))
            return fmt::format("DataType.{}", nameOf(*type));
        const auto* list = std::get_if<std::vector<Argument>>(&argument.value);
        if (!list)
            return "None";
        std::vector<std::string> items;
        items.reserve(list->size());
        for (const Argument& item : *list)
            items.push_back(text(item));
        return "[" + joined(items, ", ") + "]";
    }

    Inference m_inference;
};

/// Per input, whether it is declared as a tensor. A host scalar that is, is a CPU tensor.
std::vector<bool> declaredAsTensors(const Definition& definition) {
    std::vector<bool> tensors;
    for (const Statement& statement : definition.statements)
        if (declaresInput(statement))
            tensors.push_back(statement.op == "define_tensor");
    return tensors;
}

std::string inputsText(const Case& source) {
    std::vector<int> viewers(source.storages.size());
    for (const InputRecipe& input : source.inputs)
        if (!input.scalar)
            ++viewers.at(input.storage);

    std::string text = source.seed ? fmt::format("torch.manual_seed({})\n", *source.seed) : "";
    for (size_t i = 0; i < viewers.size(); ++i)
        if (viewers[i] > 1)
            text += fmt::format("storage{} = {}\n", i, storageExpression(source.storages[i]));

    const std::vector<bool> tensors = declaredAsTensors(source.definition);
    text += "inputs = [\n";
    for (size_t i = 0; i < source.inputs.size(); ++i) {
        const InputRecipe& input = source.inputs[i];
        if (!input.scalar) {
            const std::string storage = viewers[input.storage] > 1 ? fmt::format("storage{}", input.storage)
                                                                   : storageExpression(source.storages[input.storage]);
            text += fmt::format("    {}.as_strided({}, {}{}),\n", storage, pythonTuple(input.sizes),
                                pythonTuple(input.strides), input.offset ? fmt::format(", {}", input.offset) : "");
        } else if (i < tensors.size() && tensors[i]) {
            text += fmt::format("    torch.tensor({}, dtype={}, device='cpu'),\n", pythonLiteral(*input.scalar),
                                torchName(input.type));
        } else {
            text += fmt::format("    {},\n", pythonLiteral(*input.scalar));
        }
    }
    return text + "]\n";
}

} // namespace

std::string definitionText(const Definition& definition) {
    std::string text = fmt::format("def {}(fd : FusionDefinition) -> None :\n", functionName(definition));
    StatementPrinter printer;
    for (const Statement& statement : definition.statements)
        text += printer.print(statement);
    return definition.statements.empty() ? text + "    pass\n" : text;
}

std::string reproScript(const Definition& definition, std::string_view module) {
    return fmt::format("import torch\nfrom {} import FusionDefinition, DataType\n\n{}\n"
                       "with FusionDefinition() as fd:\n    {}(fd)\n",
                       module, definitionText(definition), functionName(definition));
}

std::string reproScript(const Case& source, std::string_view module) {
    return reproScript(source.definition, module) + "\n" + inputsText(source) + "fd.execute(inputs)\n";
}

} // namespace fuselens
