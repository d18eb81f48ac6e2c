#include "engine/export/shrink.h"

#include "engine/bind/inference.h"
#include "engine/bind/signatures.h"
#include "engine/export/case_parts.h"
#include "engine/export/repro_script.h"
#include "engine/export/resize.h"
#include "engine/platform/error.h"

#include <algorithm>
#include <set>
#include <unordered_set>

namespace fuselens {
namespace {

using Positions = std::set<size_t>; ///< Of statements.

bool isOutput(const Statement& statement) {
    return statement.op == "add_output";
}

bool isOp(const Statement& statement) {
    return !isOutput(statement) && !statement.op.starts_with("define_");
}

void renumber(Statement& statement, const std::map<int, int>& numbers) {
    for (auto& [name, argument] : statement.arguments)
        forEachReference(argument, [&](ValueRef& operand) {
            operand.id = numbers.contains(operand.id) ? numbers.at(operand.id) : operand.id;
        });
}

/// Without the statements, inputs and storages that no output needs, and with its values numbered from 0.
Case tidied(const Case& source) {
    const std::vector<Statement>& statements = source.definition.statements;
    std::set<int> needed;
    std::vector<bool> isKept(statements.size());
    for (size_t i = statements.size(); i-- > 0;) {
        isKept[i] = isOutput(statements[i]) ||
                    std::ranges::any_of(statements[i].results, [&](int id) { return needed.contains(id); });
        for (const int operand : isKept[i] ? operandsOf(statements[i]) : std::vector<int>())
            needed.insert(operand);
    }

    Case result{.definition = {.name = source.definition.name}, .line = source.line, .seed = source.seed};
    std::map<int, int> numbers;
    std::map<int, int> storages;
    size_t slot = 0;
    for (size_t i = 0; i < statements.size(); ++i) {
        slot += declaresInput(statements[i]) ? 1 : 0;
        if (!isKept[i])
            continue;
        Statement& statement = result.definition.statements.emplace_back(statements[i]);
        renumber(statement, numbers);
        for (int& id : statement.results)
            id = numbers.emplace(id, numbers.size()).first->second;
        if (!declaresInput(statement))
            continue;
        InputRecipe& input = result.inputs.emplace_back(source.inputs[slot - 1]);
        if (input.scalar)
            continue;
        const auto [storage, isNew] = storages.try_emplace(input.storage, storages.size());
        if (isNew)
            result.storages.push_back(source.storages[input.storage]);
        input.storage = storage->second;
    }
    return result;
}

Case withoutOutputs(Case source, const Positions& removed) {
    for (auto position = removed.rbegin(); position != removed.rend(); ++position)
        source.definition.statements.erase(source.definition.statements.begin() + static_cast<ptrdiff_t>(*position));
    return source;
}

/// Returns each result that nothing uses, so that its op stays, and no input that an op no longer stands behind.
void mendOutputs(std::vector<Statement>& statements, const Inference& values, const std::set<int>& replaced) {
    std::set<int> used;
    std::erase_if(statements, [&](const Statement& statement) {
        return isOutput(statement) && replaced.contains(std::get<ValueRef>(statement.arguments.at("output").value).id);
    });
    for (const Statement& statement : statements)
        for (const int operand : statement.op == "size" ? std::vector<int>() : operandsOf(statement))
            used.insert(operand);
    for (size_t i = 0, count = statements.size(); i < count; ++i) {
        const std::vector<int> results = statements[i].results;
        if (isOp(statements[i]) && values[results[0]].isTensor &&
            std::ranges::none_of(results, [&](int id) { return used.contains(id); }))
            statements.push_back({"add_output", {{"output", {ValueRef{results[0]}}}}, {}, statements[i].line});
    }
}

/// A removed op's result becomes a constant, a new input or, with `bypass`, one of its operands that looks the same.
Case withoutOps(const Case& source, const Positions& removed, bool bypass) {
    const std::vector<InputDescription> inputs = describeInputs(source);
    const Inference values = infer(source.definition, inputs);
    Case result{.definition = {.name = source.definition.name},
                .storages = source.storages,
                .line = source.line,
                .seed = source.seed};
    std::vector<Statement>& statements = result.definition.statements;
    std::map<int, int> standIns;
    std::set<int> replaced;
    for (size_t i = 0; i < source.definition.statements.size(); ++i) {
        Statement statement = source.definition.statements[i];
        renumber(statement, standIns);
        if (declaresInput(statement))
            result.inputs.push_back(source.inputs[values[statement.results[0]].slot]);
        if (!removed.contains(i)) {
            statements.push_back(std::move(statement));
            continue;
        }
        const std::vector<int> operands = operandsOf(statement);
        for (const int id : statement.results) {
            const ValueInfo& value = values[id];
            const auto twin = std::ranges::find_if(operands, [&](int operand) {
                return values[operand].isTensor && values[operand].type == value.type &&
                       values[operand].sizes() == value.sizes();
            });
            if (!value.isTensor) {
                const Scalar number = value.scalar.value_or(Scalar{true});
                statements.push_back(
                    {"define_scalar", {{"value", {number}}, {"dtype", {value.type}}}, {id}, statement.line});
            } else if (bypass && twin != operands.end()) {
                standIns[id] = *twin;
                if (values[*twin].slot >= 0)
                    replaced.insert(*twin);
            } else {
                const InputRecipe& input =
                    result.inputs.emplace_back(InputRecipe{.type = value.type,
                                                           .storage = static_cast<int>(result.storages.size()),
                                                           .sizes = value.sizes(),
                                                           .strides = denseStrides(value.sizes())});
                result.storages.push_back(randomStorage(value.type, elementCount(input.sizes)));
                statements.push_back({"define_tensor", declarationOf(input), {id}, statement.line});
                replaced.insert(id);
            }
        }
    }
    mendOutputs(statements, values, replaced);
    return result;
}

class Shrinker {
public:
    Shrinker(Case source, const std::function<bool(const Case&)>& holds) : m_best(std::move(source)), m_holds(holds) {}

