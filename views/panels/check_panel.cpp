#include "views/panels/check_panel.h"

#include "engine/report/fusion_tables.h"
#include "views/model/text.h"
#include "views/widgets/controls.h"
#include "views/widgets/table_view.h"

#include <QStackedWidget>

namespace fuselens {

CheckPanel::CheckPanel()
    : m_pages(new QStackedWidget), m_placeholder(new Placeholder), m_summary(makeLabel({}, "muted")),
      m_table(new TableView("Verdicts")) {
    m_checkButton = m_placeholder->addButton("Check the results");
    m_summary->setWordWrap(true);
    m_summary->setContentsMargins(8, 5, 8, 5);
    auto* results = new QFrame;
    results->setProperty("role", "page");
    QVBoxLayout* column = makeColumn(results);
    column->addWidget(m_summary);
    column->addWidget(m_table, 1);
    m_pages->addWidget(m_placeholder);
    m_pages->addWidget(results);
    makeColumn(this)->addWidget(m_pages);
    setFocusProxy(m_table);

    connect(m_checkButton, &QAbstractButton::clicked, this, &CheckPanel::checkWanted);
    connect(m_table, &TableView::rowPicked, this, [this](qint64 key) {
        if (const int op = checkRows(shown().fusion(), *shown().compilation().check)[key].op; op >= 0)
            Q_EMIT picked(selectOps(shown(), {op}, shown().writerOf(op)));
    });
}

void CheckPanel::showFusion(bool) {
    const std::optional<CheckReport>& check = shown().compilation().check;
    m_pages->setCurrentIndex(check ? 1 : 0);
    m_checkButton->setEnabled(shown().isPlanned());
    m_checkButton->setVisible(shown().isOwn());
    m_placeholder->setText("Not checked", shown().isOwn()
                                              ? "A check runs the fusion and judges each output against a float64 "
                                                "reference. With no GPU, the CPU interpreter runs it instead."
                                              : qt(labelOfCompiler(shown().compiler())) +
                                                    "'s results are judged only when Fuselens runs it on a GPU.");
    Table table = check ? checkTable(shown().fusion(), *check) : Table();
    m_summary->setText(qt(table.caption));
    m_table->setTable(std::move(table));
}

} // namespace fuselens
