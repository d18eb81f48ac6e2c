#include "engine/schedulers/lane_runs.h"

#include <algorithm>
#include <numeric>
#include <set>

namespace fuselens {
namespace {

/// The multiple of `variable` in `x`, leaving out what is inside quotients. An open multiple counts as a large one.
int64_t directMultipleOf(const IndexAlgebra& algebra, Index x, Index variable) {
    for (const Term& term : algebra[x].terms)
        if (algebra.atom(term.atom).self == variable)
            return term.coefficient.isOpen() ? INT64_MAX : term.coefficient.hint();
    return 0;
}

/// The quotients of the variable itself that may change within a vector, by ascending divisor.
std::vector<Atom> changingQuotients(IndexAlgebra& algebra, const std::vector<Index>& indices, Index variable,
                                    Index first, int width) {
    std::set<int> atoms;
    for (const Index index : indices)
        std::ranges::copy(algebra.atomsOf(index), std::inserter(atoms, atoms.end()));
    const Index element = algebra.add(first, algebra.variable("lane", width, onLane));
    std::vector<Atom> quotients;
    for (const int id : atoms) {
        const Atom& atom = algebra.atom(id);
        if (directMultipleOf(algebra, atom.numerator, variable) != 0 &&
            (algebra[algebra.substitute(atom.self, variable, element)].dependence & onLane))
            quotients.push_back(atom);
    }
    std::ranges::sort(quotients, {}, [](const Atom& atom) { return atom.divisor.hint(); });
    return quotients;
}

/// Whether `quotient` changes only where `finest` does, which is every `finest.divisor` steps of the variable.
bool changesWith(IndexAlgebra& algebra, const Atom& quotient, const Atom& finest, Index variable) {
    const Form& rest = algebra[algebra.add(quotient.numerator, variable, -1)];
    return rest.terms.empty() && exactQuotient(quotient.divisor, finest.divisor) &&
           exactQuotient(rest.constant - algebra[finest.numerator].constant, finest.divisor);
}

} // namespace

std::optional<LaneRuns> findLaneRuns(IndexAlgebra& algebra, const Value& value, Index variable, Index first,
                                     int width) {
    std::vector<Index> indices = value.guard;
    indices.push_back(value.index);
    const auto isLinear = [&](Index index) {
        return !(algebra[index].dependence & onPosition) && std::abs(directMultipleOf(algebra, index, variable)) <= 1;
    };
    if (!std::ranges::all_of(indices, isLinear) || directMultipleOf(algebra, value.index, variable) < 0)
        return std::nullopt;

    LaneRuns result{.granularity = width};
    const auto fallsOn = [&](Index boundary) {
        result.granularity = static_cast<int>(std::gcd<int64_t>(result.granularity, algebra.commonFactor(boundary)));
    };
    std::vector<int> sampledLanes = {0};
    if (const std::vector<Atom> quotients = changingQuotients(algebra, indices, variable, first, width);
        !quotients.empty()) {
        const Atom& finest = quotients.front();
        const auto follows = [&](const Atom& quotient) { return changesWith(algebra, quotient, finest, variable); };
        if (finest.divisor < width || !std::ranges::all_of(quotients, follows))
            return std::nullopt;
        const Index place = algebra.mod(algebra.substitute(finest.numerator, variable, first), finest.divisor);
        result.firstLength = algebra.add(algebra.constant(finest.divisor), place, -1);
        fallsOn(result.firstLength);
        sampledLanes.push_back(width - 1);
    }

    for (const int lane : sampledLanes) {
        const auto lineOf = [&](Index index) {
            const auto step = static_cast<int>(directMultipleOf(algebra, index, variable));
            const Index sample = algebra.substitute(index, variable, algebra.shift(first, lane));
            return LaneLine{algebra.shift(sample, -int64_t{step} * lane), step};
        };
        LaneRun& run = result.runs.emplace_back(LaneRun{.offset = lineOf(value.index)});
        fallsOn(run.offset.start);
        for (const Index condition : value.guard) {
            const LaneLine line = run.guard.emplace_back(lineOf(condition));
            if (line.step != 0) // A falling condition holds for `start + 1` lanes.
                fallsOn(algebra.shift(line.start, line.step < 0 ? 1 : 0));
        }
    }
    return result;
}

} // namespace fuselens
