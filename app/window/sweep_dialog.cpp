#include "app/experiments/sweep_plot.h"
#include "app/experiments/sweep_text.h"
#include "app/window/experiment_dialog.h"
#include "engine/bind/signatures.h"
#include "views/model/text.h"
#include "views/style/theme.h"
#include "views/widgets/controls.h"
#include "views/widgets/table_view.h"

#include <QComboBox>
#include <QFileDialog>
#include <QLineEdit>
#include <QPainter>
#include <QPushButton>
#include <QSvgRenderer>
#include <QTabWidget>

#include <set>

namespace fuselens {
namespace {

/// Shows the same picture that is saved, in the theme's colours.
class SweepPlot final : public QWidget {
public:
    explicit SweepPlot(const SweepResult& sweep) {
        const auto hex = [](const QColor& colour) { return colour.name().toStdString(); };
        m_picture.load(QByteArray::fromStdString(
            sweepSvg(sweep, {hex(theme().surface), hex(theme().text), hex(theme().border), hex(theme().warning)})));
        setAccessibleName("Plot of the sweep");
    }

protected:
    void paintEvent(QPaintEvent* /*event*/) override {
        QPainter painter(this);
        painter.fillRect(rect(), theme().surface);
        QRectF place({}, QSizeF(m_picture.defaultSize()).scaled(size(), Qt::KeepAspectRatio));
        place.moveCenter(QRectF(rect()).center());
        m_picture.render(&painter, place);
    }

private:
    QSvgRenderer m_picture;
};

TableView* viewOf(const QString& name, Table table) {
    auto* view = new TableView(name);
    view->setSortingEnabled(false);
    view->setTable(std::move(table));
    return view;
}

class SweepDialog final : public ExperimentDialog {
public:
    SweepDialog(Workspace& workspace, QWidget* parent)
        : ExperimentDialog(workspace, "Sweep", "&Run", parent), m_name(new QComboBox), m_values(new QLineEdit),
          m_results(new QTabWidget), m_findings(makeLabel()), m_save(addButton("&Save…", [this] { chooseFolder(); })) {
        listAxes();
        m_name->addItem("dtype", "Half,BFloat16,Float");
        m_name->setEditable(true);
        m_name->setToolTip("An input's axis, dtype, or the name of a variable in the script, such as LAYERS.");
        m_values->setText(m_name->currentData().toString());
        m_values->setToolTip(
            "A list such as 64,197,768; a range that doubles, 64..4096; or one with a step, 100..200+10.");
        connect(m_name, &QComboBox::activated, this,
                [this](int row) { m_values->setText(m_name->itemData(row).toString()); });
        addRow("&Vary", m_name);
        addRow("&Over", m_values);
        m_results->setAccessibleName("Results of the sweep");
        m_findings->setAccessibleName("Findings of the sweep");
        m_findings->setWordWrap(true);
        m_save->setEnabled(false);
        m_body->addWidget(m_results, 1);
        m_body->addWidget(m_findings);
        say("Pick an axis or dtype, or type the name of one of the script's variables.");
        resize(1000, 780);
    }

private:
    /// Lists the first axis of each size, since equal sizes vary together.
    void listAxes() {
        const Case& source = fusion().source;
        std::set<int64_t> seen = {0, 1};
        size_t slot = 0;
        std::set<std::string> names;
        for (const Statement& statement : source.definition.statements) {
            if (!declaresInput(statement) || statement.results.empty() || slot >= source.inputs.size())
                continue;
            const std::string variable = nameOfValue(source.definition, statement.results[0]);
            const bool isItsOwn = names.insert(variable).second && !variable.starts_with("value ");
            const QString name = isItsOwn ? qt(variable) : QString::number(slot);
            for (int axis = 0; const int64_t size : source.inputs[slot++].sizes) {
                if (seen.insert(size).second)
                    m_name->addItem(name + QString("[%1]").arg(axis),
                                    QString("%1..%2").arg(std::max<int64_t>(size / 16, 2)).arg(2 * size));
                ++axis;
            }
        }
    }

    void begin() override {
        const Variation variation =
            variationFrom((m_name->currentText().trimmed() + '=' + m_values->text()).toStdString());
        start([this, variation, report = m_report, index = m_fusion](Workbench& bench) -> Worker::Continuation {
            return [this, sweep = runSweep(bench, *report, index, variation)] { present(sweep); };
        });
    }

    void present(const SweepResult& sweep) {
        m_sweep = sweep;
        while (m_results->count() > 0)
            delete m_results->widget(0);
        m_results->addTab(new SweepPlot(sweep), "Plot");
        m_results->addTab(viewOf("Plans of the sweep", sweepTable(sweep, false)), "Plans and kernel time");
        m_results->addTab(viewOf("Host times of the sweep", sweepTable(sweep, true)), "Host time");
        constexpr int maxFindings = 8;
        QStringList findings;
        for (const Span& finding : sweepFindings(sweep))
            findings << qt(finding.text);
        m_findings->setText(findings.mid(0, maxFindings).join('\n'));
        m_save->setEnabled(true);
    }

    void chooseFolder() {
        if (const QString folder = QFileDialog::getExistingDirectory(this, "Save the sweep into"); !folder.isEmpty())
            save(exportInto(OutputKind::Sweep, folder.toStdString(), sweepFiles(m_sweep)));
    }

    SweepResult m_sweep;
    QComboBox* m_name;
    QLineEdit* m_values;
    QTabWidget* m_results;
    QLabel* m_findings;
    QPushButton* m_save;
};

} // namespace

void showSweepDialog(Workspace& workspace, QWidget* parent) {
    (new SweepDialog(workspace, parent))->show();
}

} // namespace fuselens
