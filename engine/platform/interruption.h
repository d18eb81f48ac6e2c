// Undoes what would outlive the program, such as temporary folders, when a signal ends it and no destructor runs.
#pragma once

#include <functional>

namespace fuselens {

/// From now on SIGINT, SIGTERM, SIGHUP, SIGQUIT and SIGPIPE first run every InterruptHook, newest first, and then end
/// the program as they would have. A signal that the program was started to ignore, as under `nohup`, stays ignored.
void cleanUpOnSignals();

/// While the hooks are running, making or destroying one blocks. So no other thread can start new work, or report a
/// child that a hook killed as a crash.
class InterruptHook {
public:
    /// Calls `create` and registers `undo` in one step, so that a signal cannot fall between them.
    InterruptHook(const std::function<void()>& create, std::function<void()> undo);
    ~InterruptHook();
    InterruptHook(const InterruptHook&) = delete;
    InterruptHook& operator=(const InterruptHook&) = delete;

private:
    std::function<void()> m_undo;
};

} // namespace fuselens
