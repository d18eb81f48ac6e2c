#include "tests/emulator/host_process.h"

#include "engine/platform/error.h"

#include <csignal>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

namespace fuselens::emulator {

HostProcess::HostProcess() {
    std::array<int, 2> ends{};
    ensure(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0, "a socket pair can be made");
    m_socket = ends[0];

    const std::string log = m_folder.file("log");
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log.c_str(), O_WRONLY | O_CREAT, 0600);
    std::string program = FUSELENS_EMULATOR_HOST;
    const std::array<char*, 2> arguments = {program.data(), nullptr};
    // No environment, so that no one's sanitizer options or preloaded libraries reach it.
    const std::array<char*, 1> environment = {nullptr};
    const int failure = posix_spawn(&m_process, arguments[0], &actions, nullptr, arguments.data(), environment.data());
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    if (failure != 0) {
        close(m_socket);
        throw Error(ErrorKind::Missing, "cannot start " + program);
    }
}

HostProcess::~HostProcess() {
    close(m_socket);
    kill(m_process, SIGKILL);
    waitpid(m_process, nullptr, 0);
}

void HostProcess::send(const void* data, uint64_t bytes) {
    if (!sendAll(m_socket, data, bytes))
        throwLastWords();
}

void HostProcess::receive(void* data, uint64_t bytes) {
    if (!receiveAll(m_socket, data, bytes))
        throwLastWords();
}

uint64_t HostProcess::receiveAnswer() {
    uint64_t answer = 0;
    receive(&answer, sizeof answer);
    return answer;
}

void HostProcess::throwLastWords() const {
    const std::string log = readWholeFile(m_folder.file("log")).value_or("");
    throw Error(ErrorKind::Internal, "the emulator faulted:\n" + log.substr(0, log.find("Shadow bytes around")));
}

} // namespace fuselens::emulator
