// One exchange with a reader or a runner, up to its Done or Failure. Whatever else may happen to the child, a
// time-out, a crash or nonsense, becomes a Failure that names the phase and the script's line.
#pragma once

#include "app/job/child.h"

namespace fuselens {

constexpr std::chrono::milliseconds watchInterval(50);

/// What bounds and watches the work on one script. The callbacks may be empty.
struct Supervision {
    double timeoutSeconds = 120;
    std::stop_token stop;
    std::function<void(const std::string& phase)> onPhase;
    Child::OutputSink onOutput;
    /// This is called every `watchInterval`. It says what the script did, once it has passed a limit that Linux cannot
    /// enforce.
    std::function<std::optional<std::string>()> findExcess;
    Clock::time_point start = Clock::now();
    mutable Clock::duration waited{}; ///< `converse` adds the time in which a runner waited for the GPU.

    Clock::time_point deadline() const;
};

/// Makes each reader and runner that is now at work time out, as if its time were up. A signal handler may call it.
void expireTimeouts();

struct Outcome {
    enum class End {
        Done,
        Failed,     ///< The child said so itself.
        NotStarted, ///< It could not be executed, or exited before its first message.
        Lost,       ///< It crashed, exited or broke the protocol.
        Stopped,    ///< It went past a limit.
        TimedOut,
        Cancelled,
    };
    End end = End::Done;
    Done done;
    Failure failure;   ///< This is set for every end but Done.
    std::string phase; ///< The child's last known phase, if it did not end the conversation itself.
};

/// Returns the Outcome of a wait for `child` that brought no line.
Outcome explain(Child::Silence silence, const Child& child, std::string_view role, const Progress& last,
                const Supervision& supervision);

/// Passes each CaseFound and Partial to `onMessage`. `role` is "reader" or "runner", and `phase` is where the child is
/// taken to be until it says otherwise.
Outcome converse(Child& child, std::string_view role, std::string phase, const Supervision& supervision,
                 const std::function<void(Message&&)>& onMessage);

} // namespace fuselens
