#include "views/widgets/panel.h"

namespace fuselens {

void Panel::present(const Shown& shown, const Selection& selection) {
    const bool isNew = std::exchange(m_invalid, false) || shown != m_shown;
    if (!isNew && selection == m_selection)
        return;
    const Shown earlier = std::exchange(m_shown, shown);
    m_selection = selection;
    if (isNew)
        showFusion(shown->continues(*earlier));
    showSelection();
}

void Panel::showEvent(QShowEvent* event) {
    QWidget::showEvent(event);
    Q_EMIT appeared();
}

PanelGroup::PanelGroup() {
    connect(&m_turns, &QTimer::timeout, this, &PanelGroup::updateNextPanel);
}

void PanelGroup::add(Panel* panel) {
    m_panels.push_back(panel);
    connect(panel, &Panel::appeared, this, [this, panel] { panel->present(m_shown, m_selection); });
    connect(panel, &Panel::picked, this, [this, panel](const Selection& selection) {
        if (isCurrent(panel))
            select(selection);
    });
}

void PanelGroup::show(const Shown& shown) {
    if (!shown->continues(*m_shown))
        m_selection = firstSelection(*shown);
    m_shown = shown;
    m_turns.start(0);
}

void PanelGroup::select(const Selection& selection) {
    m_selection = selection;
    for (Panel* panel : m_panels)
        if (isCurrent(panel) && panel->isVisible())
            panel->present(m_shown, m_selection);
    Q_EMIT selected(m_selection);
}

void PanelGroup::redraw() {
    for (Panel* panel : m_panels) {
        panel->invalidate();
        if (panel->isVisible())
            panel->present(m_shown, m_selection);
    }
}

void PanelGroup::updateNextPanel() {
    for (Panel* panel : m_panels)
        if (!isCurrent(panel) && panel->isVisible())
            return panel->present(m_shown, m_selection);
    m_turns.stop();
}

} // namespace fuselens
