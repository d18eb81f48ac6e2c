// The Overview's tree with its filter. Its marked row is the window's Scope, or the selected segment of that fusion.
#pragma once

#include "views/widgets/panel.h"

class QAbstractButton;
class QLineEdit;

namespace fuselens {

class OverviewTree;

class OverviewPanel final : public Panel {
    Q_OBJECT

public:
    OverviewPanel();

    /// Returns the filter and the choice of grouping, for the pane to place.
    QWidget* tools() const { return m_tools; }
    void setFilter(const QString& text);
    void startSearch() override;

Q_SIGNALS:
    void groupingWanted(fuselens::Overview::Grouping grouping);

protected:
    void showScope() override;
    void showSelection() override;

private:
    OverviewTree* m_tree;
    QWidget* m_tools;
    QLineEdit* m_filter;
    QAbstractButton* m_byModule;
};

} // namespace fuselens
