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

#include <QPlainTextEdit>
#include <QStackedWidget>

namespace fuselens {

Inspector::Inspector(PanelGroup& group, const QString& layoutProgram)
    : fusions(new TableView("Fusions", "Nothing is open.")),
      runs(new TableView("Recent runs", "Runs that you profile appear here.")), compilers(new CompilerBar),
      graph(new GraphPanel(layoutProgram)), script(new ScriptPanel), code(new CodePanel), timing(new TimingPanel),
      check(new CheckPanel), model(new ModelPanel), history(new HistoryPanel), output(new QPlainTextEdit),
      m_graphOrNotice(new QStackedWidget), m_notice(new Placeholder) {
    m_graphOrNotice->addWidget(graph);
    m_graphOrNotice->addWidget(m_notice);
    auto* graphPage = new QWidget;
    QVBoxLayout* column = makeColumn(graphPage);
    column->addWidget(compilers);
    column->addWidget(m_graphOrNotice, 1);
    graphPage->setFocusProxy(graph);

    output->setAccessibleName("Output of the script");
    output->setReadOnly(true);
    output->setAcceptDrops(false);
    output->setLineWrapMode(QPlainTextEdit::NoWrap);
    output->setFont(codeFont());

    auto* details = new DetailsPanel;
    auto* host = new HostPanel;
    for (Panel* panel :
         std::initializer_list<Panel*>{compilers, graph, details, script, code, timing, check, host, model})
        group.add(panel);
    for (const Tab& tab : std::initializer_list<Tab>{{"fusions", "Fusions", fusions, Pane::TopLeft},
                                                     {"runs", "Recent runs", runs, Pane::TopLeft},
                                                     {"model", "Model", model, Pane::TopLeft},
                                                     {"details", "Details", details, Pane::TopRight},
                                                     {"check", "Check", check, Pane::TopRight},
                                                     {"graph", "Graph", graphPage, Pane::BottomLeft, graph->tools()},
                                                     {"timing", "Timeline", timing, Pane::BottomLeft},
                                                     {"host", "Host time", host, Pane::BottomLeft},
                                                     {"history", "History", history, Pane::BottomLeft},
                                                     {"script", "Source", script, Pane::BottomRight},
                                                     {"code", "Code", code, Pane::BottomRight},
                                                     {"output", "Output", output, Pane::BottomRight}})
        addPanel(tab);
    setCodeIsPaired(false);
}

void Inspector::setCodeIsPaired(bool paired) {
    suggestShares(0.38, paired ? 0.45 : 0.62);
}

void Inspector::setGraphNotice(const QString& title, const QString& explanation) {
    m_notice->setText(title, explanation);
    m_graphOrNotice->setCurrentIndex(title.isEmpty() ? 0 : 1);
}

} // namespace fuselens
