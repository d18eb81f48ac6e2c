// One fusion of a Report, with the look-ups that the panels share. It never changes, and it keeps its Report alive.
// The Report must have passed `validate`.
#pragma once

#include "engine/report/report.h"

#include <QString>

#include <memory>

namespace fuselens {

class ShownFusion {
public:
    /// An `index` of no fusion shows the Report's script alone, as when the script has an error.
    ShownFusion(std::shared_ptr<const Report> report, int index);

    const Report& report() const { return *m_report; }
    const FusionReport& fusion() const { return *m_fusion; }
    /// False for a script alone, and for a fusion that was read but not yet planned.
    bool isPlanned() const { return !m_fusion->ops.empty(); }
    /// Whether this is `earlier` again with at most new figures, so that selections and folds still apply.
    bool continues(const ShownFusion& earlier) const;

    /// Those that compute an op, or for an input, those that read it.
    const std::vector<int>& segmentsOf(int op) const { return m_segmentsOfOp[op]; }
    /// The segment that writes an op to memory, or -1.
    int writerOf(int op) const { return m_writers[op]; }
    std::optional<double> segmentUs(int segment) const { return m_segmentUs[segment]; }
    int64_t bytesOf(int op) const;
    /// The script's variable, or the IR's "t7".
    QString nameOf(int op) const;
    /// "Float[64, 197]"
    QString typeOf(int op) const;
    /// An entry of the Report's environment; empty if absent.
    QString environment(const std::string& key) const;

private:
    std::shared_ptr<const Report> m_report;
    const FusionReport* m_fusion;
    std::vector<std::vector<int>> m_segmentsOfOp;
    std::vector<int> m_writers;
    std::vector<std::optional<double>> m_segmentUs;
};

using Shown = std::shared_ptr<const ShownFusion>;

/// An empty Report: what panels show before anything is opened.
Shown nothingShown();

} // namespace fuselens
