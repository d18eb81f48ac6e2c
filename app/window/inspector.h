// The docked panels around the graph, and their default arrangement. It only wires: the panels do the showing.
#pragma once

#include "views/widgets/panel.h"

#include <QMainWindow>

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

class Inspector final : public QMainWindow {
public:
    enum class Focus { Follows, Stays };

    Inspector(PanelGroup& group, const QString& layoutProgram);

    /// With a title, shows that and the explanation in place of the graph.
    void setGraphNotice(const QString& title, const QString& explanation);
    /// Restores a `saveState` when the Inspector is first shown, since only then does it know its size.
    void setSavedLayout(const QByteArray& state) { m_savedLayout = state; }
    QByteArray currentLayout() const { return m_arranged ? saveState() : m_savedLayout; }
    void resetLayout();
    /// Widens the Code panel for two listings side by side, or gives that width back.
    void setCodeIsPaired(bool paired);
    /// Brings a dock to the front by its object name, such as "history". Returns false if there is none.
    bool raisePanel(const QString& name, Focus focus = Focus::Follows);
    const QList<QDockWidget*>& docks() const { return m_docks; }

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

protected:
    void showEvent(QShowEvent* event) override;

private:
    QDockWidget* dock(const QString& name) const;

    QStackedWidget* m_centre;
    Placeholder* m_notice;
    QList<QDockWidget*> m_docks;
    QByteArray m_savedLayout;
    QString m_raisedEarly; ///< A dock that was raised before the first arrangement, which would undo that.
    bool m_arranged = false;
    int m_unpairedCodeWidth = 0; ///< This is 0 unless the Code panel has been widened.
};

} // namespace fuselens
