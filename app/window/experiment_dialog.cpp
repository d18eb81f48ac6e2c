#include "app/window/experiment_dialog.h"

#include "views/model/text.h"
#include "views/widgets/controls.h"

#include <QDialogButtonBox>
#include <QFormLayout>
#include <QPushButton>

#include <algorithm>

namespace fuselens {

ExperimentDialog::ExperimentDialog(Workspace& workspace, const QString& title, const QString& verb, QWidget* parent)
    : QDialog(parent), m_workspace(workspace), m_report(workspace.current()->report),
      m_fusion(std::clamp(workspace.current()->fusion, 0, static_cast<int>(m_report->fusions.size()) - 1)),
      m_form(new QFormLayout), m_body(new QVBoxLayout), m_subject(currentSubject(workspace).value()),
      m_status(makeLabel()), m_buttons(new QDialogButtonBox(QDialogButtonBox::Close)),
      m_begin(addButton(verb,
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
    startExperiment(m_workspace, m_subject, m_stop, this, work, [this](const QString& failure, bool wasCancelled) {
        setRunning(false);
        say(wasCancelled ? "Cancelled." : failure, wasCancelled ? "muted" : "bad");
    });
}

void ExperimentDialog::save(const Export& made) {
    try {
        if (!mayWrite(made, this))
            return say("Nothing was written.");
    } catch (const Error& error) {
        return say(qt(error.what()), "bad");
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
