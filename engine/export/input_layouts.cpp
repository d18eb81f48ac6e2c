#include "engine/export/input_layouts.h"

#include "engine/bind/signatures.h"
#include "engine/export/case_parts.h"
#include "engine/platform/error.h"

#include <algorithm>
#include <utility>

namespace fuselens {
namespace {

/// Makes a storage that holds the input's elements at the new strides. Only given values need to move.
StorageRecipe storageAtStrides(StorageRecipe storage, const InputRecipe& input, const Shape& strides) {
    Shape distinct = input.sizes;
    for (size_t axis = 0; axis < distinct.size(); ++axis)
        distinct[axis] = strides[axis] == 0 ? std::min<int64_t>(distinct[axis], 1) : distinct[axis];
    const int64_t oldCount = std::exchange(storage.count, elementCount(distinct));
    if (storage.fill == StorageRecipe::Fill::Range && storage.count > oldCount)
        throw Error(ErrorKind::BadInput, "cannot change the layout of an input whose elements overlap in a range");
    if (storage.fill != StorageRecipe::Fill::Literal)
        return storage;
    const int64_t width = bytesOf(storage.type);
    std::string bytes(storage.count * width, '\0');
    for (int64_t element = 0; element < storage.count; ++element) {
        int64_t from = input.offset;
        int64_t to = 0;
        for (int64_t axis = std::ssize(distinct) - 1, rest = element; axis >= 0; rest /= distinct[axis--]) {
            from += rest % distinct[axis] * input.strides[axis];
            to += rest % distinct[axis] * strides[axis];
        }
        bytes.replace(to * width, width, storage.bytes, from * width, width);
    }
    storage.bytes = std::move(bytes);
    return storage;
}

} // namespace

std::optional<int> inputSlotOf(const Definition& definition, int value) {
    int slot = 0;
    for (const Statement& statement : definition.statements) {
        if (!declaresInput(statement))
            continue;
        if (std::ranges::count(statement.results, value) > 0)
            return slot;
        ++slot;
    }
    return std::nullopt;
}

bool isOrderOf(const Axes& order, size_t rank) {
    return std::ranges::is_permutation(order, identityAxes(rank));
}

Shape stridesInOrder(Shape sizes, const Shape& strides, const Axes& order) {
    const Shape whole = sizes;
    const auto isExpanded = [&](size_t axis) { return whole[axis] > 1 && strides[axis] == 0; };
    for (size_t axis = 0; axis < sizes.size(); ++axis)
        sizes[axis] = isExpanded(axis) ? 1 : sizes[axis];
    Shape result = denseStrides(sizes, order);
    for (size_t axis = 0; axis < sizes.size(); ++axis)
        result[axis] = isExpanded(axis) ? 0 : result[axis];
    return result;
}

Case withChosenInputLayouts(Case source) {
    for (const LayoutChoice& layout : source.whatIf.layouts) {
        const std::optional<int> slot = inputSlotOf(source.definition, layout.value);
        if (layout.isCopy || !slot || *slot >= std::ssize(source.inputs))
            continue;
        InputRecipe& input = source.inputs[*slot];
        if (input.scalar || !isOrderOf(layout.order, input.sizes.size()))
            continue;
        const Shape strides = stridesInOrder(input.sizes, input.strides, layout.order);
        StorageRecipe storage = storageAtStrides(source.storages.at(input.storage), input, strides);
        if (std::ranges::count(source.inputs, input.storage, &InputRecipe::storage) > 1) {
            input.storage = static_cast<int>(source.storages.size());
            source.storages.emplace_back();
        }
        source.storages[input.storage] = std::move(storage);
        input.strides = strides;
        input.offset = 0;
        for (Statement& statement : source.definition.statements)
            if (statement.op == "define_tensor" && statement.results == std::vector{layout.value})
                statement.arguments = declarationOf(input);
    }
    return source;
}

} // namespace fuselens
