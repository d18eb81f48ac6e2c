// A whole PyTorch model: its fusions, the ops that are left to PyTorch, its graph breaks and the time of its step.
#pragma once

#include "views/widgets/panel.h"

class QLabel;
class QStackedWidget;
class QTabWidget;

namespace fuselens {

class TableView;

class ModelPanel final : public Panel {
    Q_OBJECT

public:
    ModelPanel();

Q_SIGNALS:
    /// Gives the fusion's place in the Report.
    void fusionPicked(int fusion);

protected:
    void showFusion(bool continued) override;

private:
    QStackedWidget* m_pages;
    QLabel* m_summary;
    QTabWidget* m_tabs;
    std::vector<TableView*> m_tables;
    Shown m_tabulated; ///< Holds the Report that the tables show, so that picking a fusion leaves them as they are.
};

} // namespace fuselens
