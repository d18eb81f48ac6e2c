// The commands that hand over to another program: `run`, and the window.
#include "app/cli/commands.h"
#include "app/job/binary_formats.h"
#include "app/system/files.h"

#include <fmt/core.h>

#include <cmath>
#include <cstring>
#include <sys/prctl.h>
#include <sys/wait.h>

namespace fuselens {
namespace {

/// Returns only by throwing.
[[noreturn]] void become(const Command& command) {
    ::execv(command.front().c_str(), argumentVector(command).data());
    throw Error(ErrorKind::Missing, fmt::format("cannot start {}: {}", command.front(), std::strerror(errno)));
}

/// Runs a command as if it were this program, with its streams and its terminal, but lives on to see how it ends.
/// Gives its wait status; nothing when it ran out of time.
std::optional<int> runInForeground(const Command& command, Clock::time_point deadline) {
    sigset_t awaited;
    ::sigemptyset(&awaited);
    for (const int signal : {SIGCHLD, SIGINT, SIGQUIT, SIGTERM, SIGHUP})
        ::sigaddset(&awaited, signal);
    sigset_t original;
    ::sigprocmask(SIG_BLOCK, &awaited, &original);
    const pid_t child = ::fork();
    if (child < 0)
        throw Error(ErrorKind::Internal, fmt::format("cannot start {}: {}", command.front(), std::strerror(errno)));
    if (child == 0) {
        ::prctl(PR_SET_PDEATHSIG, SIGKILL);
        ::sigprocmask(SIG_SETMASK, &original, nullptr);
        become(command);
    }
    int status = 0;
    while (::waitpid(child, &status, WNOHANG) == 0) {
        const std::chrono::nanoseconds left = deadline - Clock::now();
        if (left.count() <= 0) {
            ::kill(child, SIGKILL);
            ::waitpid(child, nullptr, 0);
            return std::nullopt;
        }
        const timespec wait{left.count() / std::nano::den, left.count() % std::nano::den};
        siginfo_t info{};
        // The terminal signals the whole group, so only what another process sent us alone needs passing on.
        if (const int signal = ::sigtimedwait(&awaited, &info, &wait);
            signal > 0 && signal != SIGCHLD && info.si_code != SI_KERNEL)
            ::kill(child, signal);
    }
    ::sigprocmask(SIG_SETMASK, &original, nullptr);
    return status;
}

} // namespace

int runScript(const Options& options) {
    const std::string& script = options.paths.front();
    requireScriptFile(script); // This names a bad file before Python and PyTorch take their time to load.
    Command arguments = {"run"};
    if (options.job.request.onCpu)
        arguments.insert(arguments.end(), {"--device", "cpu"});
    arguments.push_back(script);
    arguments.insert(arguments.end(), options.scriptArguments.begin(), options.scriptArguments.end());
    const std::vector<Command> commands = hostCommands(options.job.hosts, HostOrder::UsersOnly, arguments);
    if (commands.empty())
        throw Error(ErrorKind::Missing,
                    "run needs a Python with PyTorch: activate its environment, or name it with --python");

    const Supervision limit{.timeoutSeconds = options.hasTimeout ? options.job.timeoutSeconds : HUGE_VAL};
    const std::optional<int> status = runInForeground(commands.front(), limit.deadline());
    if (!status)
        throw Error(ErrorKind::Internal, fmt::format("{}: timed out after {:g} s (phase: running the script)", script,
                                                     limit.timeoutSeconds));
    if (WIFEXITED(*status))
        return WEXITSTATUS(*status);
    const int signal = WTERMSIG(*status);
    // An interruption is no crash, and a shell should see it as what it is.
    if (signal == SIGINT || signal == SIGTERM || signal == SIGHUP || signal == SIGPIPE)
        ::raise(signal);
    throw Error(ErrorKind::Internal,
                fmt::format("{}: the script {} (phase: running the script)", script, describeSignal(signal)));
}

int openWindow(const Options& options) {
    for (const std::string& path : options.paths)
        if (std::error_code ignored; !std::filesystem::exists(splitScriptName(path).file, ignored))
            throw Error(ErrorKind::BadInput, fmt::format("{}: no such file or command (see --help)", path));
    if (options.json || options.job.request.preciseMath)
        throw Error(ErrorKind::BadInput, "--json and --precise-math need a command, such as `fuselens inspect FILE`");
    const Job& job = options.job;
    if (!findProgram(job.hosts.installation.window))
        throw Error(ErrorKind::Missing, "this Fuselens was built without its window: use `fuselens inspect FILE`, or "
                                        "build it with FUSELENS_WINDOW=ON");

    Command command = {job.hosts.installation.window};
    const auto pass = [&](const char* option, const std::string& value) {
        if (!value.empty())
            command.insert(command.end(), {option, value});
    };
    pass("--screenshot", options.screenshot);
    pass("--db", options.database);
    pass("--python", job.hosts.python);
    pass("--host", job.hosts.remote);
    pass("--arch", job.request.arch);
    pass("--timeout", options.hasTimeout ? fmt::format("{}", job.timeoutSeconds) : "");
    for (const std::string& shape : job.shapes)
        pass("--shape", shape);
    for (const std::string& path : job.access.paths)
        pass("--allow-read", path);
    for (const std::string& name : job.access.variables)
        pass("--allow-env", name);
    if (job.access.isTrusted)
        command.emplace_back("--trust");
    if (options.keepValues)
        command.emplace_back("--keep-values");
    if (!job.request.useCache)
        command.emplace_back("--no-cache");
    command.emplace_back("--");
    command.insert(command.end(), options.paths.begin(), options.paths.end());
    become(command);
}

} // namespace fuselens
