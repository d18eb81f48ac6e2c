#include "app/window/worker.h"

namespace fuselens {

Worker::Worker() {
    m_thread.setMaxThreadCount(1);
}

Worker::~Worker() {
    m_thread.clear();
    m_thread.waitForDone();
}

void Worker::run(std::function<Continuation()> task) {
    m_thread.start([this, task = std::move(task)] {
        Continuation continuation;
        try {
            continuation = task();
        } catch (const std::exception& error) {
            continuation = [this, message = QString::fromUtf8(error.what())] { Q_EMIT failed(message); };
        }
        post([this, continuation = std::move(continuation)] {
            if (continuation)
                continuation();
            if (--m_pending == 0)
                Q_EMIT busyChanged();
        });
    });
    if (m_pending++ == 0)
        Q_EMIT busyChanged();
}

void Worker::post(Continuation continuation) {
    QMetaObject::invokeMethod(this, std::move(continuation), Qt::QueuedConnection);
}

} // namespace fuselens
