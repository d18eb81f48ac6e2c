// The command line, parsed. Each command is a function of these options that gives the exit code.
#pragma once

#include "app/experiments/minimize.h"
#include "app/job/job.h"
#include "app/store/records.h"
#include "app/terminal/plan_text.h"

namespace fuselens {

enum class Verb {
    Window,
    Inspect,
    Check,
    Profile,
    Tune,
    Run,
    Export,
    WhatIf,
    Sweep,
    Minimize,
    Batch,
    Diff,
    History,
    Merge,
    Doctor,
    Serve
};

/// The exit code for a wrong result, a regression or a failed case. The higher codes are the values of ErrorKind.
constexpr int findingExitCode = 1;

/// The files to which a batch's cases are written. An empty name means none.
struct CaseFiles {
    std::string junit;
    std::string csv;
    std::string markdown;
};

struct Options {
    Verb verb = Verb::Window;
    std::vector<std::string> paths;
    Job job; ///< Each command fills in the script and the action.
    bool hasTimeout = false;
    std::optional<std::vector<std::string>> against; ///< Absent for the command's default.
    std::string database;                            ///< Empty for the default.
    bool json = false;
    bool keepValues = false; ///< Whether Reports and exports keep real tensor values.
    bool table = false;
    Detail detail;
    std::string screenshot;
    std::vector<std::string> scriptArguments;

    // These belong to `--batch`. Other commands share `save`, `caseFiles` and `noGpu`.
    std::string save;
    std::string baseline;
    CaseFiles caseFiles;
    Shard shard;
    int jobs = 0; ///< 0 leaves the number to the command.
    bool requireGpu = false;
    bool noGpu = false;
    double thresholdPercent = 5;
    double hostThresholdPercent = 200;

    bool exitCode = false; ///< `--exit-code`, of `diff` and `history`.

    // These belong to `history`.
    bool reports = false;
    bool prune = false;
    std::optional<int> keep;
    std::optional<double> olderThanDays;
    bool remove = false;

    // These belong to `export`, `what-if`, `sweep` and `minimize`.
    std::string fusion; ///< A name or a number; empty for the command's default.
    std::string output;
    bool force = false;
    std::string format = "cuda";
    std::optional<int> segment;
    bool profileFirst = false;
    std::vector<std::string> cuts;
    std::vector<std::string> merges;
    std::vector<std::string> layouts;
    std::vector<std::string> copies;
    std::vector<std::string> implementations;
    std::vector<std::string> schedulers;
    std::vector<std::string> choices;
    bool allowsTf32 = false;
    bool keepsWhatIf = false;
    std::vector<std::string> kernelFiles;
    std::string variation;
    Condition condition;
};

/// Gives an exit code instead when it has printed the help or the version. Throws Error(BadInput) for bad usage.
std::variant<Options, int> parseCommandLine(std::vector<std::string> arguments);

} // namespace fuselens
