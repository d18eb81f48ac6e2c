// Why the Scope loses time, and what to change: its top findings, how its time divides, and a total for each kind of
// finding in the folder or the step around it.
#pragma once

#include "engine/report/finding_notes.h"
#include "views/widgets/panel.h"

class QScrollArea;
class QVBoxLayout;

namespace fuselens {

class FindingsPanel final : public Panel {
    Q_OBJECT

public:
    FindingsPanel();

Q_SIGNALS:
    /// The user wants the finding's experiment run. Its fusion has just been made the current one.
    void tryWanted(const fuselens::Finding& finding);
    /// The user wants to see what a finding is about, which has just been made the Selection.
    void showWanted();
    /// The user wants the Overview to list only the fusions that have this kind of finding.
    void filterWanted(const QString& title);

protected:
    void showScope() override;

private:
    void addFaults(QVBoxLayout* column) const;
    void addFinding(QVBoxLayout* column, const FindingNote& note);
    void addOwnFindings(QVBoxLayout* column);
    void addOtherCompilersFindings(QVBoxLayout* column);
    void addTotals(QVBoxLayout* column, int top);
    void point(const FindingNote& note);

    QScrollArea* m_area;
};

} // namespace fuselens
