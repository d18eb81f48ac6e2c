// Tells the parent on which line a script stood when a signal ended it. Python's frames cannot be walked from a signal
// handler through the limited API, but `faulthandler` can print them, and then passes the signal on to the handler
// here.
#pragma once

#include <string>

namespace fuselens {

/// Call it before enabling `faulthandler`, whose output must go to the file `tracebackDescriptor`. On a fatal signal or
/// SIGTERM, a Progress with `phase` and the innermost line in `fileName` is sent, and the signal takes its course.
void sendLineOnSignals(int tracebackDescriptor, const std::string& fileName, const std::string& phase);

/// While one lives a signal sends nothing, since it would land inside another message.
class LastWordsHeld {
public:
    LastWordsHeld();
    LastWordsHeld(const LastWordsHeld&) = delete;
    LastWordsHeld& operator=(const LastWordsHeld&) = delete;
    ~LastWordsHeld();
};

} // namespace fuselens
