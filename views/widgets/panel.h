// A Panel shows one Scope, one fusion and one Selection in its own terms; a PanelGroup keeps several in step.
#pragma once

#include "views/model/scope.h"
#include "views/model/selection.h"

#include <QTimer>
#include <QWidget>

namespace fuselens {

class Panel : public QWidget {
    Q_OBJECT

public:
    /// A Selection's numbers must be those of the fusion that comes with it.
    void present(const Shown& shown, const Selection& selection, const Scope& scope);
    /// Makes the next `present` draw everything afresh, as after a change of theme.
    void invalidate() { m_invalid = true; }
    /// Answers the Find shortcut, where there is something to search.
    virtual void startSearch() {}
    const ShownFusion& shown() const { return *m_shown; }
    const Selection& selection() const { return m_selection; }
    const Scope& scope() const { return m_scope; }

Q_SIGNALS:
    /// Asks for a row of the Scope's Overview, and perhaps for a Selection in a compiler's grouping of its fusion. With
    /// no `compiler`, the Selection is in the terms of the one that leads the fusion.
    void rowPicked(int row, const std::optional<fuselens::Selection>& selection, const std::string& compiler = {});
    void picked(const fuselens::Selection& selection);
    /// Asks for another compiler's grouping. The Selection is in its terms; without one, the present one is carried
    /// over.
    void compilerPicked(const std::string& compiler, const std::optional<fuselens::Selection>& selection);
    /// The user right-clicked something, which `picked` has just made the Selection.
    void menuWanted(const QPoint& globalPosition);
    void appeared();

protected:
    /// Asks for any row of the Overview. A segment's row stands for its fusion, with that segment selected.
    void pickRow(int row);
    const Shown& shared() const { return m_shown; }
    /// `continued` is true when the new fusion is the last one again, with new figures at most.
    virtual void showFusion([[maybe_unused]] bool continued) {}
    /// This follows `showFusion`, and is also called when only the Scope has changed.
    virtual void showScope() {}
    virtual void showSelection() {}
    void showEvent(QShowEvent* event) override;

private:
    Shown m_shown = nothingShown();
    Selection m_selection;
    Scope m_scope;
    bool m_invalid = true;
};

/// Hidden panels are brought up to date only when they appear, and visible ones one per turn of the event loop, so
/// that a large Report never holds up the window for the sum of their times.
class PanelGroup final : public QObject {
    Q_OBJECT

public:
    PanelGroup();

    void add(Panel* panel);
    /// Keeps the Selection if the fusion continues the last one.
    void show(const Shown& shown, const Scope& scope);
    void select(const Selection& selection);
    /// Shows the same fusion as `compiler` grouped it. With no Selection, the present one is carried over.
    void regroup(const std::string& compiler, const std::optional<Selection>& selection = std::nullopt);
    void redraw();

    const Shown& shown() const { return m_shown; }
    const Selection& selection() const { return m_selection; }
    const Scope& scope() const { return m_scope; }
    bool isSettled() const { return !m_turns.isActive(); }

Q_SIGNALS:
    void selected(const fuselens::Selection& selection);
    void regrouped();
    void rowPicked(int row, const std::optional<fuselens::Selection>& selection, const std::string& compiler);
    /// The user right-clicked what is now the Selection: a card, an edge, an op or a tensor.
    void menuWanted(const QPoint& globalPosition);

private:
    bool isCurrent(const Panel* panel) const { return &panel->shown() == m_shown.get(); }
    void updateNextPanel();

    std::vector<Panel*> m_panels;
    Shown m_shown = nothingShown();
    Selection m_selection;
    Scope m_scope;
    QTimer m_turns;
};

} // namespace fuselens
