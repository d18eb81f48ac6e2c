#include "engine/platform/process.h"

#include "engine/platform/descriptor.h"
#include "engine/platform/error.h"

#include <array>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

namespace fuselens {

std::string environmentValue(const char* name) {
    const char* value = std::getenv(name);
    return value == nullptr ? "" : value;
}

pid_t startProcess(const std::vector<std::string>& command, const ProcessOptions& options) {
    posix_spawn_file_actions_t actions;
    ::posix_spawn_file_actions_init(&actions);
    int number = 0;
    for (const int source : options.descriptors) {
        if (source < 0)
            ::posix_spawn_file_actions_addopen(&actions, number++, "/dev/null", O_RDWR, 0);
        else
            ::posix_spawn_file_actions_adddup2(&actions, source, number++);
    }
    ::posix_spawn_file_actions_addclosefrom_np(&actions, number);

    posix_spawnattr_t attributes;
    ::posix_spawnattr_init(&attributes);
    sigset_t signals;
    ::sigemptyset(&signals);
    ::posix_spawnattr_setsigmask(&attributes, &signals);
    ::sigfillset(&signals);
    ::posix_spawnattr_setsigdefault(&attributes, &signals);
    ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                                (options.leadsGroup ? POSIX_SPAWN_SETPGROUP : 0));

    pid_t id = 0;
    const int failure =
        ::posix_spawnp(&id, command.front().c_str(), &actions, &attributes, argumentVector(command).data(),
                       options.environment ? argumentVector(*options.environment).data() : environ);
    ::posix_spawnattr_destroy(&attributes);
    ::posix_spawn_file_actions_destroy(&actions);
    if (failure != 0)
        throw Error(ErrorKind::Missing, "cannot start " + command.front() + ": " + std::strerror(failure));
    return id;
}

std::optional<ProgramResult> runToEnd(const std::vector<std::string>& command, std::string_view input) {
    const Descriptor file(::memfd_create("input", MFD_CLOEXEC));
    std::array<int, 2> ends{};
    if (!file.write(input) || ::lseek(file.number(), 0, SEEK_SET) != 0 || ::pipe2(ends.data(), O_CLOEXEC) != 0)
        return std::nullopt;
    const Descriptor reading(ends[0]);
    pid_t child = 0;
    try {
        const Descriptor writing(ends[1]);
        child = startProcess(command, {.descriptors = {file.number(), writing.number(), writing.number()}});
    } catch (const Error&) {
        return std::nullopt;
    }
    std::string output = reading.read().value_or("");
    int status = 0;
    while (::waitpid(child, &status, 0) < 0 && errno == EINTR) {
    }
    return ProgramResult{WIFEXITED(status) && WEXITSTATUS(status) == 0, std::move(output)};
}

std::vector<char*> argumentVector(const std::vector<std::string>& words) {
    std::vector<char*> pointers(words.size() + 1);
    for (size_t i = 0; i < words.size(); ++i)
        pointers[i] = const_cast<char*>(words[i].c_str());
    return pointers;
}

} // namespace fuselens
