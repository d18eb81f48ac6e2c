// Runs an experiment or an export in the window's job queue, with the user's settings.
#pragma once

#include "app/export/export.h"
#include "app/window/workspace.h"

class QWidget;

namespace fuselens {

/// A fusion as it was when the user asked for something. The Workspace may move on meanwhile.
struct ExperimentSubject {
    std::shared_ptr<const Report> report;
    int index = 0;
    QString script; ///< This is empty for a Report.
    ScriptAccess access;

    const FusionReport& fusion() const { return report->fusions[index]; }
};

/// Returns nothing unless the Workspace shows a fusion.
std::optional<ExperimentSubject> currentSubject(const Workspace& workspace);

/// `work` runs on another thread. Then, on the window's thread and only if `owner` still exists, `onEnd` is told of any
/// failure, and the work's Continuation is called.
void startExperiment(Workspace& workspace, const ExperimentSubject& subject, const std::stop_source& stop,
                     QObject* owner, const std::function<Worker::Continuation(Workbench&)>& work,
                     const std::function<void(const QString& failure, bool wasCancelled)>& onEnd);

/// Asks before earlier outputs are replaced. It throws Error(BadInput) for any other file that is in the way.
bool mayWrite(const Export& made, QWidget* parent);

} // namespace fuselens
