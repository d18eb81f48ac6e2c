#include "views/panels/model_panel.h"

#include "engine/report/model_tables.h"
#include "views/model/text.h"
#include "views/widgets/controls.h"
#include "views/widgets/table_view.h"

#include <QStackedWidget>
#include <QTabBar>
#include <QTabWidget>

namespace fuselens {
namespace {

constexpr std::array<std::pair<const char*, Table (*)(const Report&)>, 4> modelTabs = {
    {{"Fusions of the model", modelFusionTable},
     {"Left to PyTorch", leftToPytorchTable},
     {"Graph breaks", graphBreakTable},
     {"One step", stepTable}}};

} // namespace

ModelPanel::ModelPanel() : m_pages(new QStackedWidget), m_summary(makeLabel({}, "muted")), m_tabs(new QTabWidget) {
    auto* placeholder = new Placeholder;
    placeholder->setText("No model", "For PyTorch code, this lists the fusions of one step, the ops that are left to "
                                     "PyTorch, and the graph breaks.");
    m_summary->setWordWrap(true);
    m_summary->setContentsMargins(8, 5, 8, 5);
    m_tabs->setDocumentMode(true);
    m_tabs->setAccessibleName("Model");
    m_tabs->tabBar()->setAccessibleName("Tables of the model");
    for (const auto& tab : modelTabs)
        m_tabs->addTab(m_tables.emplace_back(new TableView(tab.first)), tab.first);
    auto* page = new QFrame;
    page->setProperty("role", "page");
    QVBoxLayout* column = makeColumn(page);
    column->addWidget(m_summary);
    column->addWidget(m_tabs, 1);
    m_pages->addWidget(placeholder);
    m_pages->addWidget(page);
    makeColumn(this)->addWidget(m_pages);
    setFocusProxy(m_tabs);

    connect(m_tables.front(), &TableView::rowPicked, this,
            [this](qint64 key) { Q_EMIT fusionPicked(static_cast<int>(key)); });
}

void ModelPanel::showFusion(bool) {
    const Report& report = shown().report();
    m_pages->setCurrentIndex(report.model ? 1 : 0);
    if (!m_tabulated || &m_tabulated->report() != &report) {
        m_tabulated = shared();
        m_summary->setText(qt(describeModel(report) + ". " + stepTable(report).caption));
        for (int tab = 0; tab < std::ssize(modelTabs); ++tab) {
            Table table = modelTabs[tab].second(report);
            m_tabs->setTabVisible(tab, !table.rows.empty());
            m_tables[tab]->setTable(std::move(table));
        }
    }
    if (!report.fusions.empty())
        m_tables.front()->selectKey(&shown().fusion() - report.fusions.data());
}

} // namespace fuselens
