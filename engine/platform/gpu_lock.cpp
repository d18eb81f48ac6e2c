#include "engine/platform/gpu_lock.h"

#include "engine/platform/process.h"

#include <fmt/core.h>

#include <cerrno>
#include <fcntl.h>
#include <filesystem>
#include <sys/file.h>
#include <unistd.h>

namespace fuselens {

GpuLock::GpuLock(const std::function<void()>& beforeWaiting) {
    // Slurm shows every job its own GPU as number 0, and says elsewhere which that is.
    const std::string gpu = environmentValue("CUDA_VISIBLE_DEVICES") + "/" + environmentValue("SLURM_JOB_GPUS");
    std::error_code ignored;
    const std::filesystem::path path = std::filesystem::temp_directory_path(ignored) /
                                       fmt::format("fuselens-{}-{:x}.lock", ::getuid(), std::hash<std::string>()(gpu));
    m_file = Descriptor(::open(path.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600));
    if (::flock(m_file.number(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
        return;
    beforeWaiting();
    while (::flock(m_file.number(), LOCK_EX) != 0 && errno == EINTR) {
    }
}

GpuLock::~GpuLock() {
    // Closing the file would not release the lock if a compiler has forked workers since it was taken.
    ::flock(m_file.number(), LOCK_UN);
}

} // namespace fuselens
