#include "app/window/worker.h"

namespace fuselens {

Worker::Worker() {
    m_thread.setMaxThreadCount(1);
}

Worker::~Worker() {
    m_thread.clear();
    m_thread.waitForDone();
}

void Worker::run(std::function<Sequel()> task) {
    m_thread.start([this, task = std::move(task)] {
        Sequel sequel;
        try {
            sequel = task();
        } catch (const std::exception& error) {
            sequel = [this, message = QString::fromUtf8(error.what())] { Q_EMIT failed(message); };
        }
        post([this, sequel = std::move(sequel)] {
            if (sequel)
                sequel();
            if (--m_pending == 0)
                Q_EMIT busyChanged();
        });
    });
    if (m_pending++ == 0)
        Q_EMIT busyChanged();
}

void Worker::post(Sequel sequel) {
    QMetaObject::invokeMethod(this, std::move(sequel), Qt::QueuedConnection);
}

} // namespace fuselens
