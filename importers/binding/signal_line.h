// Tells the parent which line a script was on when a signal ended it. The limited API cannot walk Python's frames from
// a signal handler, but `faulthandler` can print them, and it then passes the signal on to the handler here.
#pragma once

#include <string>

namespace fuselens {

/// Call it before enabling `faulthandler`, whose output must go to the file `tracebackDescriptor`. On a fatal signal or
/// SIGTERM, a Progress with `phase` and the innermost line in `fileName` is sent, and the signal then ends the process.
void sendLineOnSignals(int tracebackDescriptor, const std::string& fileName, const std::string& phase);

/// While this lives, a signal sends no line, because that would land in the middle of another message.
class SignalLinePause {
public:
    SignalLinePause();
    SignalLinePause(const SignalLinePause&) = delete;
    SignalLinePause& operator=(const SignalLinePause&) = delete;
    ~SignalLinePause();
};

} // namespace fuselens
