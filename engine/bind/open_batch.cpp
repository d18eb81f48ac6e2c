#include "engine/bind/open_batch.h"

#include "engine/bind/signatures.h"
#include "engine/ir/batch.h"
#include "engine/platform/error.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <tuple>

namespace fuselens {
namespace {

/// A vector that is as long as the batch may be a weight all the same. Each such input doubles the guesses to try.
constexpr size_t maxDoubtfulInputs = 4;

bool leavesLeadingSizeOpen(const Statement& declaration) {
    const auto shape = declaration.arguments.find("shape");
    if (shape == declaration.arguments.end())
        return false;
    const auto* sizes = std::get_if<std::vector<Argument>>(&shape->second.value);
    return sizes && !sizes->empty() && sizes->front() == Argument{Scalar{int64_t{-1}}};
}

/// Shortening any other axis would leave gaps in a dense tensor.
bool leadsInMemory(const InputDescription& input) {
    return !input.sizes.empty() && input.strides.front() == std::ranges::max(input.strides);
}

/// Two bindings that agree stand for all others only if nothing compares, rounds or clamps a size.
bool usesSizesSmoothly(const Definition& definition) {
    static const std::set<std::string_view> smooth = {"add",   "div",  "mul", "reciprocal",
                                                      "rsqrt", "sqrt", "sub", "truediv"};
    std::set<int> scalars;
    std::set<int> fromSizes;
    for (const Statement& statement : definition.statements) {
        bool isScalar = statement.op != "define_tensor";
        bool usesSize = false;
        for (const auto& [name, argument] : statement.arguments) {
            const auto* value = std::get_if<ValueRef>(&argument.value);
            usesSize |= value && fromSizes.contains(value->id);
            isScalar &= name != "shape" && (!value || scalars.contains(value->id));
        }
        if (statement.op == "slice")
            return false;
        if (isScalar || statement.op == "size")
            scalars.insert(statement.results.begin(), statement.results.end());
        if ((isScalar && usesSize) || statement.op == "size")
            fromSizes.insert(statement.results.begin(), statement.results.end());
        if (isScalar && usesSize && !smooth.contains(statement.op) &&
            !(statement.op == "cast" && isFloating(std::get<DType>(statement.arguments.at("dtype").value))))
            return false;
    }
    return true;
}

bool hasOnlyPlainOps(const Graph& graph) {
    using enum Kind;
    static const std::set<Kind> plain = {Input,     ScalarInput, Constant, Random, Elementwise,
                                         Broadcast, Reshape,     Permute,  Reduce};
    for (NodeId id = 0; id < graph.size(); ++id)
        if (!plain.contains(graph[id].kind) || elementCount(graph[id].shape) == 0)
            return false;
    return true;
}

bool isPrime(int64_t number) {
    for (int64_t factor = 2; factor * factor <= number; ++factor)
        if (number % factor == 0)
            return false;
    return true;
}

int64_t primeFor(const Graph& graph, int64_t batch, int64_t minElements) {
    std::set<int64_t> numbers;
    int64_t elements = 1;
    for (NodeId id = 0; id < graph.size(); ++id) {
        numbers.insert(graph[id].shape.begin(), graph[id].shape.end());
        elements = std::max(elements, elementCount(graph[id].shape));
    }
    for (const GraphInput& input : graph.inputs)
        numbers.insert(input.strides.begin(), input.strides.end());
    int64_t prime = std::max(batch, ceilDiv(minElements * batch, elements));
    while (!isPrime(prime) || std::ranges::any_of(numbers, [&](int64_t number) { return growsWith(prime, number); }))
        ++prime;
    return prime;
}

bool isSame(const Graph& a, const Graph& b) {
    const auto fields = [](const Node& x) {
        return std::tie(x.kind, x.type, x.shape, x.operands, x.op, x.reduction, x.axes, x.axis, x.slot);
    };
    // Unlike ==, this lets a NaN equal itself.
    const auto agree = [](const Scalar& x, const Scalar& y) {
        const auto isNan = [](const Scalar& z) {
            return std::holds_alternative<double>(z) && std::isnan(get<double>(z));
        };
        return x == y || (isNan(x) && isNan(y));
    };
    for (NodeId id = 0; id < std::min(a.size(), b.size()); ++id)
        if (fields(a[id]) != fields(b[id]) || !agree(a[id].constant, b[id].constant))
            return false;
    return a.size() == b.size();
}

std::optional<Graph> bindAt(const Definition& definition, std::span<const InputDescription> inputs,
                            const std::vector<int>& slots, int64_t batch) {
    std::vector<InputDescription> resized(inputs.begin(), inputs.end());
    for (const int slot : slots)
        resized[slot].sizes[0] = batch;
    try {
        return fuselens::bind(definition, resized);
    } catch (const Error& error) {
        if (error.kind() == ErrorKind::BadInput)
            return std::nullopt;
        throw;
    }
}

} // namespace

std::vector<int> batchCandidates(const Definition& definition, std::span<const InputDescription> inputs) {
    std::vector<int> slots;
    int slot = -1;
    for (const Statement& statement : definition.statements) {
        if (!declaresInput(statement) || ++slot >= std::ssize(inputs))
            continue;
        const InputDescription& input = inputs[slot];
        if (leavesLeadingSizeOpen(statement) && leadsInMemory(input) && input.sizes[0] >= smallestOpenBatch &&
            (slots.empty() || input.sizes[0] == inputs[slots[0]].sizes[0]))
            slots.push_back(slot);
    }
    return slots;
}

std::optional<OpenGraph> bindWithOpenBatch(const Definition& definition, std::span<const InputDescription> inputs,
                                           const Graph& bound, int64_t minElements) {
    const std::vector<int> candidates = batchCandidates(definition, inputs);
    if (candidates.empty() || !hasOnlyPlainOps(bound) || !usesSizesSmoothly(definition))
        return std::nullopt;
    const int64_t batch = inputs[candidates[0]].sizes[0];
    const int64_t prime = primeFor(bound, batch, minElements);

    std::vector<int> doubtful;
    for (const int slot : candidates)
        if (inputs[slot].sizes.size() == 1 && doubtful.size() < maxDoubtfulInputs)
            doubtful.push_back(slot);
    for (unsigned leftOut = 0; leftOut < 1U << doubtful.size(); ++leftOut) {
        std::vector<int> slots = candidates;
        for (size_t i = 0; i < doubtful.size(); ++i)
            if (leftOut >> i & 1)
                std::erase(slots, doubtful[i]);
        std::optional<Graph> graph = slots.empty() ? std::nullopt : bindAt(definition, inputs, slots, prime);
        if (graph && isSame(withBatch(*graph, prime, batch), bound))
            return OpenGraph{std::move(*graph), prime, std::move(slots)};
    }
    return std::nullopt;
}

} // namespace fuselens
