#include "engine/tuning/tuning_store.h"

#include "engine/lowering/program_text.h"
#include "engine/platform/error.h"
#include "engine/report/json.h"
#include "engine/runtime/nvrtc.h"
#include "engine/tuning/search.h"

#include <fmt/core.h>

#include <filesystem>
#include <unistd.h>

namespace fuselens {
namespace {

/// An entry takes some hundreds of bytes, so none is evicted in practice.
constexpr int64_t tuningStoreBytes = 256 << 20;

/// It lies beside the kernel cache, and is empty for a user who has none.
std::string tuningFolder() {
    const std::string kernels = KernelCompiler::defaultCacheFolder();
    return kernels.empty() ? "" : std::filesystem::path(kernels).replace_filename("tuned").string();
}

/// The default kernels stand for the version of Fuselens's own compiler.
std::string subjectOfTuning(const SegmentedGraph& graph, std::span<const CompiledSegment> segments) {
    std::string programs;
    for (const Segment& segment : graph.segmentation.segments)
        for (const Program& program : segment.programs())
            programs += programText(graph.context(), program);
    return fmt::format("programs {:016x}, kernels {}", std::hash<std::string>{}(programs), kernelDigestOf(segments));
}

std::string variantOfTuning(const Target& target) {
    const auto& [arch, multiprocessors, threads, blocks, registers, sharedPerSm, sharedPerBlock, cacheBytes, cluster,
                 bytesPerUs] = target;
    return fmt::format("{} {} {} {} {} {} {} {} {}, {}", multiprocessors, threads, blocks, registers, sharedPerSm,
                       sharedPerBlock, cacheBytes, cluster, bytesPerUs, nvrtcSettings(arch));
}

} // namespace

bool hasKeptTunings() {
    return ::access(tuningFolder().c_str(), F_OK) == 0;
}

std::optional<Tuning> findTuning(const SegmentedGraph& graph, std::span<const CompiledSegment> segments) {
    if (!hasKeptTunings())
        return std::nullopt;
    try {
        const std::string variant = variantOfTuning(graph.options.target);
        const auto entry =
            DiskCache(tuningFolder(), tuningStoreBytes).find({subjectOfTuning(graph, segments), variant});
        return entry.value ? std::optional(tuningFromJson(*entry.value)) : std::nullopt;
    } catch (const Error&) {
        // NVRTC is missing, or a Fuselens with another format wrote the entry. The default Plan needs neither.
        return std::nullopt;
    }
}

bool keepTuning(const SegmentedGraph& graph, std::span<const CompiledSegment> segments, const Tuning& tuning) {
    const std::string folder = tuningFolder();
    return !folder.empty() &&
           DiskCache(folder, tuningStoreBytes)
               .store({subjectOfTuning(graph, segments), variantOfTuning(graph.options.target)}, toJson(tuning));
}

} // namespace fuselens
