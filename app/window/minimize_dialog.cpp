#include "app/experiments/minimize.h"
#include "app/window/experiment_dialog.h"
#include "views/code/code_view.h"
#include "views/model/text.h"

#include <QComboBox>
#include <QFileDialog>
#include <QFormLayout>
#include <QLineEdit>
#include <QPushButton>
#include <QSpinBox>

namespace fuselens {
namespace {

using Kind = Condition::Kind;

class MinimizeDialog final : public ExperimentDialog {
public:
    MinimizeDialog(Workspace& workspace, QWidget* parent)
        : ExperimentDialog(workspace, "Minimize", "&Run", parent), m_kind(new QComboBox), m_launches(new QSpinBox),
          m_peer(new QComboBox), m_command(new QLineEdit), m_expected(new QLineEdit),
          m_repro(new CodeView("Smallest repro")),
          m_open(addButton("&Open it", [this] { m_workspace.openText(m_repro->code()); })),
          m_save(addButton("&Save…", [this] { chooseFile(); })) {
        // In the order of Kind.
        m_kind->addItems({"the result is wrong", "Fuselens crashes, in the same words", "there are too many launches",
                          "the kernels are slower than another compiler's", "a command ends as it does now"});
        m_launches->setRange(0, 1'000'000);
        m_launches->setValue(std::max(fusion().launches - 1, 0));
        m_peer->addItem("The op-by-op replay", "eager");
        m_peer->addItem("torch.compile", "compile");
        m_command->setPlaceholderText("python {}");
        m_command->setToolTip("A shell command, in which {} stands for the script. It runs unconfined.");
        m_expected->setPlaceholderText("Anything");
        addRow("Shrink &while", m_kind);
        addRow("&More launches than", m_launches);
        addRow("Com&piler", m_peer);
        addRow("Comm&and", m_command);
        addRow("It must pr&int", m_expected);
        m_body->addWidget(m_repro);
        m_open->setEnabled(false);
        m_save->setEnabled(false);
        connect(m_kind, &QComboBox::currentIndexChanged, this, &MinimizeDialog::showFields);
        showFields();
        resize(920, 640);
    }

private:
    Kind kind() const { return static_cast<Kind>(m_kind->currentIndex()); }

    void showFields() {
        m_form->setRowVisible(m_launches, kind() == Kind::Launches);
        m_form->setRowVisible(m_peer, kind() == Kind::Slower);
        m_form->setRowVisible(m_command, kind() == Kind::Command);
        m_form->setRowVisible(m_expected, kind() == Kind::Command);
    }

    void begin() override {
        const Condition condition{kind(), m_launches->value(), m_peer->currentData().toString().toStdString(),
                                  m_command->text().toStdString(), m_expected->text().toStdString()};
        start([this, condition, report = m_report, index = m_fusion](Workbench& bench) -> Worker::Continuation {
            bench.job.request.onCpu = condition.kind == Kind::Wrong && !bench.whyNoGpu.empty();
            const Minimized result = minimize(bench, *report, index, condition);
            return result.condition.empty() ? Worker::Continuation() : [this, result] {
                m_repro->setCode(qt(result.script), Language::Python);
                m_open->setEnabled(true);
                m_save->setEnabled(true);
                say(qt(describe(result)));
            };
        });
    }

    void chooseFile() {
        const QString path = QFileDialog::getSaveFileName(this, "Save the repro", "minimal.py", "Scripts (*.py)",
                                                          nullptr, QFileDialog::DontConfirmOverwrite);
        if (!path.isEmpty())
            save({OutputKind::Repro, {{path.toStdString(), m_repro->code().toStdString()}}});
    }

    QComboBox* m_kind;
    QSpinBox* m_launches;
    QComboBox* m_peer;
    QLineEdit* m_command;
    QLineEdit* m_expected;
    CodeView* m_repro;
    QPushButton* m_open;
    QPushButton* m_save;
};

} // namespace

void showMinimizeDialog(Workspace& workspace, QWidget* parent) {
    (new MinimizeDialog(workspace, parent))->show();
}

} // namespace fuselens
