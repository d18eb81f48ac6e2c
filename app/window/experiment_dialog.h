// The frame of the dialogs for exports and minimizing. It runs their work in the window's job queue,
// and stays open with the reason when that is refused, so that nothing the user has typed is lost.
#pragma once

#include "app/window/experiment_job.h"

#include <QDialog>

class QDialogButtonBox;
class QFormLayout;
class QLabel;
class QPushButton;
class QVBoxLayout;

namespace fuselens {

class ExperimentDialog : public QDialog {
public:
    ~ExperimentDialog() override { m_stop.request_stop(); }

protected:
    /// The dialog is about the Workspace's current fusion, as it is now. `verb` names the button that calls `begin`.
    ExperimentDialog(Workspace& workspace, const QString& title, const QString& verb, QWidget* parent);

    virtual void begin() = 0;

    /// `work` runs on another thread, and may outlive the dialog: only its Continuation, which is then dropped, may use
    /// it.
    void start(const std::function<Worker::Continuation(Workbench&)>& work);
    /// Asks before it replaces a file.
    void save(const Export& made);
    void say(const QString& text, const char* role = "muted");

    /// The label is the field's accessible name too.
    void addRow(const QString& label, QWidget* field, QWidget* beside = nullptr);
    QPushButton* addButton(const QString& text, const std::function<void()>& command);
    const FusionReport& fusion() const { return m_report->fusions[m_fusion]; }

    Workspace& m_workspace;
    const std::shared_ptr<const Report> m_report;
    const int m_fusion;
    QFormLayout* const m_form;
    QVBoxLayout* const m_body; ///< This lies below the form.

private:
    void setRunning(bool isRunning);

    ExperimentSubject m_subject;
    QLabel* m_status;
    QDialogButtonBox* m_buttons;
    QPushButton* m_begin;
    QPushButton* m_cancel;
    std::stop_source m_stop;
};

// Each opens beside the window, and deletes itself when it is closed. `segment` is the selected one, or -1.
void showExportDialog(Workspace& workspace, int segment, QWidget* parent);
void showMinimizeDialog(Workspace& workspace, QWidget* parent);

} // namespace fuselens
