#include "tests/script/script.h"

#include "engine/bind/signatures.h"
#include "engine/ir/rounding.h"

#include <algorithm>

namespace fuselens {

Given::Given(std::initializer_list<Given> entries) {
    auto& list = argument.value.emplace<std::vector<Argument>>();
    for (const Given& entry : entries)
        list.push_back(entry.argument);
}

Given::Given(const Shape& numbers) {
    auto& list = argument.value.emplace<std::vector<Argument>>();
    for (const int64_t number : numbers)
        list.push_back({Scalar{number}});
}

ValueRef Script::tensor(DType type, const Shape& sizes, const Shape& strides, int64_t offset) {
    const InputRecipe input{
        {}, type, int(source.storages.size()), sizes, strides.empty() ? denseStrides(sizes) : strides, offset};
    source.inputs.push_back(input);
    source.storages.push_back({.type = type,
                               .count = offset + storageSpan(sizes, input.strides),
                               .first = type == DType::Bool ? 0.0 : -3.0,
                               .second = type == DType::Bool ? 2.0 : 3.0});
    Shape declared = sizes;
    std::ranges::replace_if(declared, [](int64_t size) { return size != 1; }, -1);
    return op("define_tensor", {declared, {}, type});
}

ValueRef Script::filled(DType type, const Shape& sizes, const std::vector<double>& numbers, const Shape& strides,
                        int64_t offset) {
    const ValueRef value = tensor(type, sizes, strides, offset);
    StorageRecipe& storage = source.storages.back();
    if (numbers.size() == 1) {
        storage = {StorageRecipe::Fill::Range, type, storage.count, numbers[0], 0.0};
        return value;
    }
    storage.fill = StorageRecipe::Fill::Literal;
    storage.bytes.resize(storage.count * bytesOf(type));
    for (int64_t i = 0; i < storage.count; ++i) {
        const double number = numbers[i % numbers.size()];
        const double imaginary = numbers[(i + 3) % numbers.size()];
        storeElement(type, storage.bytes.data(), i, isComplex(type) ? Scalar(std::complex(number, imaginary)) : number);
    }
    return value;
}

ValueRef Script::scalar(DType type, Scalar value) {
    source.inputs.push_back({.scalar = value, .type = type});
    return op("define_scalar", {{}, type});
}

void Script::amend(const std::string& name, const Given& given) {
    source.definition.statements.back().arguments[name] = given.argument;
}

ValueRef Script::op(const std::string& name, const std::vector<Given>& arguments) {
    std::vector<Statement>& statements = source.definition.statements;
    Statement statement{.op = name, .line = int(statements.size()) + 1};
    const ValueRef first{m_values};
    if (const OpSignature* signature = signatureNamed(name)) {
        for (size_t i = 0; i < arguments.size(); ++i)
            statement.arguments[std::string(signature->parameters.at(i).name)] = arguments[i].argument;
        for (int i = 0; i < signature->results; ++i)
            statement.results.push_back(m_values++);
    }
    statements.push_back(std::move(statement));
    return first;
}

} // namespace fuselens
