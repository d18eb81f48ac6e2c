#include "engine/platform/interruption.h"

#include <atomic>
#include <csignal>
#include <mutex>
#include <semaphore.h>
#include <thread>
#include <unistd.h>
#include <vector>

namespace fuselens {
namespace {

struct Registry {
    std::mutex mutex;
    std::vector<const std::function<void()>*> undos;
};

/// It is never destroyed, since a signal may arrive while the program exits.
Registry& registry() {
    static auto* const instance = new Registry;
    return *instance;
}

// A signal handler may not allocate or lock, so it only wakes the thread that cleans up.
sem_t signalArrived;
std::atomic<int> fatalSignal = 0;

void onFatalSignal(int signal) {
    fatalSignal = signal;
    ::sem_post(&signalArrived);
    // The thread whose write raised SIGPIPE would otherwise go on to report a failed write.
    if (signal == SIGPIPE)
        while (true)
            ::pause();
}

void cleanUpAndDie() {
    while (::sem_wait(&signalArrived) != 0) {
    }
    Registry& hooks = registry();
    const std::scoped_lock lock(hooks.mutex);
    for (auto undo = hooks.undos.rbegin(); undo != hooks.undos.rend(); ++undo)
        (**undo)();
    const int signal = fatalSignal;
    std::signal(signal, SIG_DFL);
    ::raise(signal);
    // The first process of a container is immune to its own signals, so it exits with the code that a shell would show.
    constexpr int signalExitBase = 128;
    ::_exit(signalExitBase + signal);
}

} // namespace

void cleanUpOnSignals() {
    ::sem_init(&signalArrived, 0, 0);
    std::thread(cleanUpAndDie).detach();
    for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE})
        if (std::signal(signal, onFatalSignal) == SIG_IGN)
            std::signal(signal, SIG_IGN);
}

InterruptHook::InterruptHook(const std::function<void()>& create, std::function<void()> undo)
    : m_undo(std::move(undo)) {
    const std::scoped_lock lock(registry().mutex);
    create();
    registry().undos.push_back(&m_undo);
}

InterruptHook::~InterruptHook() {
    const std::scoped_lock lock(registry().mutex);
    std::erase(registry().undos, &m_undo);
}

} // namespace fuselens
