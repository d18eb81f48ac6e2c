// Follows some changed sizes of a Definition through its equations, to the other sizes that those decide.
#pragma once

#include "engine/bind/size_equations.h"

namespace fuselens {

class SizeChanges {
public:
    SizeChanges() = default;
    /// The equations have the old sizes as their values. Those of 0 and 1 stay as they are.
    explicit SizeChanges(SizeEquations equations);

    /// Notes the new sizes of a tensor's axes, where they are not decided already.
    void settleAxes(int tensor, const Shape& sizes);
    /// Returns the new entries of a parameter of the statement whose first result is `result`. Each is what the
    /// equations require, or else the one of `guesses`.
    Shape settleEntries(int result, const std::string& parameter, Shape guesses);

private:
    /// Gives an unknown its new value unless it has one, and then solves each relation that has one unknown left.
    void settle(int unknown, int64_t value);
    std::optional<std::pair<int, int64_t>> solutionOf(const SizeEquations::Relation& relation) const;

    SizeEquations m_equations;
    std::vector<std::optional<int64_t>> m_new;
    std::vector<std::vector<int>> m_relationsOf; ///< It is indexed by unknown.
};

} // namespace fuselens
