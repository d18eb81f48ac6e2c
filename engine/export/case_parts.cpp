#include "engine/export/case_parts.h"

#include "engine/ir/axes.h"

namespace fuselens {

Argument argumentOf(const Shape& numbers) {
    std::vector<Argument> list;
    list.reserve(numbers.size());
    for (const int64_t number : numbers)
        list.push_back({Scalar{number}});
    return {std::move(list)};
}

Argument argumentOf(const Axes& numbers) {
    return argumentOf(Shape(numbers.begin(), numbers.end()));
}

Argument strideOrderOf(const Shape& strides) {
    Axes places(strides.size());
    int place = static_cast<int>(strides.size());
    for (const int axis : memoryOrderOf(strides))
        places[axis] = --place;
    return argumentOf(places);
}

std::map<std::string, Argument> declarationOf(const InputRecipe& input) {
    const Axes order = memoryOrderOf(input.strides);
    std::vector<Argument> contiguity(order.size());
    int64_t denseStride = 1;
    for (size_t place = order.size(); place-- > 0;) {
        const int64_t size = input.sizes[order[place]];
        const int64_t stride = input.strides[order[place]];
        if (size == 1 || (stride == 0 && size > 0))
            continue;
        contiguity[place] = {Scalar{stride == denseStride}};
        denseStride = size * stride;
    }
    return {{"shape", argumentOf(input.sizes)},
            {"contiguity", {std::move(contiguity)}},
            {"dtype", {input.type}},
            {"stride_order", order.empty() ? Argument{} : strideOrderOf(input.strides)}};
}

StorageRecipe randomStorage(DType type, int64_t count) {
    if (isFloating(type) || isComplex(type))
        return {.type = type, .count = count, .first = type == DType::Float8E8M0 ? 0.25 : -1.0, .second = 1.0};
    return {.type = type, .count = count, .first = int64_t{0}, .second = int64_t{2}};
}

void forEachReference(Argument& argument, const std::function<void(ValueRef&)>& visit) {
    if (auto* reference = std::get_if<ValueRef>(&argument.value))
        visit(*reference);
    else if (auto* entries = std::get_if<std::vector<Argument>>(&argument.value))
        for (Argument& entry : *entries)
            forEachReference(entry, visit);
}

std::vector<int> operandsOf(Statement statement) {
    std::vector<int> operands;
    for (auto& [name, argument] : statement.arguments)
        forEachReference(argument, [&](ValueRef& reference) { operands.push_back(reference.id); });
    return operands;
}

} // namespace fuselens
