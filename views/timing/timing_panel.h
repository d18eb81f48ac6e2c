// Where the time goes: Fuselens beside the other compilers, as timelines and as a table. With nothing timed, it says
// what is needed.
#pragma once

#include "engine/report/fusion_tables.h"
#include "views/widgets/panel.h"

class QAbstractButton;
class QStackedWidget;

namespace fuselens {

class Placeholder;
class TableView;
class Timeline;

class TimingPanel final : public Panel {
    Q_OBJECT

public:
    TimingPanel();
    /// Says whether there is a GPU to profile on, here or over ssh.
    void setHasGpu(bool hasGpu);

Q_SIGNALS:
    void profileWanted();
    void sampleRunWanted();

protected:
    void showFusion(bool continued) override;
    void showSelection() override;

private:
    void pickRow(qint64 index);

    QStackedWidget* m_pages;
    Placeholder* m_placeholder;
    QAbstractButton* m_profile;
    Timeline* m_timeline;
    TableView* m_table;
    const FusionReport* m_tabulated = nullptr; ///< The rows point into this.
    std::vector<TimingRow> m_rows;
};

} // namespace fuselens
