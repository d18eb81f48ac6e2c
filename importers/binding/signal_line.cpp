#include "importers/binding/signal_line.h"

#include "engine/report/json.h"

#include <algorithm>
#include <array>
#include <csignal>
#include <string_view>

#include <unistd.h>

namespace fuselens {
namespace {

// A handler may not allocate, so all that it needs is made beforehand.
struct Prepared {
    int tracebackDescriptor = -1;
    std::string frameMarker; ///< The text that precedes a line number in a traceback.
    std::string messageHead; ///< The message is the head, the line number and the tail.
    std::string messageTail;
    std::array<char, 1 << 16> traceback;
};

Prepared prepared;
volatile std::sig_atomic_t held = 0;

std::string_view innermostLine() {
    const ssize_t size = pread(prepared.tracebackDescriptor, prepared.traceback.data(), prepared.traceback.size(), 0);
    std::string_view text(prepared.traceback.data(), std::max<ssize_t>(size, 0));
    const size_t marker = text.find(prepared.frameMarker);
    if (marker == std::string_view::npos)
        return {};
    text.remove_prefix(marker + prepared.frameMarker.size());
    return text.substr(0, text.find_first_not_of("0123456789"));
}

void sendLine(int signal) {
    const std::string_view line = innermostLine();
    if (!line.empty() && held == 0)
        for (const std::string_view part :
             std::array<std::string_view, 3>{prepared.messageHead, line, prepared.messageTail})
            if (write(messageDescriptor, part.data(), part.size()) < 0)
                break;
    std::signal(signal, SIG_DFL);
    std::raise(signal);
}

} // namespace

void sendLineOnSignals(int tracebackDescriptor, const std::string& fileName, const std::string& phase) {
    constexpr int placeholder = 987654321;
    const std::string digits = std::to_string(placeholder);
    const std::string message = toJson(Message{Progress{phase, placeholder}});
    const size_t position = message.find(digits);
    ensure(position != std::string::npos, "a Progress carries its line");
    prepared.tracebackDescriptor = tracebackDescriptor;
    prepared.frameMarker = "File \"" + fileName + "\", line ";
    prepared.messageHead = message.substr(0, position);
    prepared.messageTail = message.substr(position + digits.size()) + "\n";

    struct sigaction action = {};
    action.sa_handler = sendLine;
    // After a stack overflow only the alternate stack of `faulthandler` is usable.
    action.sa_flags = SA_ONSTACK | SA_NODEFER;
    for (const int signal : {SIGSEGV, SIGFPE, SIGABRT, SIGBUS, SIGILL, SIGTERM})
        sigaction(signal, &action, nullptr);
}

SignalLinePause::SignalLinePause() {
    held = 1;
}

SignalLinePause::~SignalLinePause() {
    held = 0;
}

} // namespace fuselens
