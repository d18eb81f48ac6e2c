#include "engine/runtime/kernel_compiler.h"

#include "engine/runtime/nvrtc.h"

#include <atomic>
#include <functional>
#include <thread>
#include <unordered_set>

namespace fuselens {
namespace {

/// A kernel's entry takes some tens of kilobytes, so each cache holds thousands of kernels.
constexpr int64_t diskBytes = 512 << 20;
constexpr int64_t memoryBytes = 128 << 20;

using Result = std::shared_ptr<const CompiledKernel>;

std::string encode(const CompiledKernel& kernel) {
    std::string record;
    appendField(record, kernel.cubin);
    appendField(record, kernel.ptx);
    appendField(record, std::to_string(kernel.registers));
    appendField(record, std::to_string(kernel.spillBytes));
    return record;
}

/// The record needs no validation: the cache has verified its checksum, and its key names this layout.
CompiledKernel decode(std::string_view record) {
    const auto next = [&] { return std::string(takeField(record).value()); };
    return {next(), next(), std::stoi(next()), std::stoll(next())};
}

const char* reasonFor(DiskCache::Miss miss) {
    switch (miss) {
    case DiskCache::Miss::OtherVariant: return "cached only for another architecture or another NVRTC";
    case DiskCache::Miss::Damaged: return "its cache entry was damaged";
    case DiskCache::Miss::Absent: break;
    }
    return "its source is new to the cache";
}

/// Calls `work` with each number below `count`, on all cores, and rethrows the failure of the lowest number.
void forEachInParallel(size_t count, const std::function<void(size_t)>& work) {
    std::vector<std::exception_ptr> failures(count);
    std::atomic<size_t> next = 0;
    const auto drain = [&] {
        for (size_t i = next++; i < count; i = next++) {
            try {
                work(i);
            } catch (...) {
                failures[i] = std::current_exception();
                next = count;
            }
        }
    };
    {
        std::vector<std::jthread> helpers;
        while (helpers.size() + 1 < std::min<size_t>(count, std::thread::hardware_concurrency()))
            helpers.emplace_back(drain);
        drain();
    }
    for (const std::exception_ptr& failure : failures) {
        if (failure)
            std::rethrow_exception(failure);
    }
}

struct Job {
    const KernelReport* kernel = nullptr;
    Result result;
    const char* missReason = nullptr; ///< It is null after a hit in the disk cache.
};

void fetchOrCompile(Job& job, int arch, const std::optional<DiskCache>& disk, const std::string& settings) {
    const DiskCache::Key key{job.kernel->source, settings};
    job.missReason = "the disk cache is off";
    if (disk) {
        const DiskCache::Lookup lookup = disk->find(key);
        job.missReason = lookup.value ? nullptr : reasonFor(lookup.miss);
        if (lookup.value) {
            job.result = std::make_shared<CompiledKernel>(decode(*lookup.value));
            return;
        }
    }
    job.result = std::make_shared<CompiledKernel>(compileWithNvrtc(job.kernel->name, job.kernel->source, arch));
    if (disk && !disk->store(key, encode(*job.result)))
        job.missReason = "the disk cache cannot store it";
}

} // namespace

KernelCompiler::KernelCompiler(const std::string& cacheFolder) {
    if (!cacheFolder.empty())
        m_disk.emplace(cacheFolder, diskBytes);
}

std::string KernelCompiler::defaultCacheFolder() {
    // The XDG specification says to ignore a relative path.
    if (const char* cache = std::getenv("XDG_CACHE_HOME"); cache && cache[0] == '/')
        return std::string(cache) + "/fuselens/kernels";
    if (const char* home = std::getenv("HOME"); home && home[0] == '/')
        return std::string(home) + "/.cache/fuselens/kernels";
    return "";
}

std::vector<Result> KernelCompiler::compile(std::span<const KernelReport* const> kernels, int arch,
                                            CompileReport* log) {
    // Emptying the whole memory cache costs only some reads from disk, and saves tracking the use of each entry.
    if (m_bytesInMemory > memoryBytes) {
        m_memory.clear();
        m_bytesInMemory = 0;
    }
    auto& memory = m_memory[arch];
    CompileReport unread;
    CompileReport& counts = log ? *log : unread;

    std::vector<Job> jobs;
    std::unordered_set<std::string_view> seen;
    for (const KernelReport* kernel : kernels) {
        if (!seen.insert(kernel->source).second)
            continue;
        if (memory.contains(kernel->source))
            ++counts.memoryHits;
        else
            jobs.push_back({kernel});
    }
    if (!jobs.empty()) {
        const std::string settings = nvrtcSettings(arch) + ", layout 1";
        forEachInParallel(jobs.size(), [&](size_t i) { fetchOrCompile(jobs[i], arch, m_disk, settings); });
    }
    for (const auto& [kernel, result, missReason] : jobs) {
        memory.emplace(kernel->source, result);
        m_bytesInMemory += kernel->source.size() + result->cubin.size() + result->ptx.size();
        if (missReason)
            counts.misses.push_back({kernel->name, missReason});
        else
            ++counts.diskHits;
    }

    std::vector<Result> results;
    results.reserve(kernels.size());
    for (const KernelReport* kernel : kernels)
        results.push_back(memory.at(kernel->source));
    return results;
}

} // namespace fuselens
