#include "views/panels/check_panel.h"

#include "engine/report/fusion_tables.h"
#include "views/model/text.h"
#include "views/widgets/controls.h"
#include "views/widgets/table_view.h"

namespace fuselens {

CheckPanel::CheckPanel() : m_summary(makeLabel({}, "muted")), m_table(new TableView("Verdicts")) {
    m_summary->setWordWrap(true);
    m_summary->setContentsMargins(8, 5, 8, 5);
    QVBoxLayout* column = makeColumn(this);
    column->addWidget(m_table, 1);
    column->addWidget(m_summary);
    setFocusProxy(m_table);

    connect(m_table, &TableView::rowPicked, this, [this](qint64 key) {
        if (const int op = checkRows(shown().fusion(), *shown().compilation().check)[key].op; op >= 0)
            Q_EMIT picked(selectOps(shown(), {op}, shown().writerOf(op)));
    });
}

void CheckPanel::showFusion(bool) {
    const std::optional<CheckReport>& check = shown().compilation().check;
    Table table = check ? checkTable(shown().fusion(), *check) : Table();
    m_summary->setText(qt(table.caption));
    m_table->setTable(std::move(table));
}

} // namespace fuselens
