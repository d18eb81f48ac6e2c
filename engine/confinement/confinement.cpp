#include "engine/confinement/confinement.h"

#include "engine/confinement/mechanisms.h"
#include "engine/platform/error.h"

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace fuselens {
namespace {

/// This also bounds the kernel's memory for pipes and sockets, which no other limit counts.
constexpr rlim_t maxOpenFiles = 256;

void lowerLimit(int resource, rlim_t ceiling) {
    rlimit limit{};
    requireStep(::getrlimit(resource, &limit) == 0, "getrlimit");
    limit.rlim_cur = limit.rlim_max = std::min(limit.rlim_cur, ceiling);
    requireStep(::setrlimit(resource, &limit) == 0, "setrlimit");
}

/// Root could raise its limits again. It keeps only the right to read, so that a script opens wherever it lies.
void dropCapabilities() {
    __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
    std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
    requireStep(::syscall(SYS_capget, &header, sets.data()) == 0, "capget");
    // Containers seldom grant the first, and Landlock or seccomp stops the writing that the second adds.
    const uint32_t kept = sets[0].effective & (CAP_TO_MASK(CAP_DAC_READ_SEARCH) | CAP_TO_MASK(CAP_DAC_OVERRIDE));
    sets = {{{.effective = kept, .permitted = kept}}};
    requireStep(::syscall(SYS_capset, &header, sets.data()) == 0, "capset");
}

} // namespace

void requireStep(bool succeeded, std::string_view step) {
    if (!succeeded)
        throw Error(ErrorKind::Internal, "the script was not run, as confining it failed at " + std::string(step) +
                                             ": " + std::strerror(errno));
}

std::optional<std::string> whyNoConfinement() {
    if (hasSeccomp())
        return std::nullopt;
    return landlockVersion() > 0 ? "it has no seccomp filters" : "it has neither seccomp filters nor Landlock";
}

std::optional<std::string> whyNoReadLimits() {
    if (landlockVersion() > 0)
        return std::nullopt;
    return "this system has no Landlock, which needs Linux 5.13 or later with `landlock` among its security modules";
}

std::string describeUnconfined(const std::string& reason) {
    return "the script was not run, since this system cannot confine it: " + reason;
}

void confine(const FileAccess& access) {
    if (std::distance(std::filesystem::directory_iterator("/proc/self/task"), {}) > 1)
        throw Error(ErrorKind::Missing, "the script was not run, as this Python starts threads of its own, which "
                                        "cannot be confined: name another with --python");
    lowerLimit(RLIMIT_CORE, 0);
    lowerLimit(RLIMIT_FSIZE, maxScratchBytes);
    lowerLimit(RLIMIT_NOFILE, maxOpenFiles);
    dropCapabilities();
    // Unlike a descriptor, the script cannot close this tie to its parent.
    requireStep(::prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0, "prctl");
    const bool hasLandlock = landlockVersion() > 0;
    if (hasLandlock)
        restrictFiles(access);
    if (hasSeccomp())
        restrictSystemCalls(hasLandlock ? FileChanges::LeftToLandlock : FileChanges::Refused);
}

void limitMemoryGrowth(int64_t bytes) {
    int64_t pages = 0;
    requireStep(bool(std::ifstream("/proc/self/statm") >> pages), "reading /proc/self/statm");
    lowerLimit(RLIMIT_AS, pages * ::sysconf(_SC_PAGESIZE) + bytes);
}

} // namespace fuselens
