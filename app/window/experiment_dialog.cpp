#include "app/window/experiment_dialog.h"

#include "views/model/text.h"
#include "views/widgets/controls.h"

#include <QDialogButtonBox>
#include <QFormLayout>
#include <QMessageBox>
#include <QPointer>
#include <QPushButton>

#include <algorithm>

namespace fuselens {

ExperimentDialog::ExperimentDialog(Workspace& workspace, const QString& title, const QString& verb, QWidget* parent)
    : QDialog(parent), m_workspace(workspace), m_report(workspace.current()->report),
      m_fusion(std::clamp(workspace.current()->fusion, 0, static_cast<int>(m_report->fusions.size()) - 1)),
      m_form(new QFormLayout), m_body(new QVBoxLayout),
      m_script(workspace.current()->source == Document::Source::Script ? workspace.current()->path : QString()),
      m_access(workspace.current()->access), m_status(makeLabel()),
      m_buttons(new QDialogButtonBox(QDialogButtonBox::Close)), m_begin(addButton(verb,
                                                                                  [this] {
                                                                                      try {
                                                                                          begin();
                                                                                      } catch (const Error& error) {
                                                                                          say(qt(error.what()), "bad");
                                                                                      }
                                                                                  })),
      m_cancel(addButton("S&top", [this] { m_stop.request_stop(); })) {
    setWindowTitle(title + " – " + qt(fusion().name));
    setAttribute(Qt::WA_DeleteOnClose);
    setMinimumWidth(600);
    m_status->setAccessibleName("Outcome");
    m_status->setWordWrap(true);
    m_status->setTextInteractionFlags(Qt::TextSelectableByMouse);
    m_begin->setDefault(true);
    auto* column = new QVBoxLayout(this);
    column->addLayout(m_form);
    column->addLayout(m_body, 1);
    column->addWidget(m_status);
    column->addWidget(m_buttons);
    connect(m_buttons, &QDialogButtonBox::rejected, this, &QDialog::close);
    connect(&workspace.jobs(), &JobQueue::phaseChanged, this, [this](const QString& phase) {
        if (m_cancel->isEnabled())
            say(phase + "…");
    });
    setRunning(false);
}

void ExperimentDialog::start(const std::function<Worker::Continuation(Workbench&)>& work) {
    m_stop = {};
    setRunning(true);
    say("Starting…");
    const bool hasGpu = m_workspace.hasGpu();
    Job job = m_workspace.makeJob(hasGpu ? Request::Action::Profile : Request::Action::Inspect);
    job.script = m_script.toStdString();
    job.access = m_access;
    const bool keepValues = m_workspace.settings().keepValues;
    job.request.preciseMath = factOf(m_report->environment, "math") == "precise";
    m_workspace.jobs().submitExperiment(
        job, m_stop, [work, hasGpu, keepValues, self = QPointer(this)](Workbench& bench) -> Worker::Continuation {
            Worker::Continuation continuation;
            QString failure;
            try {
                bench.whyNoGpu = hasGpu ? "" : "this machine has no GPU";
                bench.keepValues = keepValues;
                continuation = work(bench);
            } catch (const std::exception& error) {
                failure = qt(error.what());
            }
            return [self, continuation, failure, wasCancelled = bench.isCancelled()] {
                if (!self)
                    return;
                self->setRunning(false);
                self->say(wasCancelled ? "Cancelled." : failure, wasCancelled ? "muted" : "bad");
                if (continuation)
                    continuation();
            };
        });
}

void ExperimentDialog::save(const Export& made) {
    std::vector<std::filesystem::path> existing;
    try {
        existing = filesInTheWay(made);
    } catch (const Error& error) {
        return say(qt(error.what()), "bad");
    }
    if (!existing.empty()) {
        QMessageBox question(QMessageBox::Warning, "Overwrite?", qt(describeInTheWay(existing)) + ". Overwrite?",
                             QMessageBox::Yes | QMessageBox::No, this);
        question.setTextFormat(Qt::PlainText);
        question.setDefaultButton(QMessageBox::No);
        if (question.exec() != QMessageBox::Yes)
            return say("Nothing was written.");
    }
    start([this, made](Workbench&) -> Worker::Continuation {
        writeExport(made);
        return [this, text = qt(describeWritten(made) + ". " + joined(made.notes, " "))] { say(text.trimmed()); };
    });
}

void ExperimentDialog::say(const QString& text, const char* role) {
    // A compiler's log can be longer than the screen.
    constexpr int maxLines = 12;
    m_status->setText(text.section('\n', 0, maxLines - 1));
    setRole(m_status, role);
}

void ExperimentDialog::addRow(const QString& label, QWidget* field, QWidget* beside) {
    field->setAccessibleName(QString(label).remove('&'));
    if (beside == nullptr)
        return m_form->addRow(label + ':', field);
    auto* row = new QHBoxLayout;
    row->addWidget(field, 1);
    row->addWidget(beside);
    m_form->addRow(QString(label).remove('&') + ':', row);
}

QPushButton* ExperimentDialog::addButton(const QString& text, const std::function<void()>& command) {
    QPushButton* const button = m_buttons->addButton(text, QDialogButtonBox::ActionRole);
    connect(button, &QPushButton::clicked, this, command);
    return button;
}

void ExperimentDialog::setRunning(bool isRunning) {
    m_begin->setEnabled(!isRunning);
    m_cancel->setEnabled(isRunning);
}

} // namespace fuselens
