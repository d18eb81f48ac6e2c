#include "engine/reference/index_masks.h"

#include "engine/ir/views.h"
#include "engine/reference/evaluation.h"
#include "engine/reference/input_data.h"

namespace fuselens {
namespace {

/// The two choices are computed on the host, if that takes at most this many elements. More would serve larger labels,
/// and delay every check of a fusion with such a mask.
constexpr double maxComputedElements = 1 << 25;

/// The operands of a `where`, with any negation of its condition taken out.
struct Choice {
    NodeId mask = noNode;
    NodeId ifSet = noNode;
    NodeId ifClear = noNode;
};

Choice choiceOf(const Graph& graph, const Node& where) {
    Choice choice{where.operands[0], where.operands[1], where.operands[2]};
    while (graph[choice.mask].is(Op::BitwiseNot))
        choice = {graph[choice.mask].operands[0], choice.ifClear, choice.ifSet};
    return choice;
}

/// Returns the slot of the random Bool input that the node is or views.
std::optional<int> randomMaskBeneath(const Graph& graph, NodeId id, const Case& source) {
    while (isView(graph[id]))
        id = graph[id].operands[0];
    if (graph[id].kind != Kind::Input || graph[id].type != DType::Bool)
        return std::nullopt;
    const int storage = source.inputs[graph[id].slot].storage;
    if (storage < 0 || storage >= std::ssize(source.storages))
        return std::nullopt;
    const StorageRecipe::Fill fill = source.storages[storage].fill;
    const bool isRandom = fill == StorageRecipe::Fill::Uniform || fill == StorageRecipe::Fill::Normal;
    return isRandom ? std::optional(graph[id].slot) : std::nullopt;
}

/// Returns the Case's inputs with those that `where` does not need left empty. It returns nothing if computing `where`
/// is too much work for the host, or if its values change from call to call.
std::optional<Case> inputsNeededBy(const Graph& graph, NodeId where, const Case& source) {
    Case needed{.storages = std::vector<StorageRecipe>(source.storages.size()),
                .inputs = std::vector(source.inputs.size(), InputRecipe{.scalar = 0.0})};
    std::vector<bool> isNeeded(where + 1);
    isNeeded[where] = true;
    double elements = 0;
    for (NodeId id = where; id >= 0; --id) {
        if (!isNeeded[id])
            continue;
        const Node& node = graph[id];
        if (node.kind == Kind::Matmul || node.kind == Kind::Scores || node.kind == Kind::Random)
            return std::nullopt;
        elements += static_cast<double>(elementCount(node.shape));
        for (const NodeId operand : node.operands)
            isNeeded[operand] = true;
        if (node.kind != Kind::Input && node.kind != Kind::ScalarInput)
            continue;
        const InputRecipe& input = needed.inputs[node.slot] = source.inputs[node.slot];
        if (input.storage >= 0 && input.storage < std::ssize(source.storages))
            needed.storages[input.storage] = source.storages[input.storage];
    }
    return elements <= maxComputedElements ? std::optional(std::move(needed)) : std::nullopt;
}

/// Lists a tensor's elements in row-major order. One of rank 0 is repeated to fill `shape`.
std::vector<int64_t> integersOf(const Tensor& x, const Shape& shape) {
    const Tensor dense = newTensor(hostMachine(), DType::Int, shape, true);
    copyInto(hostMachine(), dense, x);
    std::vector<int64_t> integers(dense.count());
    hostMachine().download(integers.data(), dense.planes.value, spanBytes(dense));
    return integers;
}

/// Returns the offset in memory of the view's element that has this row-major position.
int64_t offsetOfElement(const Tensor& view, int64_t position) {
    int64_t offset = 0;
    for (size_t axis = view.sizes.size(); axis-- > 0; position /= view.sizes[axis])
        offset += position % view.sizes[axis] * view.strides[axis];
    return offset;
}

} // namespace

std::optional<int> fitMaskToIndices(const Graph& graph, NodeId where, double low, double high, Case& source) {
    const Node& node = graph[where];
    const Choice choice = choiceOf(graph, node);
    const std::optional<int> slot = randomMaskBeneath(graph, choice.mask, source);
    if (!slot || !isInteger(node.type) || elementCount(node.shape) == 0)
        return std::nullopt;
    const std::optional<Case> needed = inputsNeededBy(graph, where, source);
    if (!needed)
        return std::nullopt;

    const InputData inputs(*needed);
    std::map<NodeId, Tensor> values;
    evaluateNodes({hostMachine(), graph, inputs.arguments()}, Arithmetic::Declared,
                  {choice.mask, choice.ifSet, choice.ifClear},
                  [&](NodeId id, const Tensor& value) { values[id] = value; });
    const Tensor& mask = values.at(choice.mask);
    if (mask.memory) // A reshape has copied it, so its elements cannot be found in the storage.
        return std::nullopt;

    const int storage = source.inputs[*slot].storage;
    std::string bytes(inputBytes({.storages = {source.storages[storage]}}), '\0');
    hostMachine().download(bytes.data(), inputs.storages()[storage], std::ssize(bytes));
    const auto first = static_cast<int64_t>(mask.planes.value - inputs.storages()[storage]);
    const std::vector<int64_t> ifSet = integersOf(values.at(choice.ifSet), node.shape);
    const std::vector<int64_t> ifClear = integersOf(values.at(choice.ifClear), node.shape);
    const auto isInRange = [&](int64_t value) {
        return static_cast<double>(value) >= low && static_cast<double>(value) <= high;
    };
    bool hasFlipped = false;
    for (int64_t position = 0; position < std::ssize(ifSet); ++position) {
        const bool maySet = isInRange(ifSet[position]);
        if (maySet == isInRange(ifClear[position]))
            continue;
        char& element = bytes[first + offsetOfElement(mask, position)];
        hasFlipped = hasFlipped || (element != 0) != maySet;
        element = static_cast<char>(maySet);
    }
    if (!hasFlipped)
        return std::nullopt;
    source.storages[storage] = {.fill = StorageRecipe::Fill::Literal,
                                .type = DType::Bool,
                                .count = std::ssize(bytes),
                                .bytes = std::move(bytes)};
    return slot;
}

} // namespace fuselens
