// Two Reports side by side, as plain data for the terminal and the window to show.
#pragma once

#include "app/diff/alignment.h"
#include "engine/report/compilers.h"
#include "engine/report/table.h"

namespace fuselens {

/// One named figure, as text. A side that lacks it is empty.
struct FigureDiff {
    std::string label;
    std::string before;
    std::string after;
    std::string remark;   ///< For a time: its change, and whether the samples bear it out.
    bool isNoise = false; ///< It is a time whose samples do not bear its change out.
    bool differs() const { return before != after; }
};

/// One row of a side-by-side listing. The match counts lines from 0; a side with no line is empty.
struct LineDiff {
    Match match;
    std::string before;
    std::string after;
};

struct SegmentDiff {
    Match match;                     ///< Positions in FusionReport::segments.
    std::vector<FigureDiff> figures; ///< The scheduler, the schedule, launch configurations and time.
    std::vector<LineDiff> cuda;      ///< The kernels without their device helpers, or the library call.
    std::string compiler = ownCompiler;
    bool hasRival = false; ///< The fusion has several compilers, so even Fuselens's segments must say whose they are.
};

struct FusionDiff {
    std::string name;
    Match match;                      ///< Positions in Report::fusions. Same means the same ops, schedules and code.
    std::vector<std::string> worse;   ///< What got worse by the gate's exact checks, in sentences.
    std::vector<std::string> better;  ///< What got better by the same checks.
    std::vector<std::string> remarks; ///< What else changed, or that the code is identical.
    std::vector<FigureDiff> figures;  ///< Counts, the verdict and times.
    std::vector<FigureDiff> hostPhases;
    std::vector<LineDiff> ops; ///< Positions in FusionReport::ops. Renumbering alone is no change.
    std::vector<SegmentDiff> segments;
    Span verdict; ///< For an experiment, this says whether it is faster.

    /// Returns true if the code and the figures are the same, or differ only by the noise in a time.
    bool isUnchanged() const;
};

struct ReportDiff {
    std::vector<FigureDiff> environment;
    /// Fusions are paired by `matchFusions`, and the rest in order unless a model was edited. One with no partner has
    /// only its name, its match and, if it is new, any fault in `worse`.
    std::vector<FusionDiff> fusions;
    std::vector<Span> step;     ///< See `compareSteps`.
    bool isEditedModel = false; ///< If so, a fusion that is gone is no regression.
};

ReportDiff diffReports(const Report& before, const Report& after);

} // namespace fuselens
