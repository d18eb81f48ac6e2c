// The whole window at 1920×1080 on fusions of 10,000 ops: how soon the graph is drawn, how long a frame takes while
// panning, and the longest that the window's thread is held up. The arguments are those of ChainShape.
// `step` does the same for a model's step.
// Counters that end in `cpu_ms` are the window thread's own time, which other load on the machine leaves alone.
#include "app/system/files.h"
#include "app/window/inspector.h"
#include "app/window/main_window.h"
#include "engine/platform/files.h"
#include "engine/report/json.h"
#include "tests/window/made_reports.h"
#include "views/code/code_panel.h"
#include "views/graph/graph_panel.h"
#include "views/graph/graph_view.h"
#include "views/overview/overview_panel.h"

#include <QApplication>
#include <QWheelEvent>
#include <benchmark/benchmark.h>

#include <ctime>

namespace fuselens {
namespace {

constexpr int opCount = 10'000;

struct Moment {
    double wallMs = read(CLOCK_MONOTONIC);
    double cpuMs = read(CLOCK_THREAD_CPUTIME_ID);

    static double read(clockid_t clock) {
        timespec time{};
        clock_gettime(clock, &time);
        return 1e3 * static_cast<double>(time.tv_sec) + 1e-6 * static_cast<double>(time.tv_nsec);
    }
};

/// The longest time between two calls of `lap`.
class LongestLap {
public:
    void lap() {
        const Moment start = std::exchange(m_last, Moment());
        m_wallMs = std::max(m_wallMs, m_last.wallMs - start.wallMs);
        m_cpuMs = std::max(m_cpuMs, m_last.cpuMs - start.cpuMs);
    }
    void restart() { m_last = {}; }
    void report(benchmark::State& state, const std::string& name) const {
        state.counters[name + "_ms"] = m_wallMs;
        state.counters[name + "_cpu_ms"] = m_cpuMs;
    }

private:
    Moment m_last;
    double m_wallMs = 0;
    double m_cpuMs = 0;
};

Report chainOf(const benchmark::State& state) {
    const int segments = static_cast<int>(state.range(0));
    Report report = chainReport(
        {segments, opCount / segments - 1, 0, static_cast<int>(state.range(1)), static_cast<int>(state.range(2))});
    addTimings(report.fusions.front());
    return report;
}

/// An empty window, and a Report in a file.
class Session {
public:
    Session(const Report& report, LongestLap& stalls)
        : window({Installation::current(), QString::fromStdString(m_folder.file("runs.db"))}, {},
                 MainWindow::Memory::Forgets) {
        writeFile(m_folder.file("report.json"), toJson(report));
        window.resize(1920, 1080);
        window.show();
        QApplication::processEvents();
        QObject::connect(&m_heartbeat, &QTimer::timeout, [&stalls] { stalls.lap(); });
        m_heartbeat.start(1);
        stalls.restart();
    }

    GraphView& graph() { return *window.inspector().graph->view(); }

    /// Returns once the graph has been painted, with Graphviz's layout or the one that stands in for it.
    void open() {
        window.workspace().open(QString::fromStdString(m_folder.file("report.json")));
        while (graph().scene().nodes.empty() || !window.panels().isSettled())
            QApplication::processEvents(QEventLoop::WaitForMoreEvents);
        QApplication::processEvents();
    }

