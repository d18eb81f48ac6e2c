// A model's step as cards, in the order in which it runs them: its fusions, the ops that are left to PyTorch with the
// reason for each, and its graph breaks. Repeated layers are drawn once.
#pragma once

#include "views/widgets/panel.h"

class QScrollArea;

namespace fuselens {

class StepCanvas;

struct StepCard {
    QString section; ///< The heading that it stands under, such as "forward".
    QString title;
    QString detail;
    QString figures;
    int row = -1; ///< Its row of the Overview, or -1 for a graph break.
    int repeats = 1;
    bool isFusion = false;
    Loss loss = Loss::Unknown;
    QString place; ///< A fusion's module stands under its detail. Any other card's detail has both lines.
    QRect rect;
};

class StepPanel final : public Panel {
    Q_OBJECT

public:
    StepPanel();

    const std::vector<StepCard>& cards() const;

Q_SIGNALS:
    /// The user double-clicked a fusion's card, or pressed Enter on it.
    void graphWanted();

protected:
    void showScope() override;

private:
    QScrollArea* m_area;
    StepCanvas* m_canvas;
    std::shared_ptr<const Overview> m_drawn;
    int m_drawnScript = -1;
};

} // namespace fuselens
