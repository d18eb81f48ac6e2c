#include "app/job/scratch.h"

#include "engine/confinement/confinement.h"

#include <fmt/core.h>

#include <filesystem>

namespace fuselens {
namespace {

namespace fs = std::filesystem;

constexpr int maxScratchEntries = 10'000;
/// A walk holds a descriptor for each level, and could be made to run out of them.
constexpr int maxScratchDepth = 64;

} // namespace

std::optional<std::string> scratchExcess(const ScratchFolder& folder) {
    int entries = 0;
    uintmax_t bytes = 0;
    // The script changes the folder meanwhile, so an error merely ends this inspection.
    std::error_code error;
    for (fs::recursive_directory_iterator entry(folder.path(), error), end; entry != end; entry.increment(error)) {
        makeListable(entry->path());
        if (const uintmax_t size = entry->file_size(error); !error)
            bytes += size;
        if (++entries > maxScratchEntries)
            return fmt::format("made more than {} files", maxScratchEntries);
        if (entry.depth() >= maxScratchDepth)
            return fmt::format("nested folders more than {} deep", maxScratchDepth);
        if (bytes > maxScratchBytes)
            return fmt::format("wrote more than {} GiB", maxScratchBytes >> 30);
    }
    return std::nullopt;
}

} // namespace fuselens
