#include "views/graph/layout_job.h"

#include "engine/platform/error.h"
#include "views/layout/layers.h"

#include <QProcess>

namespace fuselens {
namespace {

using namespace std::chrono_literals;

/// If Graphviz takes longer than this, a simple layout stands in, so that the user does not wait at an empty view.
constexpr auto patience = 750ms;
/// After this long the user has settled into the plain layout, and a better one would only disturb.
constexpr auto deadline = 15s;

std::optional<Diagram> answerOf(QProcess& process, const Diagram& asked) {
    if (process.exitStatus() != QProcess::NormalExit || process.exitCode() != 0)
        return std::nullopt;
    try {
        return parseLayoutOf(asked, process.readAllStandardOutput().toStdString());
    } catch (const Error&) {
        return std::nullopt;
    }
}

} // namespace

LayoutJob::LayoutJob(QString program) : m_program(std::move(program)) {
    m_patience.setSingleShot(true);
    m_deadline.setSingleShot(true);
    connect(&m_patience, &QTimer::timeout, this, &LayoutJob::answerPlainly);
    connect(&m_deadline, &QTimer::timeout, this, &LayoutJob::cancel);
}

LayoutJob::~LayoutJob() {
    cancel();
    for (QProcess* dying : findChildren<QProcess*>())
        dying->waitForFinished();
}

void LayoutJob::start(Diagram diagram) {
    cancel();
    m_diagram = std::move(diagram);
    m_process = new QProcess(this);
    m_process->setStandardErrorFile(QProcess::nullDevice());
    connect(m_process, &QProcess::finished, this, &LayoutJob::finish);
    connect(m_process, &QProcess::started, this, [this] {
        m_process->write(QByteArray::fromStdString(diagramText(m_diagram)));
        m_process->closeWriteChannel();
    });
    connect(m_process, &QProcess::errorOccurred, this, [this](QProcess::ProcessError error) {
        if (error == QProcess::FailedToStart)
            finish();
    });
    m_patience.start(patience);
    m_deadline.start(deadline);
    m_process->start(m_program, {});
}

void LayoutJob::cancel() {
    m_patience.stop();
    m_deadline.stop();
    QProcess* const process = std::exchange(m_process, nullptr);
    if (!process)
        return;
    process->disconnect(this);
    if (process->state() == QProcess::NotRunning)
        return process->deleteLater();
    connect(process, &QProcess::finished, process, &QObject::deleteLater);
    process->kill();
}

void LayoutJob::finish() {
    const std::optional<Diagram> answer = answerOf(*m_process, m_diagram);
    const bool unanswered = m_patience.isActive();
    cancel();
    if (answer)
        Q_EMIT laidOut(*answer, false);
    else if (unanswered)
        answerPlainly();
}

void LayoutJob::answerPlainly() {
    Diagram plain = m_diagram;
    layOut(plain, placeInLayers);
    Q_EMIT laidOut(plain, true);
}

} // namespace fuselens
