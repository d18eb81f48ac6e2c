#include "engine/export/size_changes.h"

#include "engine/ir/polynomial.h"
#include "engine/report/limits.h"

#include <algorithm>

namespace fuselens {
namespace {

using Relation = SizeEquations::Relation;
using KnownValues = std::vector<std::optional<int64_t>>;

/// The product or the sum of those of the unknowns that have a value.
WideInteger totalOf(bool isProduct, const SizeEquations::List& unknowns, const KnownValues& values) {
    WideInteger total = isProduct ? 1 : 0;
    for (const int unknown : unknowns)
        if (const std::optional<int64_t> value = values[unknown])
            total = isProduct ? saturatedProduct(total, *value) : total + *value;
    return total;
}

/// A relation may be untrue of the old sizes, as that of a slice with negative bounds or of a rounded division is.
bool holdsFor(const Relation& relation, const KnownValues& values) {
    const auto isKnown = [&](int unknown) { return values[unknown].has_value(); };
    return std::ranges::all_of(relation.left, isKnown) && std::ranges::all_of(relation.right, isKnown) &&
           totalOf(relation.isProduct, relation.left, values) == totalOf(relation.isProduct, relation.right, values);
}

} // namespace

SizeChanges::SizeChanges(SizeEquations equations)
    : m_equations(std::move(equations)), m_new(m_equations.unknowns.size()), m_relationsOf(m_new.size()) {
    KnownValues old;
    for (const SizeEquations::Unknown& unknown : m_equations.unknowns)
        old.push_back(unknown.value);
    for (int number = 0; number < std::ssize(m_equations.relations); ++number)
        if (const Relation& relation = m_equations.relations[number]; holdsFor(relation, old))
            for (const SizeEquations::List* side : {&relation.left, &relation.right})
                for (const int unknown : *side)
                    m_relationsOf[unknown].push_back(number);
    for (size_t unknown = 0; unknown < old.size(); ++unknown)
        if (old[unknown] == 0 || old[unknown] == 1)
            m_new[unknown] = old[unknown];
}

void SizeChanges::settleAxes(int tensor, const Shape& sizes) {
    if (const auto axes = m_equations.axes.find(tensor); axes != m_equations.axes.end())
        for (size_t axis = 0; axis < axes->second.size(); ++axis)
            settle(axes->second[axis], sizes.at(axis));
}

Shape SizeChanges::settleEntries(int result, const std::string& parameter, Shape guesses) {
    const auto found = m_equations.entries.find({result, parameter});
    if (found == m_equations.entries.end())
        return guesses;
    const SizeEquations::List& entries = found->second;
    // The entries that are guessed to stay go first, so that the others take up whatever the equations have changed.
    for (const bool changes : {false, true})
        for (size_t i = 0; i < entries.size(); ++i)
            if (changes || m_equations.unknowns[entries[i]].value == guesses.at(i))
                settle(entries[i], guesses.at(i));
    for (size_t i = 0; i < entries.size(); ++i)
        guesses[i] = m_new[entries[i]].value();
    return guesses;
}

void SizeChanges::settle(int unknown, int64_t value) {
    for (std::vector<std::pair<int, int64_t>> pending = {{unknown, value}}; !pending.empty();) {
        const auto [next, nextValue] = pending.back();
        pending.pop_back();
        if (m_new[next])
            continue;
        m_new[next] = nextValue;
        for (const int relation : m_relationsOf[next])
            if (const auto solution = solutionOf(m_equations.relations[relation]))
                pending.push_back(*solution);
    }
}

std::optional<std::pair<int, int64_t>> SizeChanges::solutionOf(const Relation& relation) const {
    const auto isOpen = [&](int unknown) { return !m_new[unknown]; };
    const auto onLeft = std::ranges::count_if(relation.left, isOpen);
    if (onLeft + std::ranges::count_if(relation.right, isOpen) != 1)
        return std::nullopt;
    const SizeEquations::List& own = onLeft == 1 ? relation.left : relation.right;
    const WideInteger rest = totalOf(relation.isProduct, own, m_new);
    const WideInteger whole = totalOf(relation.isProduct, onLeft == 1 ? relation.right : relation.left, m_new);
    if (relation.isProduct && (rest == 0 || whole % rest != 0))
        return std::nullopt;
    const WideInteger value = relation.isProduct ? whole / rest : whole - rest;
    const int unknown = *std::ranges::find_if(own, isOpen);
    // A negative bound counts from the end, and a negative width cuts, so no number may change its sign.
    if ((value < 0) != (m_equations.unknowns[unknown].value < 0) || value > maxElements || value < -maxElements)
        return std::nullopt;
    return std::pair(unknown, static_cast<int64_t>(value));
}

} // namespace fuselens