    Case run() {
        attempt([&] { return m_best; });
        for (CaseSize before; before != sizeOf(m_best);) {
            before = sizeOf(m_best);
            removeInChunks(isOutput, [&](const Positions& chunk) {
                return attempt([&] { return withoutOutputs(m_best, chunk); });
            });
            removeInChunks(isOp, [&](const Positions& chunk) {
                return attempt([&] { return withoutOps(m_best, chunk, true); }) ||
                       attempt([&] { return withoutOps(m_best, chunk, false); });
            });
            shrinkSizes();
        }
        return std::move(m_best);
    }

private:
    /// True if what `make` gives has become the best.
    bool attempt(const std::function<Case()>& make) {
        Case candidate;
        try {
            candidate = tidied(make());
            infer(candidate.definition, describeInputs(candidate));
            const CaseSize size = sizeOf(candidate);
            if (size.outputs == 0 || size >= sizeOf(m_best) ||
                !m_tried.insert(std::hash<std::string>()(reproScript(candidate))).second)
                return false;
        } catch (const Error& error) {
            if (error.kind() != ErrorKind::BadInput)
                throw;
            return false;
        }
        if (!m_holds(candidate))
            return false;
        m_best = std::move(candidate);
        return true;
    }

    std::vector<size_t> positionsOf(bool (*isWanted)(const Statement&)) const {
        std::vector<size_t> positions;
        for (size_t i = 0; i < m_best.definition.statements.size(); ++i)
            if (isWanted(m_best.definition.statements[i]))
                positions.push_back(i);
        return positions;
    }

    /// Halves, then quarters, and so on down to single statements, each time from the last to the first.
    void removeInChunks(bool (*isWanted)(const Statement&), const std::function<bool(const Positions&)>& remove) {
        std::vector<size_t> positions = positionsOf(isWanted);
        for (size_t length = positions.size(); length > 1;) {
            length = (length + 1) / 2;
            for (size_t end = positions.size(); end > 0;) {
                const size_t start = end - std::min(length, end);
                if (remove({positions.data() + start, positions.data() + end}))
                    positions = positionsOf(isWanted);
                end = std::min(start, positions.size());
            }
        }
        if (positions.size() == 1)
            remove({positions[0]});
    }

    void shrinkSizes() {
        std::set<int64_t, std::greater<>> sizes;
        for (const InputRecipe& input : m_best.inputs)
            sizes.insert(input.sizes.begin(), input.sizes.end());
        for (const int64_t size : sizes)
            shrinkSize(size);
    }

    /// Upwards through the powers of two and their odd neighbours, since a fault may need either kind, and then by
    /// bisection below the first that holds. A size of 1 would be a broadcast, and so another fusion.
    void shrinkSize(int64_t size) {
        const Case start = m_best;
        const auto holdsAt = [&](int64_t smaller) { return attempt([&] { return resized(start, size, smaller); }); };
        int64_t low = 1;
        int64_t high = 2;
        for (; high < size && !holdsAt(high); high = high % 2 == 0 ? high + 1 : 2 * (high - 1))
            low = high;
        for (high = std::min(high, size); high - low > 1;) {
            const int64_t middle = (low + high) / 2;
            (holdsAt(middle) ? high : low) = middle;
        }
    }

    Case m_best;
    const std::function<bool(const Case&)>& m_holds;
    std::unordered_set<size_t> m_tried;
};

} // namespace

CaseSize sizeOf(const Case& source) {
    const std::vector<Statement>& statements = source.definition.statements;
    CaseSize size{static_cast<int>(std::ranges::count_if(statements, isOp)),
                  static_cast<int>(std::ranges::count_if(statements, isOutput)),
                  static_cast<int>(source.inputs.size())};
    for (const StorageRecipe& storage : source.storages)
        size.elements += storage.count;
    return size;
}

Case shrink(const Case& source, const std::function<bool(const Case&)>& holds) {
    return Shrinker(source, holds).run();
}

} // namespace fuselens
