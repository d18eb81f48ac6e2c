#include "engine/platform/files.h"

#include "engine/platform/descriptor.h"
#include "engine/platform/error.h"

#include <cerrno>
#include <cstring>
#include <fcntl.h>
#include <filesystem>

namespace fuselens {
namespace {

namespace fs = std::filesystem;

std::string makeTemporaryFolder() {
    const char* chosen = std::getenv("TMPDIR");
    for (const std::string parent : {chosen == nullptr ? "" : chosen, "/tmp", "/var/tmp"})
        if (std::string pattern = parent + "/fuselens-XXXXXX"; !parent.empty() && ::mkdtemp(pattern.data()) != nullptr)
            return fs::absolute(pattern);
    const std::string cause = std::strerror(errno);
    throw Error(ErrorKind::Missing, "cannot make a scratch folder: " + cause + ". Set TMPDIR to a writable folder");
}

void removeFolder(const std::string& path) {
    std::error_code error;
    for (fs::recursive_directory_iterator entry(path, error), end; entry != end; entry.increment(error))
        makeListable(entry->path());
    fs::remove_all(path, error);
}

} // namespace

std::optional<std::string> readWholeFile(const std::string& path) {
    return Descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC)).read();
}

bool writeWholeFile(const std::string& path, std::string_view contents) {
    return Descriptor(::open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644)).write(contents);
}

void makeListable(const std::string& path) {
    if (std::error_code ignored; fs::is_directory(fs::symlink_status(path, ignored)))
        fs::permissions(path, fs::perms::owner_all, ignored);
}

ScratchFolder::ScratchFolder()
    : m_removal([this] { m_path = makeTemporaryFolder(); }, [this] { removeFolder(m_path); }) {}

ScratchFolder::~ScratchFolder() {
    removeFolder(m_path);
}

} // namespace fuselens
