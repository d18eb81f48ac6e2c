#include "views/widgets/pane_grid.h"

#include "views/widgets/controls.h"

#include <QMouseEvent>
#include <QRubberBand>
#include <QSplitter>
#include <QStackedWidget>
#include <QTabBar>

#include <algorithm>

namespace fuselens {
namespace {

using Pane = PaneGrid::Pane;

constexpr std::array<Pane, 4> allPanes = {Pane::TopLeft, Pane::TopRight, Pane::BottomLeft, Pane::BottomRight};
constexpr std::array<const char*, 4> paneNames = {"Top left panels", "Top right panels", "Bottom left panels",
                                                  "Bottom right panels"};
constexpr std::array<const char*, 3> dividerNames = {"rows", "top", "bottom"};
/// A splitter takes sizes that exceed its own as proportions.
constexpr int wholeSize = 100'000;

size_t indexOf(Pane pane) {
    return static_cast<size_t>(pane);
}

} // namespace

PaneGrid::PaneGrid() : m_dropMark(new QRubberBand(QRubberBand::Rectangle, this)) {
    m_dividers = {Divider{new QSplitter(Qt::Vertical)}, Divider{new QSplitter, leftShare},
                  Divider{new QSplitter, leftShare}};
    m_dividers[0].splitter->addWidget(m_dividers[1].splitter);
    m_dividers[0].splitter->addWidget(m_dividers[2].splitter);
    for (const Pane pane : allPanes) {
        m_panes[indexOf(pane)] = makePane(pane);
        m_dividers[1 + indexOf(pane) / 2].splitter->addWidget(m_panes[indexOf(pane)].frame);
    }
    for (Divider& divider : m_dividers) {
        divider.splitter->setChildrenCollapsible(false);
        divider.splitter->setHandleWidth(1);
        connect(divider.splitter, &QSplitter::splitterMoved, this, [&divider] {
            const QList<int> sizes = divider.splitter->sizes();
            divider.chosen = static_cast<double>(sizes[0]) / std::max(sizes[0] + sizes[1], 1);
        });
    }
    makeColumn(this)->addWidget(m_dividers[0].splitter);
    m_dropMark->hide();
}

PaneGrid::PaneWidgets PaneGrid::makePane(Pane pane) {
    PaneWidgets made = {new QWidget, new QTabBar, new QWidget, new QStackedWidget};
    made.bar->setAccessibleName(paneNames[indexOf(pane)]);
    made.bar->setToolTip("Drag a tab to another pane, or double-click it to fill the window.");
    made.bar->setProperty("role", "pane");
    made.bar->setExpanding(false);
    made.bar->installEventFilter(this);
    makeBar(made.toolBar)->setContentsMargins(0, 0, 0, 0);
    auto* head = new QFrame;
    head->setProperty("role", "paneHead");
    QHBoxLayout* row = makeBar(head);
    row->setContentsMargins(4, 0, 6, 0);
    row->addWidget(made.bar, 0, Qt::AlignBottom);
    row->addWidget(made.toolBar, 1);
    QVBoxLayout* column = makeColumn(made.frame);
    column->addWidget(head);
    column->addWidget(made.pages, 1);

    connect(made.bar, &QTabBar::currentChanged, this,
            [this, bar = made.bar](int tab) { raisePanel(bar->tabData(tab).toString(), Focus::Stays); });
    connect(made.bar, &QTabBar::tabBarDoubleClicked, this, [this, pane] {
        m_maximised = m_maximised ? std::nullopt : std::optional(pane);
        refresh();
    });
    return made;
}

const PaneGrid::PlacedTab* PaneGrid::find(const QString& name) const {
    const auto found = std::ranges::find(m_tabs, name, &Tab::name);
    return found == m_tabs.end() ? nullptr : &*found;
}

PaneGrid::PlacedTab* PaneGrid::find(const QString& name) {
    const auto found = std::ranges::find(m_tabs, name, &Tab::name);
    return found == m_tabs.end() ? nullptr : &*found;
}

void PaneGrid::addPanel(const Tab& tab, const QString& before) {
    tab.panel->setObjectName(tab.name);
    place(*m_tabs.insert(std::ranges::find(m_tabs, before, &Tab::name), PlacedTab{tab}), tab.home);
    refresh();
}

std::vector<PaneGrid::Tab> PaneGrid::tabs() const {
    return {m_tabs.begin(), m_tabs.end()};
}

void PaneGrid::place(PlacedTab& tab, Pane pane) {
    tab.pane = pane;
    const PaneWidgets& widgets = m_panes[indexOf(pane)];
    if (widgets.pages->indexOf(tab.panel) >= 0)
        return;
    widgets.pages->addWidget(tab.panel);
    if (tab.tools)
        widgets.toolBar->layout()->addWidget(tab.tools);
}

void PaneGrid::setAvailable(const QString& name, bool available) {
    PlacedTab* const tab = find(name);
    if (!tab || std::exchange(tab->isAvailable, available) == available)
        return;
    refresh();
    Q_EMIT availabilityChanged();
}

bool PaneGrid::isAvailable(const QString& name) const {
    const PlacedTab* const tab = find(name);
    return tab && tab->isAvailable;
}

bool PaneGrid::raisePanel(const QString& name, Focus focus) {
    const PlacedTab* const tab = find(name);
    if (!tab || !tab->isAvailable)
        return false;
    m_panes[indexOf(tab->pane)].wanted = name;
    if (focus == Focus::Follows && m_maximised != tab->pane)
        m_maximised.reset();
    refresh();
    if (focus == Focus::Follows)
        tab->panel->setFocus();
    return true;
}

bool PaneGrid::sharePane(const QString& first, const QString& second) const {
    return find(first) && find(second) && find(first)->pane == find(second)->pane;
}

bool PaneGrid::isInFront(const QString& name) const {
    const PlacedTab* const tab = find(name);
    return tab && tab->isAvailable && m_panes[indexOf(tab->pane)].pages->currentWidget() == tab->panel;
}

void PaneGrid::refreshPane(Pane pane) {
    const PaneWidgets& widgets = m_panes[indexOf(pane)];
    std::vector<const PlacedTab*> listed;
    for (const PlacedTab& tab : m_tabs)
        if (tab.pane == pane && tab.isAvailable)
            listed.push_back(&tab);
    const auto wanted = std::ranges::find(listed, widgets.wanted, &Tab::name);
    const int front = wanted == listed.end() ? 0 : static_cast<int>(wanted - listed.begin());

    const QSignalBlocker quiet(widgets.bar);
    while (widgets.bar->count() > listed.size())
        widgets.bar->removeTab(widgets.bar->count() - 1);
    for (int position = 0; position < listed.size(); ++position) {
        if (position == widgets.bar->count())
            widgets.bar->addTab({});
        if (widgets.bar->tabData(position) == listed[position]->name)
            continue;
        widgets.bar->setTabText(position, listed[position]->title);
        widgets.bar->setTabData(position, listed[position]->name);
    }
    widgets.bar->setCurrentIndex(front);
    if (!listed.empty())
        widgets.pages->setCurrentWidget(listed[front]->panel);
    for (const PlacedTab& tab : m_tabs)
        if (tab.pane == pane && tab.tools)
            tab.tools->setVisible(!listed.empty() && listed[front] == &tab);
}

void PaneGrid::refresh() {
    std::array<bool, 2> isRowShown = {};
    for (const Pane pane : allPanes) {
        refreshPane(pane);
        const PaneWidgets& widgets = m_panes[indexOf(pane)];
        const bool isShown = widgets.bar->count() > 0 && m_maximised.value_or(pane) == pane;
        widgets.frame->setVisible(isShown);
        isRowShown[indexOf(pane) / 2] |= isShown;
    }
    m_dividers[1].splitter->setVisible(isRowShown[0]);
    m_dividers[2].splitter->setVisible(isRowShown[1]);
    applyShares();
}

void PaneGrid::suggestShares(double top, double bottomLeft) {
    m_dividers[0].suggested = top;
    m_dividers[2].suggested = bottomLeft;
    applyShares();
}

void PaneGrid::applyShares() {
    for (const Divider& divider : m_dividers) {
        const int first = static_cast<int>(wholeSize * divider.chosen.value_or(divider.suggested));
        divider.splitter->setSizes({first, wholeSize - first});
    }
}

QVariantMap PaneGrid::savedLayout() const {
    QVariantMap layout;
    for (const PlacedTab& tab : m_tabs)
        if (tab.pane != tab.home)
            layout["pane of " + tab.name] = static_cast<int>(tab.pane);
    for (size_t i = 0; i < m_dividers.size(); ++i)
        if (const std::optional<double> share = m_dividers[i].chosen)
            layout[dividerNames[i]] = *share;
    return layout;
}

void PaneGrid::restoreLayout(const QVariantMap& layout) {
    for (PlacedTab& tab : m_tabs)
        if (const int pane = layout.value("pane of " + tab.name, -1).toInt(); pane >= 0 && pane < allPanes.size())
            place(tab, allPanes[pane]);
    for (size_t i = 0; i < m_dividers.size(); ++i)
        if (const double share = layout.value(dividerNames[i]).toDouble(); share > 0 && share < 1)
            m_dividers[i].chosen = share;
    refresh();
}

void PaneGrid::resetLayout() {
    m_maximised.reset();
    for (PlacedTab& tab : m_tabs)
        place(tab, tab.home);
    for (PaneWidgets& widgets : m_panes)
        widgets.wanted.clear();
    for (Divider& divider : m_dividers)
        divider.chosen.reset();
    refresh();
}

std::optional<Pane> PaneGrid::paneAt(QPoint globalPosition) const {
    for (const Pane pane : allPanes)
        if (const QWidget* const frame = m_panes[indexOf(pane)].frame;
            frame->isVisible() && frame->rect().contains(frame->mapFromGlobal(globalPosition)))
            return pane;
    return std::nullopt;
}

/// Follows a tab as it is dragged out of its bar.
bool PaneGrid::eventFilter(QObject* watched, QEvent* event) {
    const QEvent::Type type = event->type();
    if (type != QEvent::MouseButtonPress && type != QEvent::MouseMove && type != QEvent::MouseButtonRelease)
        return false;
    const auto* const bar = static_cast<QTabBar*>(watched);
    const QPoint position = static_cast<QMouseEvent*>(event)->position().toPoint();
    if (type == QEvent::MouseButtonPress)
        m_dragged = bar->tabData(bar->tabAt(position)).toString();
    PlacedTab* const tab = find(m_dragged);
    const std::optional<Pane> target = paneAt(bar->mapToGlobal(position));
    const bool wouldMove = tab && target && *target != tab->pane;
    m_dropMark->setVisible(wouldMove && type == QEvent::MouseMove);
    if (wouldMove) {
        const QWidget* const frame = m_panes[indexOf(*target)].frame;
        m_dropMark->setGeometry({frame->mapTo(this, QPoint()), frame->size()});
        m_dropMark->raise();
    }
    if (type == QEvent::MouseButtonRelease) {
        m_dragged.clear();
        if (wouldMove) {
            place(*tab, *target);
            raisePanel(tab->name);
        }
    }
    return false;
}

} // namespace fuselens
