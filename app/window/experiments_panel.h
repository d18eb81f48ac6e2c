// Every experiment of the session, a row each, above the result of the one that is picked. An experiment is about the
// Workspace's current fusion, and adds to the choices that this already has.
#pragma once

#include "app/window/experiment_row.h"
#include "views/code/syntax.h"
#include "views/model/selection.h"

#include <QStackedWidget>

class QMenu;
class QPushButton;
class QSplitter;

namespace fuselens {

class ExperimentEditor;
class SweepForm;
class TableView;

class ExperimentsPanel final : public QStackedWidget {
    Q_OBJECT

public:
    /// `selection` gives what the user points at, in Fuselens's own segments.
    ExperimentsPanel(Workspace& workspace, std::function<Selection()> selection);
    ~ExperimentsPanel() override;

    /// These buttons belong beside the panel's tab.
    QWidget* tools() const { return m_tools; }
    /// Opens a menu of the experiments that suit the selection.
    void offerAt(const QPoint& globalPosition);
    /// Opens that menu under its button.
    void offer();

    void tryFinding(const Finding::Experiment& experiment);
    /// Tries exactly these choices.
    void tryWhatIf(const WhatIf& whatIf);
    void tune();
    void askForSweep();
    void editKernel();
    void editScript();
    void addComparison(const ReportDiff& diff, const QString& beforeTitle, const QString& afterTitle);

Q_SIGNALS:
    /// The panel has something new to show, and should come to the front.
    void wanted();

private:
    using Row = std::shared_ptr<ExperimentRow>;
    using Trial = std::function<WhatIfRun(Workbench&, const Report&, int fusion)>;

    QWidget* makeTools();
    void fillMenu(QMenu& menu);
    Row addRow(ExperimentRow::Kind kind, const QString& title, const ExperimentSubject& subject);
    void start(const Row& row, const std::function<Worker::Continuation(Workbench&)>& work);
    void compare(const Row& row, const Trial& trial);
    Row startWhatIf(const ExperimentSubject& subject, const WhatIf& whatIf);
    void sweep(const Variation& variation);
    void openEditor(const QString& title, const QString& text, Language language, int firstLine,
                    std::function<Row(const std::string& text)> tryText);
    void finish(const Row& row);
    void keep();
    void save(const Export& made);
    void remove(const Row& row);
    void pick(Row row);
    void refresh();

    Workspace& m_workspace;
    std::function<Selection()> m_selection;
    std::vector<Row> m_rows;
    Row m_picked;
    Row m_edited; ///< This is the editor's text, while it is being tried.
    std::function<Row(const std::string& text)> m_tryText;
    std::optional<ExperimentSubject> m_swept; ///< The sweep's form is about this fusion.

    TableView* m_table;
    ResultView* m_result;
    SweepForm* m_sweepForm;
    QStackedWidget* m_details;
    QSplitter* m_list;
    ExperimentEditor* m_editor;
    QPushButton* m_add = nullptr;
    QPushButton* m_keep = nullptr;
    QPushButton* m_open = nullptr;
    QPushButton* m_remove = nullptr;
    QWidget* m_tools;
};

} // namespace fuselens
