// How an Emulator drives its host process: Commands on a socket, which is the host's standard input. Only some are
// answered, so a fault shows at the next one that is, as on a GPU. A fault ends the host, with a report on stderr.
#pragma once

#include <array>
#include <cerrno>
#include <cstdint>
#include <sys/socket.h>

namespace fuselens::emulator {

struct Command {
    enum class Action : uint64_t {
        Allocate,    ///< Answers with the address.
        Release,     ///< Of `address`.
        Upload,      ///< `bytes` bytes follow.
        Download,    ///< Answers with `bytes` bytes.
        Copy,        ///< From the address `value`.
        Fill,        ///< With the byte `value`.
        Load,        ///< A library's path of `bytes` bytes follows. Answers with the address of its kernels.
        Launch,      ///< Kernel `value` of those at `address`. A Launch follows, then `bytes` bytes of parameters.
        Synchronize, ///< Answers with 0.
    };
    Action action = Action::Synchronize;
    uint64_t address = 0;
    uint64_t bytes = 0;
    uint64_t value = 0;
};

struct Launch {
    std::array<char, 128> name{};
    std::array<unsigned, 3> grid{};
    std::array<unsigned, 3> block{};
    unsigned cluster = 1;
    unsigned sharedBytes = 0;
    uint64_t seed = 0;
};

/// What unwritten memory holds: NaN in every floating type, and −1 as an integer.
constexpr int poisonByte = 0xFF;

/// These two return false once the other side has gone.
inline bool sendAll(int socket, const void* data, uint64_t bytes) {
    for (uint64_t done = 0; done < bytes;) {
        const ssize_t count = send(socket, static_cast<const char*>(data) + done, bytes - done, MSG_NOSIGNAL);
        if (count < 0 && errno != EINTR)
            return false;
        done += count < 0 ? 0 : count;
    }
    return true;
}

inline bool receiveAll(int socket, void* data, uint64_t bytes) {
    for (uint64_t done = 0; done < bytes;) {
        const ssize_t count = recv(socket, static_cast<char*>(data) + done, bytes - done, 0);
        if (count == 0 || (count < 0 && errno != EINTR))
            return false;
        done += count < 0 ? 0 : count;
    }
    return true;
}

} // namespace fuselens::emulator
