// The verdict on each result, with its error and the first element that is wrong.
#pragma once

#include "views/widgets/panel.h"

class QLabel;

namespace fuselens {

class TableView;

class CheckPanel final : public Panel {
public:
    CheckPanel();

protected:
    void showFusion(bool continued) override;

private:
    QLabel* m_summary;
    TableView* m_table;
};

} // namespace fuselens
