#include "app/window/experiment_job.h"

#include "views/model/text.h"

#include <QMessageBox>
#include <QPointer>

#include <algorithm>

namespace fuselens {

std::optional<ExperimentSubject> currentSubject(const Workspace& workspace) {
    const Document* const document = workspace.current();
    if (document == nullptr || document->report->fusions.empty())
        return std::nullopt;
    return ExperimentSubject{
        document->report, std::clamp(document->fusion, 0, static_cast<int>(document->report->fusions.size()) - 1),
        document->source == Document::Source::Script ? document->path : QString(), document->access};
}

void startExperiment(Workspace& workspace, const ExperimentSubject& subject, const std::stop_source& stop,
                     QObject* owner, const std::function<Worker::Continuation(Workbench&)>& work,
                     const std::function<void(const QString&, bool)>& onEnd) {
    const bool hasGpu = workspace.hasGpu();
    Job job = workspace.makeJob(hasGpu ? Request::Action::Profile : Request::Action::Inspect);
    job.script = subject.script.toStdString();
    job.access = subject.access;
    job.request.preciseMath = factOf(subject.report->environment, "math") == "precise";
    const bool keepValues = workspace.settings().keepValues;
    workspace.jobs().submitExperiment(
        job, stop,
        [work, onEnd, hasGpu, keepValues, alive = QPointer(owner)](Workbench& bench) -> Worker::Continuation {
            Worker::Continuation continuation;
            QString failure;
            try {
                bench.whyNoGpu = hasGpu ? "" : "this machine has no GPU";
                bench.keepValues = keepValues;
                continuation = work(bench);
            } catch (const std::exception& error) {
                failure = qt(error.what());
            }
            return [alive, onEnd, continuation, failure, wasCancelled = bench.isCancelled()] {
                if (!alive)
                    return;
                onEnd(failure, wasCancelled);
                if (continuation)
                    continuation();
            };
        });
}

bool mayWrite(const Export& made, QWidget* parent) {
    const std::vector<std::filesystem::path> existing = filesInTheWay(made);
    if (existing.empty())
        return true;
    QMessageBox question(QMessageBox::Warning, "Overwrite?", qt(describeInTheWay(existing)) + ". Overwrite?",
                         QMessageBox::Yes | QMessageBox::No, parent);
    question.setTextFormat(Qt::PlainText);
    question.setDefaultButton(QMessageBox::No);
    return question.exec() == QMessageBox::Yes;
}

} // namespace fuselens
