#include "engine/platform/files.h"

#include "engine/platform/error.h"

#include <array>
#include <cerrno>
#include <cstring>
#include <fcntl.h>
#include <filesystem>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

namespace fuselens {
namespace {

/// Reads until the end, then closes the descriptor.
std::optional<std::string> drain(int descriptor) {
    std::string contents;
    std::array<char, 1 << 16> block;
    ssize_t count = 0;
    while ((count = read(descriptor, block.data(), block.size())) != 0) {
        if (count > 0)
            contents.append(block.data(), count);
        else if (errno != EINTR)
            break;
    }
    close(descriptor);
    return count == 0 ? std::optional(std::move(contents)) : std::nullopt;
}

} // namespace

std::optional<std::string> readWholeFile(const std::string& path) {
    const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
    return descriptor < 0 ? std::nullopt : drain(descriptor);
}

bool writeWholeFile(const std::string& path, std::string_view contents) {
    const int descriptor = open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    if (descriptor < 0)
        return false;
    while (!contents.empty()) {
        const ssize_t count = write(descriptor, contents.data(), contents.size());
        if (count > 0)
            contents.remove_prefix(count);
        else if (errno != EINTR)
            break;
    }
    return close(descriptor) == 0 && contents.empty();
}

ScratchFolder::ScratchFolder() : m_path(std::filesystem::temp_directory_path() / "fuselens-XXXXXX") {
    if (!mkdtemp(m_path.data()))
        throw Error(ErrorKind::Internal, "cannot make the folder " + m_path + ": " + std::strerror(errno));
}

ScratchFolder::~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(m_path, ignored);
}

std::optional<ProgramResult> runToEnd(const std::vector<std::string>& command) {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0)
        return std::nullopt;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);

    std::vector<char*> arguments(command.size() + 1);
    for (size_t i = 0; i < command.size(); ++i)
        arguments[i] = const_cast<char*>(command[i].c_str());
    pid_t child = 0;
    const int failure = posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    std::string output = drain(ends[0]).value_or("");
    if (failure != 0)
        return std::nullopt;

    int status = 0;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
    }
    return ProgramResult{WIFEXITED(status) && WEXITSTATUS(status) == 0, std::move(output)};
}

} // namespace fuselens
