// The parent's end of host/protocol.h. Once the host has died, every call throws an Error with its last words.
#pragma once

#include "engine/platform/files.h"
#include "tests/emulator/host/protocol.h"

namespace fuselens::emulator {

class HostProcess {
public:
    HostProcess();
    ~HostProcess();

    void send(const Command& command) { send(&command, sizeof command); }
    void send(const void* data, uint64_t bytes);
    /// For destructors: if the host has died, the next call says so.
    void sendQuietly(const Command& command) const noexcept { sendAll(m_socket, &command, sizeof command); }
    void receive(void* data, uint64_t bytes);
    uint64_t receiveAnswer();

    /// For files that the host is to read.
    const ScratchFolder& folder() const { return m_folder; }

private:
    [[noreturn]] void throwLastWords() const;

    ScratchFolder m_folder;
    int m_socket = -1;
    int m_process = 0;
};

} // namespace fuselens::emulator
