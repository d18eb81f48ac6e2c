#include "app/system/files.h"

#include "engine/platform/descriptor.h"
#include "engine/platform/error.h"
#include "engine/platform/interruption.h"
#include "engine/report/limits.h"

#include <fmt/core.h>

#include <cstring>
#include <fcntl.h>
#include <strings.h>

namespace fuselens {
namespace {

namespace fs = std::filesystem;

Error cannot(std::string_view verb, const fs::path& path, int cause) {
    return {ErrorKind::BadInput, fmt::format("cannot {} {}: {}", verb, path.string(), std::strerror(cause))};
}

std::string readWithin(const fs::path& path, size_t limit) {
    std::error_code error;
    if (const uintmax_t size = fs::file_size(path, error); !error && size > limit)
        throw Error(ErrorKind::BadInput, fmt::format("cannot read {}: it has {} bytes, and the limit is {} MiB",
                                                     path.string(), size, limit >> 20));
    return readHead(path, limit);
}

} // namespace

std::string readFile(const fs::path& path) {
    return readWithin(path, maxReportBytes);
}

std::string readScriptFile(const fs::path& path) {
    return readWithin(path, maxScriptBytes);
}

std::string readHead(const fs::path& path, size_t maxBytes) {
    // A pipe could block for ever, a device might never end, and neither can be read a second time by the reader.
    if (std::error_code ignored; fs::is_other(path, ignored))
        throw Error(ErrorKind::BadInput, fmt::format("cannot read {}: it is not a regular file", path.string()));
    std::optional<std::string> contents = Descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC)).read(maxBytes);
    if (!contents)
        throw cannot("read", path, errno);
    return std::move(*contents);
}

bool isStream(const fs::path& path) {
    std::error_code ignored;
    return path == "/dev/stdout" || path == "/dev/stderr" || path.parent_path() == "/dev/fd" ||
           path.parent_path() == "/proc/self/fd" || fs::is_fifo(path, ignored) || fs::is_character_file(path, ignored);
}

fs::path linkTarget(fs::path path) {
    constexpr int maxLinks = 40; // Linux gives up after as many.
    std::error_code ignored;
    for (int links = 0; fs::is_symlink(path, ignored); ++links) {
        if (links == maxLinks)
            throw cannot("follow", path, ELOOP);
        path = path.parent_path() / fs::read_symlink(path, ignored);
    }
    return path;
}

void writeFile(const fs::path& path, std::string_view contents) {
    if (isStream(path)) {
        // Appending spares the file that a shell's `>>` has put behind /dev/stdout.
        if (!Descriptor(::open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC)).write(contents))
            throw cannot("write", path, errno);
        return;
    }
    const fs::path target = linkTarget(path);
    std::error_code ignored; // Opening the file gives the better message.
    fs::create_directories(target.parent_path(), ignored);
    const std::string draft = fmt::format("{}.{}.part", target.string(), ::getpid());
    Descriptor file;
    const InterruptHook discard(
        [&] { file = Descriptor(::open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0666)); },
        [&] { ::unlink(draft.c_str()); });
    if (file.number() < 0)
        throw cannot("write", path, errno);
    if (const fs::file_status old = fs::status(target, ignored); fs::exists(old))
        fs::permissions(draft, old.permissions(), ignored);
    if (file.write(contents) && ::fsync(file.number()) == 0 && ::rename(draft.c_str(), target.c_str()) == 0)
        return;
    const int cause = errno;
    ::unlink(draft.c_str());
    throw cannot("write", path, cause);
}

fs::path commonFolder(const fs::path& a, const fs::path& b) {
    fs::path common;
    for (auto inA = a.begin(), inB = b.begin(); inA != a.end() && inB != b.end() && *inA == *inB; ++inA, ++inB)
        common /= *inA;
    return common;
}

bool hasExtension(const fs::path& path, const char* extension) {
    return ::strcasecmp(path.extension().c_str(), extension) == 0;
}

ScriptName splitScriptName(const fs::path& path) {
    const std::string& text = path.native();
    const size_t colon = text.rfind(':');
    if (std::error_code ignored;
        colon == std::string::npos || fs::exists(path, ignored) || !fs::is_regular_file(text.substr(0, colon), ignored))
        return {path};
    return {text.substr(0, colon), text.substr(colon + 1)};
}

bool isTrace(const fs::path& path) {
    if (std::error_code ignored; !fs::is_regular_file(path, ignored))
        return false;
    if (hasExtension(path, ".gz"))
        return hasExtension(path.stem(), ".json");
    // The list of events follows the properties of every GPU.
    constexpr size_t headBytes = 64 << 10;
    const std::string head = readHead(path, headBytes);
    return (head.starts_with('{') || hasExtension(path, ".json")) && head.find("\"traceEvents\"") != std::string::npos;
}

FileKind kindOfFile(const fs::path& path) {
    if (isTrace(path))
        return FileKind::Script;
    const std::string head = readHead(splitScriptName(path).file, 256);
    if (head.starts_with("SQLite format 3") || hasExtension(path, ".db"))
        return FileKind::Database;
    if (hasExtension(path, ".json") || (head.starts_with('{') && head.find("\"schema\"") != std::string::npos))
        return FileKind::Report;
    return FileKind::Script;
}

} // namespace fuselens
