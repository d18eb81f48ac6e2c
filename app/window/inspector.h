// The window's panels, and the pane that each starts in. It only wires: the panels do the showing.
#pragma once

#include "views/widgets/pane_grid.h"
#include "views/widgets/panel.h"

class QPlainTextEdit;
class QStackedWidget;

namespace fuselens {

class CheckPanel;
class CodePanel;
class CompilerBar;
class GraphPanel;
class HistoryPanel;
class ModelPanel;
class Placeholder;
class ScriptPanel;
class TableView;
class TimingPanel;

class Inspector final : public PaneGrid {
public:
    Inspector(PanelGroup& group, const QString& layoutProgram);

    /// With a title, shows that and the explanation in place of the graph.
    void setGraphNotice(const QString& title, const QString& explanation);
    /// Widens the Code panel for two listings side by side, or gives that width back.
    void setCodeIsPaired(bool paired);

    TableView* const fusions;
    TableView* const runs;
    CompilerBar* const compilers;
    GraphPanel* const graph;
    ScriptPanel* const script;
    CodePanel* const code;
    TimingPanel* const timing;
    CheckPanel* const check;
    ModelPanel* const model;
    HistoryPanel* const history;
    QPlainTextEdit* const output;

private:
    QStackedWidget* m_graphOrNotice;
    Placeholder* m_notice;
};

} // namespace fuselens
