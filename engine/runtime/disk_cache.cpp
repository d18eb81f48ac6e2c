#include "engine/runtime/disk_cache.h"

#include "engine/platform/files.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <fcntl.h>
#include <filesystem>
#include <sys/stat.h>
#include <unistd.h>

namespace fuselens {
namespace {

namespace fs = std::filesystem;

/// Entries are sharded by the first digit of their names. Each shard has its own size limit, so a store scans only one.
constexpr int shardCount = 16;
constexpr size_t digestLength = 16;

std::string digestOf(std::string_view bytes) {
    return fmt::format("{:016x}", std::hash<std::string_view>{}(bytes));
}

std::vector<fs::path> filesIn(const fs::path& folder) {
    std::vector<fs::path> files;
    std::error_code failure;
    for (fs::directory_iterator entry(folder, failure); !failure && entry != fs::directory_iterator();
         entry.increment(failure))
        files.push_back(entry->path());
    return files;
}

bool hasOtherVariant(const fs::path& entry) {
    const std::string subject = entry.filename().string().substr(0, digestLength);
    const auto files = filesIn(entry.parent_path());
    return std::any_of(files.begin(), files.end(),
                       [&](const fs::path& file) { return file.filename().string().starts_with(subject); });
}

/// Removes the oldest files of a shard until it fits. Drafts that a killed writer left behind are removed in turn too.
void trim(const fs::path& shard, int64_t limitBytes) {
    struct File {
        std::pair<int64_t, int64_t> usedAt;
        int64_t bytes;
        fs::path path;
    };
    std::vector<File> files;
    for (const fs::path& path : filesIn(shard)) {
        struct stat status{};
        if (stat(path.c_str(), &status) == 0)
            files.push_back({{status.st_mtim.tv_sec, status.st_mtim.tv_nsec}, status.st_size, path});
    }
    std::sort(files.begin(), files.end(), [](const File& a, const File& b) { return a.usedAt > b.usedAt; });
    for (const File& file : files) {
        limitBytes -= file.bytes;
        if (limitBytes < 0)
            unlink(file.path.c_str());
    }
}

} // namespace

void appendField(std::string& record, std::string_view field) {
    const uint64_t length = field.size();
    record.append(reinterpret_cast<const char*>(&length), sizeof length).append(field);
}

std::optional<std::string_view> takeField(std::string_view& record) {
    uint64_t length = 0;
    if (record.size() < sizeof length)
        return std::nullopt;
    std::memcpy(&length, record.data(), sizeof length);
    if (length > record.size() - sizeof length)
        return std::nullopt;
    const std::string_view field = record.substr(sizeof length, length);
    record.remove_prefix(sizeof length + length);
    return field;
}

std::string DiskCache::pathOf(Key key) const {
    const std::string subject = digestOf(key.subject);
    return fmt::format("{}/{}/{}-{}", m_folder, subject.front(), subject, digestOf(key.variant));
}

DiskCache::Lookup DiskCache::find(Key key) const {
    const std::string path = pathOf(key);
    const auto entry = readWholeFile(path);
    if (!entry)
        return {.miss = hasOtherVariant(path) ? Miss::OtherVariant : Miss::Absent};

    std::string_view body = std::string_view(*entry).substr(std::min(digestLength, entry->size()));
    if (!entry->starts_with(digestOf(body)))
        return {.miss = Miss::Damaged};
    if (takeField(body) != key.subject || takeField(body) != key.variant)
        return {.miss = Miss::Absent};
    utimensat(AT_FDCWD, path.c_str(), nullptr, 0);
    return {.value = std::string(body)};
}

bool DiskCache::store(Key key, std::string_view value) const {
    std::string body;
    appendField(body, key.subject);
    appendField(body, key.variant);
    body.append(value);
    const int64_t shardBytes = m_limitBytes / shardCount;
    if (digestLength + body.size() > shardBytes)
        return false;

    const fs::path path = pathOf(key);
    std::error_code ignored;
    fs::create_directories(path.parent_path(), ignored);
    std::string draft = path.parent_path() / "draft-XXXXXX";
    const int descriptor = mkostemp(draft.data(), O_CLOEXEC);
    if (descriptor < 0)
        return false;
    close(descriptor);
    if (!writeWholeFile(draft, digestOf(body) + body) || rename(draft.c_str(), path.c_str()) != 0) {
        unlink(draft.c_str());
        return false;
    }
    trim(path.parent_path(), shardBytes);
    return true;
}

} // namespace fuselens
