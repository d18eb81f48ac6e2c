#include "app/window/inspector.h"

#include "views/code/code_panel.h"
#include "views/code/script_panel.h"
#include "views/graph/graph_panel.h"
#include "views/panels/check_panel.h"
#include "views/panels/compiler_bar.h"
#include "views/panels/details_panel.h"
#include "views/panels/model_panel.h"
#include "views/style/theme.h"
#include "views/timing/history_panel.h"
#include "views/timing/host_panel.h"
#include "views/timing/timing_panel.h"
#include "views/widgets/controls.h"
#include "views/widgets/table_view.h"

#include <QDockWidget>
#include <QPlainTextEdit>
#include <QStackedWidget>

namespace fuselens {

Inspector::Inspector(PanelGroup& group, const QString& layoutProgram)
    : fusions(new TableView("Fusions", "Nothing is open.")),
      runs(new TableView("Recent runs", "Runs that you profile appear here.")), compilers(new CompilerBar),
      graph(new GraphPanel(layoutProgram)), script(new ScriptPanel), code(new CodePanel), timing(new TimingPanel),
      check(new CheckPanel), model(new ModelPanel), history(new HistoryPanel), output(new QPlainTextEdit),
      m_centre(new QStackedWidget), m_notice(new Placeholder) {
    setWindowFlags(Qt::Widget);
    setDockOptions(AllowNestedDocks | AllowTabbedDocks);
    setCorner(Qt::BottomLeftCorner, Qt::LeftDockWidgetArea);
    setCorner(Qt::BottomRightCorner, Qt::RightDockWidgetArea);
    m_centre->addWidget(graph);
    m_centre->addWidget(m_notice);
    setCentralWidget(new QWidget);
    QVBoxLayout* column = makeColumn(centralWidget());
    column->addWidget(compilers);
    column->addWidget(m_centre, 1);

    output->setAccessibleName("Output of the script");
    output->setPlaceholderText("What the script prints appears here.");
    output->setReadOnly(true);
    output->setAcceptDrops(false);
    output->setLineWrapMode(QPlainTextEdit::NoWrap);
    output->setFont(codeFont());

    auto* details = new DetailsPanel;
    auto* host = new HostPanel;
    for (Panel* panel :
         std::initializer_list<Panel*>{compilers, graph, details, script, code, timing, check, host, model})
        group.add(panel);
    const std::initializer_list<std::tuple<const char*, const char*, QWidget*>> docks = {
        {"fusions", "Fusions", fusions}, {"runs", "Recent runs", runs}, {"details", "Details", details},
        {"script", "Script", script},    {"code", "Code", code},        {"timing", "Timing", timing},
        {"check", "Check", check},       {"host", "Host time", host},   {"history", "History", history},
        {"output", "Output", output},    {"model", "Model", model}};
    for (const auto& [name, title, widget] : docks) {
        QDockWidget* added = m_docks.emplace_back(new QDockWidget(title, this));
        added->setObjectName(name);
        added->setWidget(widget);
    }
    resetLayout();
}

QDockWidget* Inspector::dock(const QString& name) const {
    return findChild<QDockWidget*>(name);
}

void Inspector::resetLayout() {
    const auto place = [&](Qt::DockWidgetArea area, const QStringList& names) {
        for (const QString& name : names) {
            dock(name)->setFloating(false);
            addDockWidget(area, dock(name));
            dock(name)->show();
        }
    };
    place(Qt::LeftDockWidgetArea, {"fusions", "runs", "details"});
    place(Qt::RightDockWidgetArea, {"script", "code"});
    place(Qt::BottomDockWidgetArea, {"timing", "check", "model", "host", "history", "output"});
    for (const char* name : {"check", "model", "host", "history", "output"})
        tabifyDockWidget(dock("timing"), dock(name));
    dock("timing")->raise();

    const auto share = [](int whole, double part) { return static_cast<int>(whole * part); };
    // A short window has room for one list at a time.
    constexpr int heightForBothLists = 800;
    if (m_arranged && height() < heightForBothLists) {
        tabifyDockWidget(dock("fusions"), dock("runs"));
        dock("fusions")->raise();
        resizeDocks({dock("fusions"), dock("details")}, {share(height(), 0.24), share(height(), 0.76)}, Qt::Vertical);
    } else {
        resizeDocks({dock("fusions"), dock("runs"), dock("details")},
                    {share(height(), 0.15), share(height(), 0.2), share(height(), 0.65)}, Qt::Vertical);
    }
    resizeDocks({dock("script"), dock("code")}, {share(height(), 0.36), share(height(), 0.64)}, Qt::Vertical);
    resizeDocks({dock("timing")}, {std::max(share(height(), 0.32), 250)}, Qt::Vertical);
    resizeDocks({dock("details"), dock("code")}, {std::max(share(width(), 0.18), 280), share(width(), 0.33)},
                Qt::Horizontal);
}

void Inspector::setCodeIsPaired(bool paired) {
    constexpr double pairedShare = 0.45; // More would leave the graph and the timing table too narrow to read.
    if (!m_arranged || paired == (m_unpairedCodeWidth > 0))
        return;
    const int present = dock("code")->width();
    const int wanted = paired ? std::max(present, static_cast<int>(width() * pairedShare)) : m_unpairedCodeWidth;
    m_unpairedCodeWidth = paired ? present : 0;
    resizeDocks({dock("code")}, {wanted}, Qt::Horizontal);
}

void Inspector::showEvent(QShowEvent* event) {
    QMainWindow::showEvent(event);
    if (std::exchange(m_arranged, true))
        return;
    // A stacked page gets its size only after it is shown.
    resize(parentWidget()->size());
    if (!restoreState(m_savedLayout))
        resetLayout();
    raisePanel(m_raisedEarly, Focus::Stays);
    graph->setFocus();
}

bool Inspector::raisePanel(const QString& name, Focus focus) {
    QDockWidget* const found = name.isEmpty() ? nullptr : dock(name);
    if (!found)
        return false;
    if (!m_arranged)
        m_raisedEarly = name;
    found->show();
    found->raise();
    if (focus == Focus::Follows)
        found->widget()->setFocus();
    return true;
}

void Inspector::setGraphNotice(const QString& title, const QString& explanation) {
    m_notice->setText(title, explanation);
    m_centre->setCurrentIndex(title.isEmpty() ? 0 : 1);
}

} // namespace fuselens
