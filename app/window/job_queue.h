// Runs the window's jobs one at a time, off its thread, with one runner between them.
#pragma once

#include "app/experiments/workbench.h"
#include "app/window/worker.h"

#include <QTimer>

#include <mutex>

namespace fuselens {

class JobQueue final : public QObject {
    Q_OBJECT

public:
    /// The callbacks come on the window's thread, and all except the last may be empty.
    struct Order {
        Job job;
        std::shared_ptr<const Report> earlier; ///< If set, its Cases are run again and no script is read.
        std::stop_source stop;
        std::function<void(std::shared_ptr<const Report>)> onReport;
        std::function<void(const QString& text)> onOutput;
        std::function<void(JobResult&)> onEnd;
    };

    JobQueue();
    ~JobQueue() override;

    void submit(const Order& order);
    /// Works on several scripts at once. Their results come in batches, each followed by `onBatch`, and no Order gets
    /// `onReport`.
    void submitAll(std::vector<Order> orders, const std::function<void(bool isLast)>& onBatch);
    /// Queues `work` among the jobs. It shares their runner.
    void submitExperiment(const Job& job, const std::stop_source& stop,
                          const std::function<Worker::Continuation(Workbench&)>& work);
    /// Each job still ends through its `onEnd`, with what it had.
    void cancelAll();
    bool isBusy() const { return m_worker.isBusy(); }

Q_SIGNALS:
    void phaseChanged(const QString& phase);
    void busyChanged();
    void failed(const QString& message);

private:
    JobObserver observerOf(const Order& order);
    void deliverOutput();

    RunnerClient m_runner;
    std::vector<std::stop_source> m_stops;
    // Output is collected and delivered a few times a second, or a script that prints without end would swamp the
    // event loop.
    std::mutex m_outputMutex;
    std::string m_output;
    std::function<void(const QString&)> m_outputSink;
    QTimer m_outputTimer;
    Worker m_worker;
};

} // namespace fuselens
