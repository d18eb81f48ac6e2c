#include "engine/confinement/mechanisms.h"

#include <cerrno>
#include <fcntl.h>
#include <linux/seccomp.h>
#include <memory>
#include <sched.h>
#include <seccomp.h>
#include <sstream>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

namespace fuselens {
namespace {

/// These calls only read, or reach no further than this process and its descriptors.
constexpr const char* harmlessCalls =
    "read write readv writev pread64 pwrite64 preadv pwritev sendfile lseek close close_range dup dup2 dup3 pipe pipe2 "
    "sendto recvfrom getsockname ftruncate fsync fdatasync fadvise64 "
    "stat lstat fstat newfstatat statx statfs fstatfs access faccessat faccessat2 readlink readlinkat getdents64 "
    "getxattr lgetxattr fgetxattr listxattr llistxattr flistxattr getcwd chdir fchdir umask "
    "brk mmap munmap mremap mprotect madvise msync mincore get_mempolicy membarrier "
    "futex set_robust_list set_tid_address rseq sched_yield sched_getaffinity sched_getparam sched_getscheduler "
    "sched_get_priority_min sched_get_priority_max getpriority getcpu "
    "poll ppoll select pselect6 epoll_create1 epoll_ctl epoll_wait epoll_pwait eventfd2 "
    "rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending rt_sigsuspend rt_sigtimedwait sigaltstack restart_syscall "
    "pause alarm getitimer setitimer nanosleep clock_nanosleep clock_gettime clock_getres gettimeofday time times "
    "getpid gettid getppid getpgrp getpgid getsid getuid geteuid getgid getegid getresuid getresgid getgroups "
    "getrlimit getrusage getrandom uname sysinfo wait4 exit exit_group";
/// These calls are safe only where Landlock judges their paths.
constexpr const char* folderChanges = "mkdir mkdirat rmdir unlink unlinkat rename renameat renameat2";

using Conditions = std::initializer_list<scmp_arg_cmp>;

scmp_arg_cmp hasBits(unsigned argument, scmp_datum_t mask, scmp_datum_t bits) {
    return {argument, SCMP_CMP_MASKED_EQ, mask, bits};
}

/// Compares an argument of 32 bits, whose register may hold anything in its upper half.
scmp_arg_cmp equals(unsigned argument, uint32_t value) {
    return hasBits(argument, UINT32_MAX, value);
}

class Filter {
public:
    Filter() { requireStep(m_rules != nullptr, "seccomp_init"); }

    /// A call that this processor does not have is passed over.
    void add(uint32_t action, const std::string& call, Conditions conditions = {}) {
        if (const int number = ::seccomp_syscall_resolve_name(call.c_str()); number >= 0)
            check(::seccomp_rule_add_array(m_rules.get(), action, number, conditions.size(), conditions.begin()), call);
    }
    void allow(const std::string& call, Conditions conditions = {}) { add(SCMP_ACT_ALLOW, call, conditions); }
    void allowEach(const char* names) {
        std::istringstream calls(names);
        for (std::string call; calls >> call;)
            allow(call);
    }
    void load() { check(::seccomp_load(m_rules.get()), "seccomp_load"); }

private:
    static void check(int result, std::string_view step) {
        errno = -result;
        requireStep(result == 0, step);
    }

    std::unique_ptr<void, void (*)(void*)> m_rules{::seccomp_init(SCMP_ACT_ERRNO(EPERM)), ::seccomp_release};
};

void allowOpening(Filter& filter, const std::string& call, unsigned flags, FileChanges changes) {
    if (changes == FileChanges::Refused)
        return filter.allow(call, {hasBits(flags, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY)});
    // O_TRUNC empties even a file that is opened only to read, which Landlock does not see before its third version.
    filter.allow(call, {hasBits(flags, O_TRUNC, 0)});
    for (const int mode : {O_WRONLY, O_RDWR})
        filter.allow(call, {hasBits(flags, O_ACCMODE, mode)});
}

} // namespace

bool hasSeccomp() {
    return ::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, nullptr) != 0 && errno == EFAULT;
}

void restrictSystemCalls(FileChanges changes) {
    Filter filter;
    filter.allowEach(harmlessCalls);
    if (changes == FileChanges::LeftToLandlock)
        filter.allowEach(folderChanges);
    allowOpening(filter, "open", 1, changes);
    allowOpening(filter, "openat", 2, changes);

    // A script may start threads, but no processes. A filter cannot see clone3's flags, so that call fails with ENOSYS,
    // on which the C library falls back on clone.
    filter.allow("clone", {hasBits(0, CLONE_THREAD, CLONE_THREAD)});
    filter.add(SCMP_ACT_ERRNO(ENOSYS), "clone3");
    for (const char* call : {"kill", "tgkill"})
        filter.allow(call, {equals(0, ::getpid())});
    for (const char* call : {"prlimit64", "sched_setaffinity"})
        filter.allow(call, {equals(0, 0)});
    // asyncio needs a pair of stream sockets. A pair of datagram sockets could send to any local server.
    filter.allow("socketpair", {equals(0, AF_UNIX), hasBits(1, ~uint32_t{SOCK_CLOEXEC | SOCK_NONBLOCK}, SOCK_STREAM)});

    // Among the rest, F_SETOWN aims signals at any process, locks hold others up, and TIOCSTI types at a terminal.
    for (const int command : {F_DUPFD, F_DUPFD_CLOEXEC, F_GETFD, F_SETFD, F_GETFL, F_SETFL})
        filter.allow("fcntl", {equals(1, command)});
    for (const int request : {FIOCLEX, FIONCLEX, FIONBIO, FIONREAD, TCGETS, TIOCGWINSZ})
        filter.allow("ioctl", {equals(1, request)});
    for (const int option : {PR_SET_NAME, PR_GET_NAME})
        filter.allow("prctl", {equals(0, option)});
    filter.load();
}

} // namespace fuselens
