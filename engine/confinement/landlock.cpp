#include "engine/confinement/mechanisms.h"

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <fcntl.h>
#include <linux/landlock.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace fuselens {
namespace {

constexpr uint64_t plainChanges = LANDLOCK_ACCESS_FS_WRITE_FILE | LANDLOCK_ACCESS_FS_REMOVE_DIR |
                                  LANDLOCK_ACCESS_FS_REMOVE_FILE | LANDLOCK_ACCESS_FS_MAKE_DIR |
                                  LANDLOCK_ACCESS_FS_MAKE_REG;
/// These are allowed nowhere, so that the code that measures and removes the scratch folder is never led out of it.
constexpr uint64_t specialFiles = LANDLOCK_ACCESS_FS_MAKE_CHAR | LANDLOCK_ACCESS_FS_MAKE_SOCK |
                                  LANDLOCK_ACCESS_FS_MAKE_FIFO | LANDLOCK_ACCESS_FS_MAKE_BLOCK |
                                  LANDLOCK_ACCESS_FS_MAKE_SYM;

constexpr uint64_t reading = LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR;

/// Gives false, with the reason in errno, if the path cannot be opened.
bool allow(int ruleset, const std::string& path, uint64_t access) {
    const int target = ::open(path.c_str(), O_PATH | O_CLOEXEC);
    if (target < 0)
        return false;
    struct stat status{};
    requireStep(::fstat(target, &status) == 0, "fstat");
    // Landlock refuses a rule that gives a file the rights of a folder.
    constexpr uint64_t fileRights = LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_WRITE_FILE;
    const landlock_path_beneath_attr rule{S_ISDIR(status.st_mode) ? access : access & fileRights, target};
    // EBADFD means a pipe or a socket, which Landlock does not govern.
    requireStep(rule.allowed_access == 0 ||
                    ::syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) == 0 ||
                    errno == EBADFD,
                "landlock_add_rule");
    ::close(target);
    return true;
}

} // namespace

int landlockVersion() {
    return std::max<int>(0, ::syscall(SYS_landlock_create_ruleset, nullptr, 0, LANDLOCK_CREATE_RULESET_VERSION));
}

void restrictFiles(const FileAccess& access) {
    // The first version lets no file move between folders at all.
    const uint64_t allowed = reading | plainChanges | (landlockVersion() >= 2 ? LANDLOCK_ACCESS_FS_REFER : 0);
    const landlock_ruleset_attr handled{.handled_access_fs = allowed | specialFiles};
    const int ruleset = ::syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0);
    requireStep(ruleset >= 0, "landlock_create_ruleset");
    requireStep(allow(ruleset, access.scratchFolder, allowed), "opening " + access.scratchFolder);
    for (const std::string& path : access.readable)
        allow(ruleset, path, reading);
    for (const std::string& path : access.listable)
        allow(ruleset, path, LANDLOCK_ACCESS_FS_READ_DIR);
    allow(ruleset, "/dev/null", LANDLOCK_ACCESS_FS_WRITE_FILE);
    requireStep(::syscall(SYS_landlock_restrict_self, ruleset, 0) == 0, "landlock_restrict_self");
    ::close(ruleset);
}

} // namespace fuselens
