#include "engine/confinement/mechanisms.h"

#include <algorithm>
#include <cstdint>
#include <fcntl.h>
#include <linux/landlock.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace fuselens {
namespace {

constexpr uint64_t plainChanges = LANDLOCK_ACCESS_FS_WRITE_FILE | LANDLOCK_ACCESS_FS_REMOVE_DIR |
                                  LANDLOCK_ACCESS_FS_REMOVE_FILE | LANDLOCK_ACCESS_FS_MAKE_DIR |
                                  LANDLOCK_ACCESS_FS_MAKE_REG;
/// Allowed nowhere, so that whoever measures and removes the scratch folder meets nothing that leads out of it.
constexpr uint64_t specialFiles = LANDLOCK_ACCESS_FS_MAKE_CHAR | LANDLOCK_ACCESS_FS_MAKE_SOCK |
                                  LANDLOCK_ACCESS_FS_MAKE_FIFO | LANDLOCK_ACCESS_FS_MAKE_BLOCK |
                                  LANDLOCK_ACCESS_FS_MAKE_SYM;

void allow(int ruleset, const std::string& path, uint64_t access) {
    const landlock_path_beneath_attr rule{access, ::open(path.c_str(), O_PATH | O_CLOEXEC)};
    requireStep(rule.parent_fd >= 0, "opening " + path);
    requireStep(::syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) == 0,
                "landlock_add_rule");
    ::close(rule.parent_fd);
}

} // namespace

int landlockVersion() {
    return std::max<int>(0, ::syscall(SYS_landlock_create_ruleset, nullptr, 0, LANDLOCK_CREATE_RULESET_VERSION));
}

void restrictWritesTo(const std::string& folder) {
    // The first version lets no file move between folders at all.
    const uint64_t allowed = plainChanges | (landlockVersion() >= 2 ? LANDLOCK_ACCESS_FS_REFER : 0);
    const landlock_ruleset_attr handled{.handled_access_fs = allowed | specialFiles};
    const int ruleset = ::syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0);
    requireStep(ruleset >= 0, "landlock_create_ruleset");
    allow(ruleset, folder, allowed);
    allow(ruleset, "/dev/null", LANDLOCK_ACCESS_FS_WRITE_FILE);
    requireStep(::syscall(SYS_landlock_restrict_self, ruleset, 0) == 0, "landlock_restrict_self");
    ::close(ruleset);
}

} // namespace fuselens
