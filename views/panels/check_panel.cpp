#include "views/panels/check_panel.h"

#include "views/model/text.h"
#include "views/style/theme.h"
#include "views/widgets/controls.h"
#include "views/widgets/table_view.h"

#include <QStackedWidget>

namespace fuselens {
namespace {

std::vector<Column> checkColumns() {
    return {{"Result"},
            {"Verdict", "Exact: equal to the reference. Rounding: within the error of honest arithmetic."},
            {"Error", "Relative L2 distance from the float64 reference.", true},
            {"Eager's error", "The same distance for eager PyTorch.", true},
            {"Detail"}};
}

Cell errorCell(std::optional<double> error) {
    return error ? Cell{QString::number(*error, 'g', 2), error} : Cell{};
}

/// A row's key is the op of its output, where it is one.
std::vector<TableRow> checkRows(const ShownFusion& shown) {
    const FusionReport& fusion = shown.fusion();
    std::vector<TableRow> rows;
    for (const OutputCheck& output : fusion.check->outputs) {
        const QString label = qt(output.label);
        bool isOutput = false;
        const uint index = label.startsWith("output ") ? label.section(' ', 1).toUInt(&isOutput) : 0;
        const int op = isOutput && index < fusion.outputs.size() ? fusion.outputs[index].op : -1;
        const bool right = isRight(output.verdict);
        rows.push_back({{{label, static_cast<double>(rows.size())},
                         {.text = (right ? "✓ " : "✗ ") + qt(nameOf(output.verdict)),
                          .figure = static_cast<double>(output.verdict),
                          .colour = right ? theme().good : theme().bad},
                         errorCell(output.error),
                         errorCell(output.eagerError),
                         {output.detail.empty() && op >= 0 ? shown.typeOf(op) : qt(output.detail)}},
                        op});
    }
    return rows;
}

QString summaryOf(const CheckReport& check) {
    QStringList sentences = {check.ran == "kernels"
                                 ? "The kernels' results, judged against a float64 reference."
                                 : "The CPU interpreter ran the segments: this checks the cuts, not the kernels."};
    if (check.firstBadSegment)
        sentences << QString("The first segment to go wrong is %1.").arg(*check.firstBadSegment);
    for (const std::string& note : check.notes)
        sentences << qt(note);
    return sentences.join(' ');
}

} // namespace

CheckPanel::CheckPanel()
    : m_pages(new QStackedWidget), m_placeholder(new Placeholder), m_summary(makeLabel({}, "muted")),
      m_table(new TableView("Verdicts", checkColumns(), 4)) {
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
        if (const int op = static_cast<int>(key); op >= 0)
            Q_EMIT picked(selectOps(shown(), {op}, shown().writerOf(op)));
    });
}

void CheckPanel::showFusion(bool) {
    const std::optional<CheckReport>& check = shown().fusion().check;
    m_pages->setCurrentIndex(check ? 1 : 0);
    m_checkButton->setEnabled(shown().isPlanned());
    m_placeholder->setText("Not checked", "A check runs the fusion and judges each output against a float64 "
                                          "reference. With no GPU, the CPU interpreter runs it instead.");
    m_table->setRows(check ? checkRows(shown()) : std::vector<TableRow>());
    m_summary->setText(check ? summaryOf(*check) : "");
}

} // namespace fuselens
