#include "app/window/inspector.h"

#include "engine/report/fusion_tables.h"
#include "engine/report/statistics.h"
#include "views/code/code_panel.h"
#include "views/code/script_panel.h"
#include "views/graph/graph_panel.h"
#include "views/overview/findings_panel.h"
#include "views/overview/memory_panel.h"
#include "views/overview/overview_panel.h"
#include "views/overview/roofline_panel.h"
#include "views/overview/step_panel.h"
#include "views/panels/check_panel.h"
#include "views/panels/compiler_bar.h"
#include "views/panels/details_panel.h"
#include "views/panels/tensors_panel.h"
#include "views/style/theme.h"
#include "views/timing/history_panel.h"
#include "views/timing/host_panel.h"
#include "views/timing/timing_panel.h"
#include "views/widgets/controls.h"

#include <QAbstractButton>
#include <QPlainTextEdit>
#include <QStackedWidget>

#include <algorithm>

namespace fuselens {

Inspector::Inspector(PanelGroup& group, const QString& layoutProgram)
    : overview(new OverviewPanel), findings(new FindingsPanel), compilers(new CompilerBar),
      graph(new GraphPanel(layoutProgram)), step(new StepPanel), script(new ScriptPanel), code(new CodePanel),
      history(new HistoryPanel), output(new QPlainTextEdit), notice(new Placeholder),
      noticeButton(notice->addButton("Profile")), m_graphOrNotice(new QStackedWidget) {
    m_graphOrNotice->addWidget(graph);
    m_graphOrNotice->addWidget(notice);
    auto* graphPage = new QWidget;
    QVBoxLayout* column = makeColumn(graphPage);
    column->addWidget(compilers);
    column->addWidget(m_graphOrNotice, 1);
    graphPage->setFocusProxy(graph);
    setFocusProxy(overview);

    output->setAccessibleName("Output of the script");
    output->setReadOnly(true);
    output->setAcceptDrops(false);
    output->setLineWrapMode(QPlainTextEdit::NoWrap);
    output->setFont(codeFont());

    for (const Tab& tab :
         std::initializer_list<Tab>{{"overview", "Overview", overview, Pane::TopLeft, overview->tools()},
                                    {"roofline", "Roofline", new RooflinePanel, Pane::TopLeft},
                                    {"memory", "Memory", new MemoryPanel, Pane::TopLeft},
                                    {"findings", "Findings", findings, Pane::TopRight},
                                    {"details", "Details", new DetailsPanel, Pane::TopRight},
                                    {"check", "Check", new CheckPanel, Pane::TopRight},
                                    {"graph", "Graph", graphPage, Pane::BottomLeft, graph->tools()},
                                    {"step", "Step", step, Pane::BottomLeft},
                                    {"timing", "Timeline", new TimingPanel, Pane::BottomLeft},
                                    {"host", "Host time", new HostPanel, Pane::BottomLeft},
                                    {"history", "History", history, Pane::BottomLeft},
                                    {"script", "Source", script, Pane::BottomRight},
                                    {"code", "Code", code, Pane::BottomRight},
                                    {"tensors", "Tensors", new TensorsPanel, Pane::BottomRight},
                                    {"output", "Output", output, Pane::BottomRight}}) {
        addPanel(tab);
        if (auto* panel = qobject_cast<Panel*>(tab.panel))
            group.add(panel);
    }
    group.add(compilers);
    group.add(graph);
    setAvailable("history", false);

    for (const Panel* panel : std::initializer_list<const Panel*>{script, code})
        connect(panel, &Panel::appeared, this, &Inspector::shareOutRoom, Qt::QueuedConnection);
    connect(step, &StepPanel::graphWanted, this, [this] { raisePanel("graph"); });
    connect(findings, &FindingsPanel::filterWanted, this, [this](const QString& title) {
        raisePanel("overview");
        overview->setFilter(title);
    });
    connect(findings, &FindingsPanel::showWanted, this, [this, &group] {
        raisePanel("graph", Focus::Stays);
        const KernelReport* const kernel = kernelOf(*group.shown(), group.selection());
        const auto isSelected = [&](const AccessReport& access) {
            return std::ranges::count(group.selection().ops, access.op) > 0;
        };
        raisePanel(kernel && std::ranges::any_of(kernel->accesses, isSelected) ? "tensors" : "script", Focus::Stays);
    });
    // A cut's reason is shown nowhere else.
    connect(&group, &PanelGroup::selected, this, [this](const Selection& selection) {
        if (selection.cut >= 0)
            raisePanel("details", Focus::Stays);
    });
}

bool isPaired(const ShownFusion& shown) {
    return !shown.isOwn() && shown.isPlanned() && isPlanned(shown.fusion());
}

void Inspector::arrangeFor(const PanelGroup& group) {
    const ShownFusion& shown = *group.shown();
    const Scope& scope = group.scope();
    const auto hasAccesses = [](const SegmentReport& segment) {
        return !segment.kernels.empty() && !segment.kernels.front().accesses.empty();
    };
    setAvailable("roofline", scope.overview && !RooflinePanel::rowsWithPoints(*scope.overview).empty());
    setAvailable("memory", scope.isInStep() || (scope.isFusion() && shown.fusion().segments.size() > 1));
    setAvailable("check", shown.compilation().check.has_value());
    setAvailable("step", scope.isInStep());
    setAvailable("timing", !timingKeysOf(shown.fusion()).empty());
    setAvailable("host", !hostTimes(shown.fusion()).empty());
    setAvailable("tensors", std::ranges::any_of(shown.segments(), hasAccesses));

    // Only a fusion has a graph. The rest of a step is drawn among its calls.
    const bool isOnFusion = scope.isFusion() || !scope.isInStep();
    if (std::exchange(m_wasOnFusion, isOnFusion) != isOnFusion && !step->isAncestorOf(focusWidget()) &&
        isInFront(isOnFusion ? "step" : "graph"))
        raisePanel(isOnFusion ? "graph" : "step", Focus::Stays);

    // A long Overview shows ten rows on a screen of 768 pixels. A short one leaves that room to the graph.
    constexpr size_t maxRowsOfShortOverview = 6;
    m_hasShortOverview = !scope.overview || scope.overview->rows.size() <= maxRowsOfShortOverview;
    m_hasPairedCode = isPaired(shown);
    shareOutRoom();
}

void Inspector::shareOutRoom() {
    // Two listings side by side take room from the graph, but only while they are in sight.
    suggestShares(m_hasShortOverview ? 0.35 : 0.47, m_hasPairedCode && code->isVisible() ? 0.45 : leftShare);
}

void Inspector::setGraphNotice(const QString& title, const QString& explanation, const QString& button) {
    notice->setText(title, explanation);
    if (!button.isEmpty())
        noticeButton->setText(button);
    noticeButton->setVisible(!button.isEmpty());
    m_graphOrNotice->setCurrentIndex(title.isEmpty() ? 0 : 1);
}

} // namespace fuselens
