#include "views/widgets/panel.h"

namespace fuselens {

void Panel::present(const Shown& shown, const Selection& selection, const Scope& scope) {
    const bool isNew = std::exchange(m_invalid, false) || shown != m_shown;
    const bool isNewScope = isNew || scope != m_scope;
    if (!isNewScope && selection == m_selection)
        return;
    const Shown earlier = std::exchange(m_shown, shown);
    m_selection = selection;
    m_scope = scope;
    if (isNew)
        showFusion(shown->continues(*earlier));
    if (isNewScope)
        showScope();
    showSelection();
}

void Panel::pickRow(int row) {
    const OverviewRow& picked = m_scope.overview->rows[row];
    if (picked.kind == OverviewRow::Kind::Segment)
        Q_EMIT rowPicked(picked.parent, Selection{picked.segments.front()});
    else
        Q_EMIT rowPicked(row, std::nullopt);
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
    connect(panel, &Panel::appeared, this, [this, panel] { panel->present(m_shown, m_selection, m_scope); });
    connect(panel, &Panel::picked, this, [this, panel](const Selection& selection) {
        if (isCurrent(panel))
            select(selection);
    });
    connect(panel, &Panel::rowPicked, this,
            [this, panel](int row, const std::optional<Selection>& selection, const std::string& compiler) {
                if (panel->scope().overview == m_scope.overview)
                    Q_EMIT rowPicked(row, selection, compiler);
            });
    connect(panel, &Panel::menuWanted, this, [this, panel](const QPoint& globalPosition) {
        if (isCurrent(panel))
            Q_EMIT menuWanted(globalPosition);
    });
    connect(panel, &Panel::compilerPicked, this,
            [this, panel](const std::string& compiler, const std::optional<Selection>& selection) {
                // A panel that still shows the last grouping may ask too, as long as the fusion is the same.
                if (&panel->shown().fusion() == &m_shown->fusion())
                    regroup(compiler, selection);
            });
}

void PanelGroup::show(const Shown& shown, const Scope& scope) {
    if (shown == m_shown && scope == m_scope)
        return;
    if (!shown->continues(*m_shown))
        m_selection = firstSelection(*shown);
    m_shown = shown;
    m_scope = scope;
    m_turns.start(0);
}

void PanelGroup::select(const Selection& selection) {
    m_selection = selection;
    for (Panel* panel : m_panels)
        if (isCurrent(panel) && panel->isVisible())
            panel->present(m_shown, m_selection, m_scope);
    Q_EMIT selected(m_selection);
}

void PanelGroup::regroup(const std::string& compiler, const std::optional<Selection>& selection) {
    if (compiler == m_shown->compiler())
        return select(selection.value_or(m_selection));
    const Shown earlier = std::exchange(m_shown, m_shown->regroupedBy(compiler));
    m_selection = selection ? *selection : carryOver(*earlier, m_selection, *m_shown);
    m_turns.start(0);
    Q_EMIT regrouped();
}

void PanelGroup::redraw() {
    for (Panel* panel : m_panels) {
        panel->invalidate();
        if (panel->isVisible())
            panel->present(m_shown, m_selection, m_scope);
    }
}

void PanelGroup::updateNextPanel() {
    for (Panel* panel : m_panels)
        if ((!isCurrent(panel) || panel->scope() != m_scope) && panel->isVisible())
            return panel->present(m_shown, m_selection, m_scope);
    m_turns.stop();
}

} // namespace fuselens
