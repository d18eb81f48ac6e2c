// Proves vector accesses. It substitutes width · vector + lane for one of a Program's variables and simplifies; an
// access is a vector where its offset comes out as base + lane, with a base that is a multiple of the width.
#pragma once

#include "engine/schedulers/lane_runs.h"

#include <functional>

namespace fuselens {

struct Access {
    enum class Form {
        Invariant, ///< All lanes read one element.
        Vector,    ///< Lanes are adjacent, and the index is lane 0's.
        Scattered, ///< Each lane has an index of its own.
    };
    Form form = Form::Invariant;
    int width = 1;     ///< Elements per instruction.
    std::string limit; ///< What keeps it from being wider.
    /// Scattered lanes of a Load may form runs, and so may those of a Select's guard. A Vector has one where it is
    /// loaded whole, and the lanes outside its guard must then be cleared.
    std::optional<LaneRuns> runs;

    /// Whether each instruction moves `width` adjacent elements.
    bool movesPieces() const { return form == Form::Vector || (runs && runs->runs[0].offset.step == 1); }
};

struct Lanes {
    int width = 1;
    bool alongRows = false;
    /// Unless it is 0, a row's first vector starts at the last multiple of this in one flat run of all the rows. So odd
    /// rows begin with some lanes left out, and their vectors are aligned. It is a multiple of the width.
    int shift = 0;

    bool shifted() const { return shift > 0; }
    /// One vector spans this many rows, and this many columns.
    int rows() const { return alongRows ? width : 1; }
    int columns() const { return alongRows ? 1 : width; }
};

struct Vectorised {
    Lanes lanes;
    Program program;           ///< Its indices are in terms of `vector` and `lane`.
    int64_t vectors = 0;       ///< This many cover the axis.
    Size openVectors;          ///< This is their true number, where `vectors` is that of IterationSpace's plain count.
    Size reach;                ///< The vectors must have this many lanes in all, counting those before a shifted row.
    bool ragged = false;       ///< Some vectors have lanes outside the axis.
    std::vector<Access> loads; ///< Indexed by value, and filled in for each Load, Random and Select.
    std::vector<Access> stores;
    std::vector<bool> varies; ///< Indexed by value. It says whether the value differs from lane to lane.
};

Vectorised vectorise(const Context& context, const Program& program, Lanes lanes);

/// How much an access matters when the width is chosen, from 0 to 1, given its offset and what it depends on.
using AccessWeight = std::function<double(Index offset, Dependence dependence)>;

/// One instruction moves at most this many bytes.
constexpr int widestAccessBytes = 16;
/// Memory moves between L2 and an SM in pieces of this size.
constexpr int sectorBytes = 32;
/// More lanes only cost registers.
constexpr int maxLanes = 8;

/// Finds the lanes that take the fewest instructions and memory transactions. They are no wider than `limits`, and are
/// shifted only if `limits` is.
Vectorised chooseLanes(const Context& context, const Program& program, Lanes limits, const AccessWeight& weight);

} // namespace fuselens
