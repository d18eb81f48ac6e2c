// The graph with its search, its buttons and its legend. It keeps the user's folds, and has each new Scene laid out.
#pragma once

#include "views/graph/layout_job.h"
#include "views/graph/scene.h"
#include "views/widgets/panel.h"

class QLabel;
class QLineEdit;

namespace fuselens {

class GraphView;
class Legend;

class GraphPanel final : public Panel {
    Q_OBJECT

public:
    explicit GraphPanel(const QString& layoutProgram);

    GraphView* view() const { return m_view; }
    /// Returns the search field and the buttons, for the pane to place.
    QWidget* tools() const { return m_tools; }
    bool isLayingOut() const { return m_layout.isRunning(); }
    void startSearch() override;
    /// Opens the selected card, or unfolds it if it stands for repeated layers.
    void openSelectedCard();

protected:
    void showFusion(bool continued) override;
    void showSelection() override;

private:
    QWidget* makeTools();
    void rebuild();
    void showLayout(const Diagram& diagram, bool plain);
    bool isViewCurrent() const;
    void search(bool advance);
    void unfoldTo(const Selection& selection);

    GraphView* m_view;
    Legend* m_legend;
    QLineEdit* m_search;
    QLabel* m_status;
    QWidget* m_tools = nullptr;
    LayoutJob m_layout;
    Folds m_folds;
    Scene m_unplaced;
    bool m_keepView = false;
    bool m_openOnTrial = false; ///< A lone card was opened unasked, and closes again if it proves too large to read.
    int m_match = -1;
};

} // namespace fuselens
