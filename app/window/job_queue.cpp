#include "app/window/job_queue.h"

#include "app/job/job_pool.h"
#include "views/model/text.h"

namespace fuselens {
namespace {

using namespace std::chrono_literals;

constexpr auto outputInterval = 200ms;
constexpr size_t maxOutputBytes = 32 << 10;
/// Each partial Report is a copy of the whole, so beyond a script's first fusions they are sent no oftener than this.
constexpr auto reportInterval = 500ms;
constexpr int eagerlyReportedFusions = 4;

JobResult runOrder(const JobQueue::Order& order, RunnerClient& runner, const JobObserver& observer) {
    const std::stop_token stop = order.stop.get_token();
    if (stop.stop_requested())
        return {.cancelled = true};
    return order.earlier ? rerunJob(*order.earlier, order.job, runner, observer, stop)
                         : runJob(order.job, runner, observer, stop);
}

void keepEndOf(std::string& output, std::string_view more) {
    output += more;
    if (output.size() > 2 * maxOutputBytes)
        output.erase(0, output.size() - maxOutputBytes);
}

} // namespace

JobQueue::JobQueue() {
    connect(&m_outputTimer, &QTimer::timeout, this, &JobQueue::deliverOutput);
    connect(&m_worker, &Worker::failed, this, &JobQueue::failed);
    connect(&m_worker, &Worker::busyChanged, this, [this] {
        if (isBusy()) {
            m_outputTimer.start(outputInterval);
        } else {
            m_outputTimer.stop();
            m_stops.clear();
        }
        Q_EMIT busyChanged();
    });
}

JobQueue::~JobQueue() {
    cancelAll();
}

void JobQueue::submit(const Order& order) {
    m_stops.push_back(order.stop);
    m_worker.run([this, order]() -> Worker::Continuation {
        auto result = std::make_shared<JobResult>(runOrder(order, m_runner, observerOf(order)));
        const std::lock_guard lock(m_outputMutex);
        m_outputSink = nullptr;
        return [order, result, output = qt(std::exchange(m_output, {}))] {
            if (order.onOutput && !output.isEmpty())
                order.onOutput(output);
            order.onEnd(*result);
        };
    });
}

void JobQueue::submitAll(std::vector<Order> orders, const std::function<void(bool)>& onBatch) {
    for (const Order& order : orders)
        m_stops.push_back(order.stop);
    m_worker.run([this, orders = std::move(orders), onBatch]() -> Worker::Continuation {
        std::vector<std::string> outputs(orders.size());
        std::vector<Worker::Continuation> batch;
        Clock::time_point lastBatch = Clock::now();
        const auto takeBatch = [&](bool isLast) {
            lastBatch = Clock::now();
            return [ends = std::exchange(batch, {}), onBatch, isLast] {
                for (const Worker::Continuation& end : ends)
                    end();
                onBatch(isLast);
            };
        };
        const auto work = [&](size_t script, RunnerClient& runner, const std::stop_token&) {
            return runOrder(orders[script], runner,
                            {.onOutput = [&](std::string_view text) { keepEndOf(outputs[script], text); }});
        };
        const auto take = [&](size_t script, JobResult& result) {
            batch.emplace_back([order = orders[script], output = qt(outputs[script]),
                                kept = std::make_shared<JobResult>(std::move(result))] {
                if (order.onOutput && !output.isEmpty())
                    order.onOutput(output);
                order.onEnd(*kept);
            });
            if (Clock::now() > lastBatch + reportInterval) {
                m_worker.post(takeBatch(false));
                m_worker.post([this, text = QString("%1 of %2 scripts done").arg(script + 1).arg(orders.size())] {
                    Q_EMIT phaseChanged(text);
                });
            }
            return true;
        };
        runInPool(orders.size(), defaultWorkers(orders.front().job.request), work, take);
        return takeBatch(true);
    });
}

void JobQueue::submitExperiment(const Job& job, const std::stop_source& stop,
                                const std::function<Worker::Continuation(Workbench&)>& work) {
    m_stops.push_back(stop);
    m_worker.run([this, order = Order{job, nullptr, stop}, work] {
        Workbench bench(order.job, m_runner, {.onPhase = observerOf(order).onPhase}, order.stop.get_token());
        return work(bench);
    });
}

void JobQueue::cancelAll() {
    for (const std::stop_source& stop : m_stops)
        stop.request_stop();
}

JobObserver JobQueue::observerOf(const Order& order) {
    struct Pace {
        int fusion = 0;
        Clock::time_point lastReport;
    };
    const auto pace = std::make_shared<Pace>();
    JobObserver observer;
    observer.onPhase = [this, pace](const std::string& phase, int fusion, int fusions) {
        pace->fusion = fusion;
        const QString place = fusions > 1 ? QString(" (fusion %1 of %2)").arg(fusion + 1).arg(fusions) : QString();
        m_worker.post([this, text = qt(phase) + place] { Q_EMIT phaseChanged(text); });
    };
    observer.onOutput = [this, &order](std::string_view text) {
        const std::lock_guard lock(m_outputMutex);
        m_outputSink = order.onOutput;
        keepEndOf(m_output, text);
    };
    observer.onReport = [this, &order, pace](const Report& report) {
        if (!order.onReport ||
            (pace->fusion >= eagerlyReportedFusions && Clock::now() < pace->lastReport + reportInterval))
            return;
        pace->lastReport = Clock::now();
        m_worker.post([onReport = order.onReport, copy = std::make_shared<Report>(report)] { onReport(copy); });
    };
    return observer;
}

void JobQueue::deliverOutput() {
    std::unique_lock lock(m_outputMutex);
    const QString text = qt(std::exchange(m_output, {}));
    const auto sink = m_outputSink;
    lock.unlock();
    if (sink && !text.isEmpty())
        sink(text);
}

} // namespace fuselens
