// Each load and store of the selected kernel: its tensor's layout, and how well the kernel's threads move it.
#pragma once

#include "views/widgets/panel.h"

class QLabel;

namespace fuselens {

class TableView;

class TensorsPanel final : public Panel {
public:
    TensorsPanel();

protected:
    void showFusion(bool) override { m_listed = nullptr; }
    void showSelection() override;

private:
    TableView* m_table;
    QLabel* m_note; ///< This describes one access in full, since a narrow table leaves out some columns.
    const KernelReport* m_listed = nullptr;
};

} // namespace fuselens
