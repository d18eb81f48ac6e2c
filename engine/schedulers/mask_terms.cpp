#include "engine/schedulers/mask_terms.h"

#include "engine/ir/attention.h"
#include "engine/ir/rounding.h"

#include <algorithm>
#include <limits>
#include <numeric>

namespace fuselens {
namespace {

struct ValueSources {
    bool hasScores = false;
    bool hasMemory = false;
    bool hasDraws = false;
    int64_t sharingGroups = 0; ///< This many successive matrices have equal values.
};

/// The largest product of the last batch axes over which the index does not change.
int64_t groupsSharing(const Context& context, const AttentionWork& work, Index index) {
    IndexAlgebra& algebra = context.algebra;
    const IterationSpace& space = work.program.space;
    for (int64_t groups = space.groups; const int64_t size : batchShapeOf(context.graph[work.scores[0].node].shape)) {
        if (groups == 1)
            break;
        const Index regrouped = algebra.add(algebra.variable("sharer", groups, onLane),
                                            algebra.variable("mask", space.groups / groups, 0), groups);
        if (!(algebra[algebra.substitute(index, space.group, regrouped)].dependence & onLane))
            return groups;
        groups /= size;
    }
    return 1;
}

std::vector<ValueSources> sourcesOfValues(const Context& context, const AttentionWork& work) {
    std::vector<ValueSources> all;
    for (const Value& value : work.program.values) {
        ValueSources sources{.hasScores = context.graph[value.node].kind == Kind::Scores,
                             .hasMemory = value.kind == Value::Kind::Load,
                             .hasDraws = value.kind == Value::Kind::Random,
                             .sharingGroups = groupsSharing(context, work, value.index)};
        for (const ValueId operand : value.operands) {
            sources.hasScores |= all[operand].hasScores;
            sources.hasMemory |= all[operand].hasMemory;
            sources.hasDraws |= all[operand].hasDraws;
            sources.sharingGroups = std::gcd(sources.sharingGroups, all[operand].sharingGroups);
        }
        all.push_back(sources);
    }
    return all;
}

/// Follows the softmax's operand back toward the scores, through the steps that leave −∞ as it is or choose a value.
std::vector<MaskTerm> termsBeforeSoftmax(const Context& context, const AttentionWork& work,
                                         const std::vector<ValueSources>& sources) {
    const Program& program = work.program;
    const auto constantOf = [&](ValueId id) {
        return program[id].kind == Value::Kind::Constant ? realOf(context.graph[program[id].node].constant) : 0.0;
    };
    const auto hasScores = [&](ValueId id) { return sources[id].hasScores; };
    std::vector<MaskTerm> terms;
    bool canHide = true; // A choice of any other value than −∞ may bring back a score that an earlier term has hidden.
    for (ValueId id = work.results[0].weights; program[id].kind == Value::Kind::Compute;) {
        const Value& value = program[id];
        const std::vector<ValueId>& operands = value.operands;
        if (std::ranges::count_if(operands, hasScores) != 1)
            break;
        const auto side = std::ranges::find_if(operands, hasScores) - operands.begin();
        id = operands[side];
        if (value.op == Op::Where && side > 0) {
            canHide = canHide && constantOf(operands[3 - side]) == -std::numeric_limits<double>::infinity();
            terms.push_back({operands[0], side == 1, canHide});
        } else if (value.op == Op::Add) {
            terms.push_back({operands[1 - side], false, canHide});
        } else if ((value.op == Op::MulAdd && side < 2) || (value.op == Op::AddMul && side > 0)) {
            terms.push_back({operands[value.op == Op::MulAdd ? 2 : 0], false, canHide});
            if (!(constantOf(operands[(value.op == Op::MulAdd ? 1 : 3) - side]) > 0))
                break;
        } else if (value.op == Op::Cast ? !isFloating(value.type) || bytesOf(value.type) == 1
                                        : value.op != Op::Mul || !(constantOf(operands[1 - side]) > 0)) {
            break;
        }
    }
    return terms;
}

} // namespace

std::optional<StoredMask> findStoredMask(const Context& context, const AttentionWork& work) {
    if (!work.hasSoftmax())
        return std::nullopt;
    const std::vector<ValueSources> sources = sourcesOfValues(context, work);
    StoredMask mask{termsBeforeSoftmax(context, work, sources), work.program.space.groups};
    const auto isCondition = [&](const MaskTerm& term) { return work.program[term.value].type == DType::Bool; };
    const auto isStored = [&](const MaskTerm& term) { return sources[term.value].hasMemory; };
    // An addend that differs from head to head is a bias, which is too large to be read twice.
    std::erase_if(mask.terms, [&](const MaskTerm& term) {
        return sources[term.value].hasDraws || (!isCondition(term) && sources[term.value].sharingGroups == 1);
    });
    if (std::ranges::none_of(mask.terms, [&](const MaskTerm& term) { return term.canHide && isStored(term); }))
        return std::nullopt;
    // Beside a stored condition, an addend is more likely a bias than a second mask, and is then 0 in no tile.
    const bool hasStoredCondition =
        std::ranges::any_of(mask.terms, [&](const MaskTerm& term) { return isCondition(term) && isStored(term); });
    for (MaskTerm& term : mask.terms) {
        term.boundsInterior = isCondition(term) || (isStored(term) && !hasStoredCondition);
        mask.groupsPerMask = std::gcd(mask.groupsPerMask, sources[term.value].sharingGroups);
    }
    return mask;
}

} // namespace fuselens
