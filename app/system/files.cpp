#include "app/system/files.h"

#include "app/system/descriptor.h"
#include "engine/platform/error.h"
#include "engine/report/limits.h"

#include <fmt/core.h>

#include <array>
#include <cstring>
#include <fcntl.h>

namespace fuselens {
namespace {

namespace fs = std::filesystem;

Error cannot(std::string_view verb, const fs::path& path, int cause) {
    return {ErrorKind::BadInput, fmt::format("cannot {} {}: {}", verb, path.string(), std::strerror(cause))};
}

/// False leaves the reason in errno.
bool writeAll(const Descriptor& file, std::string_view contents) {
    while (!contents.empty()) {
        const ssize_t count = ::write(file.number(), contents.data(), contents.size());
        if (count >= 0)
            contents.remove_prefix(count);
        else if (errno != EINTR)
            return false;
    }
    return true;
}

/// Reads no more than `limit` bytes.
std::string readHead(const fs::path& path, size_t limit) {
    // A pipe could block for ever, a device might never end, and neither can be read a second time by the reader.
    if (std::error_code ignored; fs::is_other(path, ignored))
        throw Error(ErrorKind::BadInput, fmt::format("cannot read {}: it is not a regular file", path.string()));
    const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (file.number() < 0)
        throw cannot("read", path, errno);
    std::string contents;
    std::array<char, 65536> chunk;
    while (contents.size() < limit) {
        const ssize_t count = ::read(file.number(), chunk.data(), std::min(chunk.size(), limit - contents.size()));
        if (count == 0)
            break;
        if (count > 0)
            contents.append(chunk.data(), count);
        else if (errno != EINTR)
            throw cannot("read", path, errno);
    }
    return contents;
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
    return readWithin(path, mostReportBytes);
}

std::string readScriptFile(const fs::path& path) {
    return readWithin(path, mostScriptBytes);
}

void writeFile(const fs::path& path, std::string_view contents) {
    std::error_code ignored; // Opening the file gives the better message.
    fs::create_directories(path.parent_path(), ignored);
    // A link, a pipe or a device such as /dev/stdout must be written through, not replaced.
    const fs::file_status status = fs::symlink_status(path, ignored);
    const bool inPlace = fs::exists(status) && !fs::is_regular_file(status);
    const fs::path draft = inPlace ? path : fs::path(fmt::format("{}.{}.part", path.string(), ::getpid()));
    const Descriptor file(::open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
    if (file.number() >= 0 && writeAll(file, contents) &&
        (inPlace || (::fsync(file.number()) == 0 && ::rename(draft.c_str(), path.c_str()) == 0)))
        return;
    const int cause = errno;
    if (!inPlace)
        fs::remove(draft, ignored);
    throw cannot("write", path, cause);
}

fs::path commonFolder(const fs::path& a, const fs::path& b) {
    fs::path common;
    for (auto inA = a.begin(), inB = b.begin(); inA != a.end() && inB != b.end() && *inA == *inB; ++inA, ++inB)
        common /= *inA;
    return common;
}

FileKind kindOfFile(const fs::path& path) {
    const std::string head = readHead(path, 256);
    if (head.starts_with("SQLite format 3") || path.extension() == ".db")
        return FileKind::Database;
    if (path.extension() == ".json" || (head.starts_with('{') && head.find("\"schema\"") != std::string::npos))
        return FileKind::Report;
    return FileKind::Script;
}

} // namespace fuselens
