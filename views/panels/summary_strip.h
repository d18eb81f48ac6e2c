// The answer first, for the compiler on show: launches, time, multiple of the floor, speed-up, verdict and device.
#pragma once

#include "views/widgets/panel.h"

#include <array>

class QLabel;

namespace fuselens {

class SummaryStrip final : public Panel {
public:
    SummaryStrip();

protected:
    void showFusion(bool continued) override;

private:
    struct Tile {
        QLabel* value = nullptr;
        QLabel* caption = nullptr;
    };
    std::array<Tile, 6> m_tiles;
};

} // namespace fuselens
