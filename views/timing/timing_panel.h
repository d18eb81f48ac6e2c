// Where a fusion's time goes: Fuselens beside the other compilers, as timelines and as a table.
#pragma once

#include "engine/report/fusion_tables.h"
#include "views/widgets/panel.h"

namespace fuselens {

class TableView;
class Timeline;

class TimingPanel final : public Panel {
public:
    TimingPanel();

protected:
    void showFusion(bool continued) override;
    void showSelection() override;

private:
    void pickTiming(qint64 index);

    Timeline* m_timeline;
    TableView* m_table;
    const FusionReport* m_tabulated = nullptr; ///< The rows point into this.
    std::vector<TimingRow> m_rows;
};

} // namespace fuselens