    void settle() {
        do
            QApplication::processEvents(QEventLoop::WaitForMoreEvents);
        while (!window.isSettled());
        QApplication::processEvents();
    }

private:
    ScratchFolder m_folder;
    QTimer m_heartbeat;

public:
    MainWindow window;
};

/// The time includes reading the Report's file.
void draw(benchmark::State& state) {
    LongestLap stalls;
    for ([[maybe_unused]] auto iteration : state) {
        Session session(chainOf(state), stalls);
        const Moment start;
        session.open();
        state.SetIterationTime((Moment().wallMs - start.wallMs) / 1e3);
        session.settle();
        state.counters["graphviz_done_ms"] = Moment().wallMs - start.wallMs;
    }
    stalls.report(state, "stall");
}

/// Opens the largest thing there is to open, then selects ops far apart, with the CUDA and then the IR on show.
void explore(benchmark::State& state) {
    LongestLap stalls;
    Session session(chainOf(state), stalls);
    session.open();
    MainWindow& window = session.window;
    for ([[maybe_unused]] auto iteration : state) {
        window.inspector().raisePanel("code");
        window.inspector().graph->openSelectedCard();
        session.settle();
        for (const auto listing : {CodePanel::Listing::Cuda, CodePanel::Listing::Ir}) {
            window.inspector().code->showListing(listing);
            session.settle();
            for (int op = 1; op < opCount; op += opCount / 10) {
                window.panels().select(selectOps(*window.panels().shown(), {op}));
                session.settle();
            }
        }
    }
    stalls.report(state, "stall");
}

/// One iteration is one frame. The last argument is the zoom in percent; 0 fits the whole graph.
void pan(benchmark::State& state) {
    LongestLap stalls;
    Session session(chainOf(state), stalls);
    session.open();
    session.settle();
    GraphView& graph = session.graph();
    graph.fit();
    while (100 * graph.zoom() < static_cast<double>(state.range(3)))
        graph.zoomIn();
    QApplication::processEvents();
    LongestLap frames;
    int frame = 0;
    for ([[maybe_unused]] auto iteration : state) {
        const QPoint turn(0, frame++ / 20 % 2 == 0 ? 30 : -30);
        QWheelEvent wheel({}, {}, {}, turn, {}, {}, Qt::NoScrollPhase, false);
        QApplication::sendEvent(&graph, &wheel);
        QApplication::processEvents();
        frames.lap();
    }
    frames.report(state, "worst");
}

/// Opens a model's recorded step. Then it visits each row of the Overview beside each view of the step, filters the
/// rows, and ranks them in one list. The argument is the number of layers, each of which makes 32 calls.
void step(benchmark::State& state) {
    constexpr int blocks = 8;
    LongestLap stalls;
    for ([[maybe_unused]] auto iteration : state) {
        Session session(stepReport({static_cast<int>(state.range(0)), blocks, true}), stalls);
        const Moment start;
        session.open();
        state.SetIterationTime((Moment().wallMs - start.wallMs) / 1e3);
        MainWindow& window = session.window;
        for (const auto& [top, bottom] : {std::pair("overview", "graph"), {"roofline", "step"}, {"memory", "step"}}) {
            window.inspector().raisePanel(top);
            window.inspector().raisePanel(bottom);
            for (int row = 0; row < std::ssize(window.panels().scope().overview->rows); ++row) {
                if (window.panels().scope().overview->rows[row].kind != OverviewRow::Kind::Segment)
                    window.navigator().pickRow(row);
                session.settle();
            }
        }
        window.inspector().raisePanel("overview");
        for (const char* text : {"b", "block", "block3", ""}) {
            window.inspector().overview->setFilter(text);
            session.settle();
        }
        window.navigator().setGrouping(Overview::Grouping::Flat);
        session.settle();
    }
    stalls.report(state, "stall");
}

void shapes(benchmark::internal::Benchmark* benchmark) {
    benchmark->ArgNames({"segments", "skip", "lanes"})->Unit(benchmark::kMillisecond);
    benchmark->Args({1, 0, 1})->Args({100, 3, 1})->Args({1000, 3, 1})->Args({1000, 100, 1})->Args({1000, 0, 25});
}

BENCHMARK(draw)->Apply(shapes)->UseManualTime()->Iterations(3);
BENCHMARK(explore)->Apply(shapes)->Iterations(1);
BENCHMARK(step)->ArgName("layers")->Arg(32)->Unit(benchmark::kMillisecond)->UseManualTime()->Iterations(3);
BENCHMARK(pan)
    ->ArgNames({"segments", "skip", "lanes", "zoom"})
    ->ArgsProduct({{1000}, {100}, {1, 25}, {0, 30, 45, 100}})
    ->Unit(benchmark::kMillisecond)
    ->Iterations(120);

} // namespace
} // namespace fuselens

int main(int argc, char** argv) {
    benchmark::Initialize(&argc, argv);
    if (qEnvironmentVariableIsEmpty("DISPLAY"))
        qputenv("QT_QPA_PLATFORM", "offscreen");
    const QApplication application(argc, argv);
    fuselens::applyTheme(fuselens::Appearance::Light);
    benchmark::RunSpecifiedBenchmarks();
}
