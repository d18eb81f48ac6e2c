#include "app/job/gpu_lock.h"

#include "app/job/remote.h"
#include "engine/platform/process.h"

#include <fmt/core.h>

#include <cerrno>
#include <fcntl.h>
#include <filesystem>
#include <sys/file.h>

namespace fuselens {

GpuLock::GpuLock(const std::string& remote) {
    // Slurm shows every job its own GPU as number 0, and says elsewhere which that is.
    const std::string gpu = remote.empty()
                                ? environmentValue("CUDA_VISIBLE_DEVICES") + "/" + environmentValue("SLURM_JOB_GPUS")
                                : machineOf(remote);
    std::error_code ignored;
    const std::filesystem::path path = std::filesystem::temp_directory_path(ignored) /
                                       fmt::format("fuselens-{}-{:x}.lock", ::getuid(), std::hash<std::string>()(gpu));
    m_file = Descriptor(::open(path.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600));
    while (::flock(m_file.number(), LOCK_EX) != 0 && errno == EINTR) {
    }
}

} // namespace fuselens
