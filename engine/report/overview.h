// The Overview: one tree from a folder or a model's step down to its kernels, ranked by the time that each part loses
// against its floor. It is computed here, once, for the terminal, the exports and the window.
#pragma once

#include "engine/report/standings.h"

#include <memory>
#include <tuple>

namespace fuselens {

/// One script of an Overview.
struct ScriptReport {
    static constexpr int wholeScript = -1;

    std::string name; ///< Its path below the folder.
    std::shared_ptr<const Report> report;
    std::map<int, std::string> failures; ///< The messages, by the fusion's place in the Report, or `wholeScript`.
    bool isPending = false;              ///< A job is yet to add to the Report.
    std::optional<int> onlyFusion;       ///< If this is set, the Overview leaves out the rest of the script.
    bool isNarrowed = false;             ///< `--fusion` has taken the script's other fusions out of the Report.
    std::string file;                    ///< The path by which a command opens it, if that may be shown.
    bool operator==(const ScriptReport&) const = default;
};

/// Every figure is the total over all the row's calls, so a row's time is the sum of its children's.
struct OverviewRow {
    enum class Kind {
        Folder,
        Script, ///< A script of several fusions, or of none.
        Step,
        Pass,
        Module,
        Fusion,
        Segment, ///< One segment, or many equal ones.
        LeftOp,  ///< An op that is left to PyTorch, on tensors of one set of types and layouts.
        Idle,    ///< The time in which a recorded step left the GPU with nothing to run.
    };
    Kind kind = Kind::Folder;
    std::string name;
    std::string subtitle;
    std::string key; ///< This finds the row again in an Overview of newer Reports.
    int parent = -1;
    int depth = 0;
    std::vector<int> children; ///< The one that loses the most time comes first.

    int script = -1;
    int fusion = -1;
    std::vector<int> segments;
    int left = -1; ///< This and `variant` mean what they do in a StepCall.
    int variant = 0;
    std::optional<Location> location; ///< That of its first call in a model.

    std::string tensor; ///< Its main tensor's type and shape.
    int64_t calls = 0;  ///< This is 0 for a row that only groups others.
    std::optional<double> timeUs;
    std::optional<double> floorUs; ///< In a group, a part with no floor of its own counts with its whole time.
    std::optional<double> lostUs;  ///< Besides the time above the floor, this counts the GPU's waits for the host.
    double unexplainedUs = 0;      ///< The part of that which no finding explains.
    bool isEstimate = false;       ///< Some of `timeUs` is estimated.
    std::map<std::string, double> othersUs; ///< The times that were measured beside it, by timing key.
    std::optional<double> launches;
    std::optional<double> bytes;
    std::optional<double> flops;
    std::optional<FlopRate> rate;
    std::optional<double> hostUs; ///< The host's time for its warm calls.
    /// A fusion's ranked findings. Their gains are for all its calls.
    std::vector<Finding> findings;
    std::map<std::string, double> gainsUs; ///< The gains of the findings in and under it, by kind.
    std::string closing; ///< What `closingSentence` says of one call of a fusion that was timed alone, or estimated.
    std::optional<Verdict> verdict; ///< This is the worst in or under it.
    std::string failure;
    bool isPending = false;

    bool isGroup() const { return kind < Kind::Fusion; }
    Loss loss() const { return gradeLoss(lostUs, timeUs.value_or(0)); }
};

/// A row with a higher rank comes first. A failure or a wrong result outranks any loss of time.
std::tuple<bool, double, double> rankOf(const OverviewRow& row);

struct Overview {
    /// A model's calls stand under their passes and modules, or in one list.
    enum class Grouping { ByModule, Flat };

    std::vector<ScriptReport> scripts;
    std::vector<OverviewRow> rows; ///< The root is the first, and each row comes after its parent.
    /// For each script that is a model, the row of each of its ModelReport::calls.
    std::map<int, std::vector<int>> rowsOfCalls;

    const Report& reportOf(const OverviewRow& row) const { return *scripts[row.script].report; }
    const FusionReport& fusionOf(const OverviewRow& row) const { return reportOf(row).fusions[row.fusion]; }
    /// Returns -1 if no row has the key.
    int find(std::string_view key) const;
    /// Returns the costliest row of a fusion; or else the script's own row.
    int rowOf(int script, int fusion) const;
    bool isWithin(int row, int ancestor) const;
    /// Lists `top` and the rows under it as they are drawn: each is followed by its children.
    std::vector<int> rowsUnder(int top) const;
    /// Returns the fusion at or under `top` that loses the most time, or -1. A wrong result outranks any loss.
    int worstFusionUnder(int top) const;
};

/// `title` names the root where there are several scripts. There must be at least one.
Overview overviewOf(std::vector<ScriptReport> scripts, const std::string& title = {},
                    Overview::Grouping grouping = Overview::Grouping::ByModule);

/// Returns "backward › mlp", the names that lead from below the row `top` to `row`.
std::string pathOfRow(const Overview& overview, int row, int top);

/// Returns the compiler whose kernels stand for a fusion: Fuselens, unless there is only another compiler's dump.
std::string leadingCompilerOf(const FusionReport& fusion);

} // namespace fuselens
