// The window's panels, and the pane that each starts in. It only wires: the panels do the showing.
#pragma once

#include "views/widgets/pane_grid.h"
#include "views/widgets/panel.h"

class QAbstractButton;
class QPlainTextEdit;
class QStackedWidget;

namespace fuselens {

class CodePanel;
class CompilerBar;
class FindingsPanel;
class GraphPanel;
class HistoryPanel;
class OverviewPanel;
class Placeholder;
class ScriptPanel;
class StepPanel;

class Inspector final : public PaneGrid {
public:
    Inspector(PanelGroup& group, const QString& layoutProgram);

    /// Gives a tab to each panel that has something to show of the group's Scope and fusion, and shares out the room.
    void arrangeFor(const PanelGroup& group);
    /// With a title, shows that and the explanation in place of the graph. The button is shown if it is given a text.
    void setGraphNotice(const QString& title, const QString& explanation, const QString& button = {});

    OverviewPanel* const overview;
    FindingsPanel* const findings;
    CompilerBar* const compilers;
    GraphPanel* const graph;
    StepPanel* const step;
    ScriptPanel* const script;
    CodePanel* const code;
    HistoryPanel* const history;
    QPlainTextEdit* const output;
    Placeholder* const notice;
    QAbstractButton* const noticeButton;

private:
    void shareOutRoom();

    QStackedWidget* m_graphOrNotice;
    bool m_hasShortOverview = true;
    bool m_hasPairedCode = false;
    bool m_wasOnFusion = true;
};

/// Returns true if Code shows another compiler's source beside Fuselens's.
bool isPaired(const ShownFusion& shown);

} // namespace fuselens
