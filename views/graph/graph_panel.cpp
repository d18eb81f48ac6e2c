#include "views/graph/graph_panel.h"

#include "views/graph/graph_view.h"
#include "views/graph/scene_builder.h"
#include "views/model/text.h"
#include "views/style/theme.h"
#include "views/widgets/controls.h"
#include "views/widgets/legend.h"

#include <QAction>
#include <QLineEdit>

#include <algorithm>

namespace fuselens {
namespace {

/// A lone segment is opened to see whether its ops fit on screen. With more ops, that trial takes too long.
constexpr size_t maxOpsOnTrial = 600;
/// A larger graph takes long enough to lay out again that only the user should set that off.
constexpr size_t maxNodesToOpenUnasked = 300;

std::vector<Legend::Entry> legendOf(const Scene& scene) {
    std::set<Loss> losses;
    for (const SceneNode& node : scene.nodes)
        if (node.kind == SceneNode::Kind::Card)
            losses.insert(node.loss);
    std::vector<Legend::Entry> entries = Legend::ofLosses(losses);
    if (std::ranges::any_of(scene.edges, [](const SceneEdge& edge) { return !edge.folded.empty(); }))
        entries.push_back({"casts and broadcasts", icon("dot")});
    if (std::ranges::any_of(scene.edges, [](const SceneEdge& edge) { return edge.cut >= 0; }))
        entries.push_back({"cut: click for the reason", icon("cut")});
    if (std::ranges::any_of(scene.edges, [](const SceneEdge& edge) { return !edge.reason.isEmpty(); }) ||
        std::ranges::any_of(scene.nodes, &SceneNode::isMarked))
        entries.push_back({"outlined: the compilers differ", Legend::swatch(theme().warning)});
    if (std::ranges::any_of(scene.nodes, [](const SceneNode& node) { return node.repeats > 1; }))
        entries.push_back({"repeated layers: double-click to unfold", icon("layers")});
    return entries;
}

/// Finds segments by their name, scheduler or kernel, and then ops by variable or IR text.
std::vector<Selection> matchesOf(const ShownFusion& shown, const QString& text) {
    const auto matches = [&](std::string_view name) { return qt(name).contains(text, Qt::CaseInsensitive); };
    const FusionReport& fusion = shown.fusion();
    std::vector<Selection> found;
    for (int index = 0; index < shown.segments().size(); ++index) {
        const SegmentReport& segment = shown.segments()[index];
        if (matches(shown.standing(index).name) || matches(labelOfScheduler(segment.scheduler)) ||
            std::ranges::any_of(segment.kernels, matches, &KernelReport::name))
            found.push_back({index});
    }
    for (int op = 0; op < fusion.ops.size(); ++op) {
        // An op's operands are left out, or "t7" would find its users as well.
        const std::string_view line = fusion.ops[op].text;
        if (matches(fusion.ops[op].variable) || matches(line.substr(0, line.find('('))))
            found.push_back({.ops = {op}});
    }
    return found;
}

} // namespace

GraphPanel::GraphPanel(const QString& layoutProgram)
    : m_view(new GraphView), m_legend(new Legend), m_search(new QLineEdit), m_status(new ElidedLabel("muted")),
      m_layout(layoutProgram) {
    m_legend->setAccessibleName("Legend of the graph");
    m_legend->setToolTip("A card's colour gives its time lost, as a share of the slowest segment's time.");
    QVBoxLayout* column = makeColumn(this);
    m_tools = makeTools();
    column->addWidget(m_view, 1);
    column->addWidget(m_legend);
    setFocusProxy(m_view);

    connect(&m_layout, &LayoutJob::laidOut, this, &GraphPanel::showLayout);
    connect(m_view, &GraphView::picked, this, [this](const Selection& selection) {
        if (isViewCurrent())
            Q_EMIT picked(selection);
    });
    connect(m_view, &GraphView::menuWanted, this, [this](const QPoint& globalPosition) {
        if (isViewCurrent())
            Q_EMIT menuWanted(globalPosition);
    });
    connect(m_view, &GraphView::toggled, this, [this](int node) {
        if (isViewCurrent() && toggle(m_folds, m_view->scene().nodes[node]))
            rebuild();
    });
}

QWidget* GraphPanel::makeTools() {
    m_search->setAccessibleName("Search the graph");
    m_search->setPlaceholderText("Search");
    m_search->setClearButtonEnabled(true);
    m_search->setMinimumWidth(104);
    m_search->setMaximumWidth(180);
    m_search->addAction(icon("search"), QLineEdit::LeadingPosition);
    connect(m_search, &QLineEdit::textChanged, this, [this] {
        m_match = -1;
        search(false);
    });
    connect(m_search, &QLineEdit::returnPressed, this, [this] { search(true); });

    auto* tools = new QWidget(this);
    QHBoxLayout* bar = makeBar(tools);
    bar->setContentsMargins(0, 0, 0, 0);
    m_status->setAlignment(Qt::AlignRight | Qt::AlignVCenter);
    bar->addWidget(m_status, 1);
    bar->addWidget(m_search, 1);
    const auto addButton = [&](const QString& iconName, const QString& name, auto action) {
        QToolButton* button = makeButton(iconName, name);
        connect(button, &QToolButton::clicked, this, action);
        bar->addWidget(button);
        return button;
    };
    QToolButton* fold = addButton("layers", "Fold repeated layers", [this](bool checked) {
        m_folds = {.foldRepeats = checked, .openSegments = m_folds.openSegments};
        rebuild();
    });
    fold->setCheckable(true);
    fold->setChecked(true);
    addButton("collapse", "Close all cards", [this] {
        m_folds = {m_folds.foldRepeats};
        rebuild();
    });
    addButton("zoom-out", "Zoom out", [this] { m_view->zoomOut(); });
    addButton("zoom-in", "Zoom in", [this] { m_view->zoomIn(); });
    addButton("fit", "Fit the graph", [this] { m_view->fit(); });
    return tools;
}

void GraphPanel::startSearch() {
    m_search->setFocus();
    m_search->selectAll();
}

void GraphPanel::openSelectedCard() {
    m_openOnTrial = false;
    const int node = itemOf(m_unplaced, {selection().segment}).node;
    if (node >= 0 && !m_unplaced.nodes[node].isOpen && toggle(m_folds, m_unplaced.nodes[node]))
        rebuild();
}

void GraphPanel::showFusion(bool continued) {
    if (!continued) {
        m_folds = {m_folds.foldRepeats};
        const std::vector<SegmentReport>& segments = shown().segments();
        m_openOnTrial = segments.size() == 1 && segments.front().ops.size() <= maxOpsOnTrial;
        if (m_openOnTrial)
            m_folds.openSegments = {0};
        m_keepView = false;
        m_match = -1;
        m_view->setScene({}, false);
    }
    rebuild();
}

void GraphPanel::showSelection() {
    if (isViewCurrent())
        m_view->setSelection(selection());
    // An op that was picked in another panel is shown as itself, and not just by its card.
    const int node = selection().cut < 0 && !selection().ops.empty() ? itemOf(m_unplaced, selection()).node : -1;
    if (node >= 0 && m_unplaced.nodes.size() <= maxNodesToOpenUnasked &&
        m_unplaced.nodes[node].kind == SceneNode::Kind::Card && m_unplaced.nodes[node].repeats == 1 &&
        !m_unplaced.nodes[node].isOpen)
        openSelectedCard();
}

/// While a layout is on its way, the view still shows the Scene before it.
bool GraphPanel::isViewCurrent() const {
    return m_view->scene().shown->continues(shown());
}

void GraphPanel::rebuild() {
    m_unplaced = buildScene(shared(), m_folds);
    m_legend->setEntries(legendOf(m_unplaced));
    if (m_unplaced.nodes.empty())
        return m_layout.cancel();
    m_layout.start(diagramOf(m_unplaced));
}

void GraphPanel::showLayout(const Diagram& diagram, bool plain) {
    Scene scene = m_unplaced;
    place(scene, diagram);
    if (std::exchange(m_openOnTrial, false) && !m_view->fitsLegibly(scene.bounds)) {
        m_folds.openSegments.clear();
        return rebuild();
    }
    m_view->setScene(std::move(scene), std::exchange(m_keepView, true));
    m_view->setSelection(selection());
    if (m_search->text().isEmpty())
        m_status->setText(plain ? "Simple layout: edges may cross" : "");
}

void GraphPanel::search(bool advance) {
    const QString text = m_search->text().trimmed();
    if (text.isEmpty())
        return m_status->clear();
    const std::vector<Selection> matches = matchesOf(shown(), text);
    if (matches.empty())
        return m_status->setText("No match");
    if (!advance)
        return m_status->setText(counted(matches.size(), "match", "matches") + ": press Enter");
    m_match = (m_match + 1) % static_cast<int>(matches.size());
    m_status->setText(QString("%1 of %2").arg(m_match + 1).arg(matches.size()));
    const Selection& match = matches[m_match];
    const Selection found = match.ops.empty() ? match : selectOps(shown(), match.ops);
    Q_EMIT picked(found);
    unfoldTo(found);
}

void GraphPanel::unfoldTo(const Selection& selection) {
    if (selection.ops.empty())
        return;
    bool changed = false;
    // At most a run of segments, a card and a run of ops stand in the way.
    for (Scene scene = m_unplaced;; scene = buildScene(shared(), m_folds)) {
        const int node = itemOf(scene, selection).node;
        if (node < 0 || scene.nodes[node].isOpen || !toggle(m_folds, scene.nodes[node]))
            break;
        changed = true;
    }
    if (changed)
        rebuild();
}

} // namespace fuselens
