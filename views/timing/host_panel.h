// The host's time by phase, as stacked bars: for planning and compiling, and for each kind of call that was measured.
#pragma once

#include "views/widgets/panel.h"

class QScrollArea;

namespace fuselens {

class HostPanel final : public Panel {
public:
    HostPanel();

protected:
    void showFusion(bool continued) override;

private:
    QScrollArea* m_area;
};

} // namespace fuselens
