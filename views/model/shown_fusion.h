// One fusion of a Report as one compiler grouped it, with the look-ups that the panels share. It never changes, and it
// keeps its Report alive. The Report must have passed `validate`.
#pragma once

#include "engine/report/comparison.h"
#include "engine/report/standings.h"

#include <QString>

#include <memory>

namespace fuselens {

class ShownFusion;
using Shown = std::shared_ptr<const ShownFusion>;

class ShownFusion {
public:
    /// A cut that another compiler makes and the one on show does not.
    struct RivalCut {
        std::string compiler;
        const CutReport* cut = nullptr;
    };

    /// An `index` that names no fusion shows the Report's script alone, as when the script has an error. With no
    /// `compiler`, the first one that has a plan is shown.
    ShownFusion(std::shared_ptr<const Report> report, int index, std::string compiler = {});
    /// Returns the same fusion as another compiler grouped it.
    Shown regroupedBy(const std::string& compiler) const;

    const Report& report() const { return *m_report; }
    /// Returns the fusion's place in the Report, or -1.
    int index() const { return m_index; }
    const FusionReport& fusion() const { return *m_fusion; }
    const std::string& compiler() const { return m_compiler; }
    bool isOwn() const { return m_compiler == ownCompiler; }
    const Compilation& compilation() const { return *m_compilation; }
    const std::vector<SegmentReport>& segments() const { return m_compilation->segments; }
    const std::vector<CutReport>& cuts() const { return m_compilation->cuts; }
    /// Returns false where there is no graph to draw: for a script alone, for a fusion that was read but not yet
    /// planned, and for a compiler that left no segments.
    bool isPlanned() const;
    /// Returns true if this is `earlier` again with at most new figures, so that selections and folds still apply.
    bool continues(const ShownFusion& earlier) const;

    /// Lists the segments that compute an op, or for an input, those that read it.
    const std::vector<int>& segmentsOf(int op) const { return m_segmentsOfOp[op]; }
    /// Returns the segment that writes an op to memory, or -1.
    int writerOf(int op) const { return m_writers[op]; }
    const ComparedCut& comparedCut(int cut) const { return m_comparedCuts[cut]; }
    /// Returns null unless another compiler cuts after this op, and the one on show does not.
    const RivalCut* rivalCutAfter(int op) const;
    const Standing& standing(int segment) const { return m_standings[segment]; }
    /// Returns the script's variable, or else the IR's "t7".
    QString nameOf(int op) const;
    /// "Float[64, 197]"
    QString typeOf(int op) const;
    /// Returns an entry of the Report's environment, or nothing if it is absent.
    QString environment(const std::string& key) const;

private:
    std::shared_ptr<const Report> m_report;
    int m_index;
    const FusionReport* m_fusion;
    std::string m_compiler;
    const Compilation* m_compilation;
    std::vector<std::vector<int>> m_segmentsOfOp;
    std::vector<int> m_writers;
    std::vector<ComparedCut> m_comparedCuts;
    std::vector<Standing> m_standings;
    std::map<int, RivalCut> m_rivalCuts;
};

/// Returns the empty Report that panels show before anything is opened.
Shown nothingShown();

} // namespace fuselens
