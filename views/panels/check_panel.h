// The check's verdict on each output, and how far each lies from the reference.
#pragma once

#include "views/widgets/panel.h"

class QAbstractButton;
class QLabel;
class QStackedWidget;

namespace fuselens {

class Placeholder;
class TableView;

class CheckPanel final : public Panel {
    Q_OBJECT

public:
    CheckPanel();

Q_SIGNALS:
    void checkWanted();

protected:
    void showFusion(bool continued) override;

private:
    QStackedWidget* m_pages;
    Placeholder* m_placeholder;
    QAbstractButton* m_checkButton;
    QLabel* m_summary;
    TableView* m_table;
};

} // namespace fuselens
