// A thread that runs tasks one after another, off the window's thread, and hands their results back to it.
#pragma once

#include <QObject>
#include <QThreadPool>

#include <functional>

namespace fuselens {

/// Its destructor waits for the running task and drops the rest, so declare it after whatever its tasks use.
class Worker final : public QObject {
    Q_OBJECT

public:
    /// A task returns what is left for the window's thread to do. It may be empty.
    using Continuation = std::function<void()>;

    Worker();
    ~Worker() override;

    /// An exception from the task becomes the signal `failed`.
    void run(std::function<Continuation()> task);
    /// Lets a task have the window's thread do something before the task ends.
    void post(Continuation continuation);
    bool isBusy() const { return m_pending > 0; }

Q_SIGNALS:
    void failed(const QString& message);
    void busyChanged();

private:
    QThreadPool m_thread;
    int m_pending = 0;
};

} // namespace fuselens
