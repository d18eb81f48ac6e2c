#include "engine/export/retype.h"

#include "engine/bind/call.h"
#include "engine/platform/error.h"

#include <algorithm>

namespace fuselens {

DType mainTypeOf(const Case& source) {
    std::map<DType, int64_t> bytes;
    for (const InputRecipe& input : source.inputs)
        if (!input.scalar && isFloating(input.type))
            bytes[input.type] += elementCount(input.sizes) * bytesOf(input.type);
    if (bytes.empty())
        throw Error(ErrorKind::BadInput, "the fusion has no floating input, so there is no dtype to vary");
    return std::ranges::max_element(bytes, {}, [](const auto& entry) { return entry.second; })->first;
}

Case retyped(const Case& source, DType to) {
    const DType from = mainTypeOf(source);
    Case result = source;
    result.pytorchCalls.clear(); // They name the old types.
    for (InputRecipe& input : result.inputs) {
        if (input.type != from || input.scalar || from == to)
            continue;
        input.type = to;
        StorageRecipe& storage = result.storages[input.storage];
        if (storage.casts.empty() && storage.fill != StorageRecipe::Fill::Literal)
            storage.type = to;
        else if (storage.casts.empty() || storage.casts.back() != to)
            storage.casts.push_back(to);
    }
    for (Statement& statement : result.definition.statements) {
        const auto given = statement.arguments.find("dtype");
        const bool isDefault = given == statement.arguments.end() || given->second == Argument{};
        const bool isOfMainType = isDefault ? from == DType::Float : given->second == Argument{from};
        if (statement.op == "define_tensor" ? isOfMainType
                                            : isOfMainType && from != DType::Float && statement.op != "define_scalar")
            statement.arguments["dtype"] = {to};
    }
    infer(result.definition, describeInputs(result));
    return result;
}

} // namespace fuselens
