#include "engine/schedulers/masked_tiles.h"

#include "engine/ir/rounding.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace fuselens {
namespace {

constexpr double unbounded = std::numeric_limits<double>::infinity();

/// The values that something takes in a tile. A Bool lies between 0 and 1. NaN is left out of account: like every fused
/// attention, a kernel takes −∞ + x to be −∞, and 0 · x to be 0.
struct Interval {
    double low = -unbounded;
    double high = unbounded;

    bool isOnly(double value) const { return low == value && high == value; }
    bool isBounded() const { return std::isfinite(low) && std::isfinite(high); }
};

Interval truthInterval(bool isSure, bool isImpossible) {
    return {isSure ? 1.0 : 0.0, isImpossible ? 0.0 : 1.0};
}

Interval negated(Interval x) {
    return {-x.high, -x.low};
}

Interval sumInterval(Interval a, Interval b) {
    if (a.isOnly(-unbounded) || b.isOnly(-unbounded))
        return {-unbounded, -unbounded};
    return a.isBounded() && b.isBounded() ? Interval{a.low + b.low, a.high + b.high} : Interval{};
}

Interval productInterval(Interval a, Interval b) {
    if (a.isOnly(0) || b.isOnly(0))
        return {0, 0};
    if ((a.isOnly(-unbounded) && b.low > 0) || (b.isOnly(-unbounded) && a.low > 0))
        return {-unbounded, -unbounded};
    if (!a.isBounded() || !b.isBounded())
        return {};
    const auto [low, high] = std::minmax({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
    return {low, high};
}

/// An unbounded operand may be NaN, for which a comparison has no sure result.
Interval comparisonInterval(Op op, Interval a, Interval b) {
    if (!a.isBounded() || !b.isBounded())
        return {0, 1};
    const bool areEqual = a.low == a.high && b.isOnly(a.low);
    const bool areApart = a.high < b.low || b.high < a.low;
    switch (op) {
    case Op::Eq: return truthInterval(areEqual, areApart);
    case Op::Ne: return truthInterval(areApart, areEqual);
    case Op::Lt: return truthInterval(a.high < b.low, a.low >= b.high);
    case Op::Le: return truthInterval(a.high <= b.low, a.low > b.high);
    case Op::Gt: return truthInterval(a.low > b.high, a.high <= b.low);
    case Op::Ge: return truthInterval(a.low >= b.high, a.high < b.low);
    default: return {0, 1};
    }
}

Interval logicInterval(Op op, Interval a, Interval b) {
    switch (op) {
    case Op::BitwiseAnd: return {std::min(a.low, b.low), std::min(a.high, b.high)};
    case Op::BitwiseOr: return {std::max(a.low, b.low), std::max(a.high, b.high)};
    case Op::BitwiseXor: return comparisonInterval(Op::Ne, a, b);
    default: return comparisonInterval(op, a, b);
    }
}

/// Before it is rounded to its type.
Interval arithmeticInterval(Op op, DType type, std::span<const Interval> x) {
    switch (op) {
    case Op::Cast: return x[0];
    case Op::Neg: return negated(x[0]);
    case Op::Abs: return {std::max({x[0].low, -x[0].high, 0.0}), std::max(-x[0].low, x[0].high)};
    case Op::Floor: return {std::floor(x[0].low), std::floor(x[0].high)};
    case Op::Exp: return x[0].isOnly(-unbounded) ? Interval{0, 0} : Interval{};
    case Op::Add: return sumInterval(x[0], x[1]);
    case Op::Sub: return sumInterval(x[0], negated(x[1]));
    case Op::Mul: return productInterval(x[0], x[1]);
    case Op::MulAdd: return sumInterval(productInterval(x[0], x[1]), x[2]);
    case Op::MulSub: return sumInterval(productInterval(x[0], x[1]), negated(x[2]));
    case Op::AddMul: return sumInterval(x[0], productInterval(x[1], x[2]));
    case Op::SubMul: return sumInterval(x[0], negated(productInterval(x[1], x[2])));
    default: break;
    }
    if (!std::ranges::all_of(x, &Interval::isBounded))
        return {};
    if (op == Op::Minimum)
        return {std::min(x[0].low, x[1].low), std::min(x[0].high, x[1].high)};
    if (op == Op::Maximum)
        return {std::max(x[0].low, x[1].low), std::max(x[0].high, x[1].high)};
    // Rounding a division down, as Python does, takes a quotient and a remainder.
    const bool dividesByConstant = (op == Op::Div || op == Op::Fmod || op == Op::Remainder) && isInteger(type) &&
                                   x[0].low >= 0 && x[1].low > 0 && x[1].isOnly(x[1].low);
    if (!dividesByConstant)
        return {};
    const double divisor = x[1].low;
    const Interval quotient = {std::floor(x[0].low / divisor), std::floor(x[0].high / divisor)};
    if (op == Op::Div)
        return quotient;
    return quotient.isOnly(quotient.low) ? Interval{std::fmod(x[0].low, divisor), std::fmod(x[0].high, divisor)}
                                         : Interval{0, divisor - 1};
}

/// Rounding keeps the order of floats. Integers are followed only while they cannot wrap, and a double holds them.
Interval roundedInterval(Interval x, DType type) {
    if (isFloating(type))
        return bytesOf(type) == 1 ? Interval{} : Interval{realOf(convert(x.low, type)), realOf(convert(x.high, type))};
    const bool fits = std::max(-x.low, x.high) <= std::numeric_limits<int32_t>::max();
    return fits && bytesOf(type) >= 4 ? Interval{std::trunc(x.low), std::trunc(x.high)} : Interval{};
}

class TileEvaluator {
public:
    TileEvaluator(const Context& context, const AttentionWork& work, int64_t tileRows, int64_t tileColumns)
        : m_context(context), m_work(work), m_program(work.program), m_tileRows(tileRows), m_tileColumns(tileColumns),
          m_intervals(m_program.values.size()) {}

    /// Evaluates every value over a tile of rows, and the tiles of columns from `first` up to `end`.
    void evaluate(int64_t rowTile, int64_t first, int64_t end) {
        const IterationSpace& space = m_program.space;
        m_rows = {rowTile * m_tileRows, std::min((rowTile + 1) * m_tileRows, space.rows) - 1};
        m_columns = {first * m_tileColumns, std::min(end * m_tileColumns, space.columns) - 1};
        for (size_t id = 0; id < m_intervals.size(); ++id)
            m_intervals[id] = intervalOf(m_program.values[id]);
    }

    const Interval& operator[](ValueId id) const { return m_intervals[id]; }

    /// The first or last of those tiles of columns that may have a weight other than 0.
    std::optional<int64_t> outermostNeeded(int64_t rowTile, int64_t first, int64_t end, bool isLast) {
        evaluate(rowTile, first, end);
        const auto isMasked = [&](const AttentionWork::Result& result) {
            return m_intervals[result.weights].isOnly(m_work.hasSoftmax() ? -unbounded : 0);
        };
        if (std::ranges::all_of(m_work.results, isMasked))
            return std::nullopt;
        if (end - first == 1)
            return first;
        const int64_t middle = (first + end) / 2;
        if (const auto found = outermostNeeded(rowTile, isLast ? middle : first, isLast ? end : middle, isLast))
            return found;
        return outermostNeeded(rowTile, isLast ? first : middle, isLast ? middle : end, isLast);
    }

private:
    Range rangeInTile(Index index) const {
        const Form& form = m_context.algebra[index];
        Range range{form.constant, form.constant};
        for (const Term& term : form.terms) {
            const Atom& atom = m_context.algebra.atom(term.atom);
            Range own = atom.self == m_program.space.row      ? m_rows
                        : atom.self == m_program.space.column ? m_columns
                                                              : Range{0, atom.largest};
            if (atom.divisor != 0) {
                const Range numerator = rangeInTile(atom.numerator);
                own = {numerator.low / atom.divisor, numerator.high / atom.divisor};
            }
            range.low += term.coefficient * (term.coefficient > 0 ? own.low : own.high);
            range.high += term.coefficient * (term.coefficient > 0 ? own.high : own.low);
        }
        return {std::max(range.low, form.range.low), std::min(range.high, form.range.high)};
    }

    Interval computedInterval(const Value& value) const {
        std::vector<Interval> x;
        x.reserve(value.operands.size());
        for (const ValueId operand : value.operands)
            x.push_back(m_intervals[operand]);
        if (value.op == Op::Where)
            return x[0].low == x[0].high ? x[x[0].isOnly(1) ? 1 : 2]
                                         : Interval{std::min(x[1].low, x[2].low), std::max(x[1].high, x[2].high)};
        if (value.type != DType::Bool)
            return roundedInterval(arithmeticInterval(value.op, value.type, x), value.type);
        if (value.op == Op::Cast || value.op == Op::BitwiseNot)
            return comparisonInterval(value.op == Op::Cast ? Op::Ne : Op::Eq, x[0], {0, 0});
        return x.size() == 2 ? logicInterval(value.op, x[0], x[1]) : Interval{0, 1};
    }

    Interval intervalOf(const Value& value) const {
        if (value.kind == Value::Kind::Compute)
            return computedInterval(value);
        if (value.kind == Value::Kind::Count) {
            const Range range = rangeInTile(value.index);
            return {static_cast<double>(range.low), static_cast<double>(range.high)};
        }
        if (value.kind == Value::Kind::Constant)
            if (const double constant = realOf(m_context.graph[value.node].constant); !std::isnan(constant))
                return {constant, constant};
        return value.type == DType::Bool ? Interval{0, 1} : Interval{};
    }

    const Context& m_context;
    const AttentionWork& m_work;
    const Program& m_program;
    int64_t m_tileRows;
    int64_t m_tileColumns;
    Range m_rows;
    Range m_columns;
    std::vector<Interval> m_intervals;
};

/// The conditions that are settled in the middle of the longest span, as they probably are in most tiles.
std::map<ValueId, bool> findInteriorConditions(TileEvaluator& tiles, const Program& program,
                                               const std::vector<TileSpan>& spans) {
    const auto longest =
        std::ranges::max_element(spans, {}, [](const TileSpan& span) { return span.end - span.first; });
    const int64_t middle = (longest->first + longest->end - 1) / 2;
    tiles.evaluate(longest - spans.begin(), middle, middle + 1);
    std::map<ValueId, bool> conditions;
    const auto isSettled = [&](ValueId id) {
        return program[id].type == DType::Bool && tiles[id].low == tiles[id].high;
    };
    for (ValueId user = 0; user < std::ssize(program.values); ++user)
        for (const ValueId id : program[user].operands)
            if (!isSettled(user) && isSettled(id) && program[id].dependence != 0)
                conditions[id] = tiles[id].isOnly(1);
    return conditions;
}

} // namespace

TileMask findMaskedTiles(const Context& context, const AttentionWork& work, int64_t tileRows, int64_t tileColumns) {
    const IterationSpace& space = work.program.space;
    const int64_t columnTiles = ceilDiv(space.columns, tileColumns);
    TileEvaluator tiles(context, work, tileRows, tileColumns);
    TileMask mask;
    for (int64_t rowTile = 0; rowTile * tileRows < space.rows; ++rowTile)
        mask.spans.push_back({tiles.outermostNeeded(rowTile, 0, columnTiles, false).value_or(0),
                              tiles.outermostNeeded(rowTile, 0, columnTiles, true).value_or(0) + 1});
    mask.interiorConditions = findInteriorConditions(tiles, work.program, mask.spans);

    for (int64_t rowTile = 0; rowTile < std::ssize(mask.spans); ++rowTile) {
        const auto isInterior = [&](int64_t first, int64_t end) {
            tiles.evaluate(rowTile, first, end);
            return end * tileColumns <= space.columns &&
                   std::ranges::all_of(mask.interiorConditions, [&](const auto& condition) {
                       return tiles[condition.first].isOnly(condition.second ? 1 : 0);
                   });
        };
        // The interior starts just beyond the edge of a band, and reaches as far as bisection can show.
        TileSpan& span = mask.spans[rowTile];
        span.firstInterior = span.first;
        const int64_t latestStart = std::min(span.end, span.first + ceilDiv(tileRows, tileColumns) + 1);
        while (span.firstInterior < latestStart && !isInterior(span.firstInterior, span.firstInterior + 1))
            ++span.firstInterior;
        span.endInterior = span.firstInterior;
        for (int64_t step = nextPowerOfTwo(columnTiles); step > 0; step /= 2)
            if (span.endInterior + step <= span.end && isInterior(span.firstInterior, span.endInterior + step))
                span.endInterior += step;
    }
    return mask;
}

} // namespace fuselens
