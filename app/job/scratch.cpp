#include "app/job/scratch.h"

#include "app/system/machine.h"
#include "engine/confinement/confinement.h"
#include "engine/platform/error.h"

#include <fmt/core.h>

#include <cstring>

namespace fuselens {
namespace {

namespace fs = std::filesystem;

constexpr int mostEntries = 10'000;
/// A walk holds a descriptor for each level, and could be made to run out of them.
constexpr int deepestFolder = 64;

/// A script can make a folder that its owner may not list, which would hide what is in it and outlast the removal.
void makeListable(const fs::directory_entry& entry) {
    if (std::error_code ignored; entry.symlink_status(ignored).type() == fs::file_type::directory)
        fs::permissions(entry, fs::perms::owner_all, ignored);
}

} // namespace

ReaderScratch::ReaderScratch() {
    int cause = 0;
    for (const std::string& parent : {environmentValue("TMPDIR"), std::string("/tmp"), std::string("/var/tmp")}) {
        std::string pattern = parent + "/fuselens-reader-XXXXXX";
        if (!parent.empty() && ::mkdtemp(pattern.data()) != nullptr) {
            m_path = fs::absolute(pattern);
            return;
        }
        cause = errno;
    }
    throw Error(ErrorKind::Missing,
                fmt::format("cannot make a scratch folder: {}. Set TMPDIR to a writable folder", std::strerror(cause)));
}

ReaderScratch::~ReaderScratch() {
    std::error_code error;
    for (fs::recursive_directory_iterator entry(m_path, error), end; entry != end; entry.increment(error))
        makeListable(*entry);
    fs::remove_all(m_path, error);
}

std::optional<std::string> ReaderScratch::excess() const {
    int entries = 0;
    uintmax_t bytes = 0;
    // The script changes the folder meanwhile, so an error only ends this look.
    std::error_code error;
    for (fs::recursive_directory_iterator entry(m_path, error), end; entry != end; entry.increment(error)) {
        makeListable(*entry);
        if (const uintmax_t size = entry->file_size(error); !error)
            bytes += size;
        if (++entries > mostEntries)
            return fmt::format("made more than {} files", mostEntries);
        if (entry.depth() >= deepestFolder)
            return fmt::format("nested folders more than {} deep", deepestFolder);
        if (bytes > mostScratchBytes)
            return fmt::format("wrote more than {} GiB", mostScratchBytes >> 30);
    }
    return std::nullopt;
}

} // namespace fuselens
