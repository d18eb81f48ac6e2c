// Declares the commands on the program, in groups. `--help` lists them in the order of these calls, and
// packaging/manual.py writes the man page and the completion from that.
#pragma once

#include "app/cli/options.h"

#include <CLI/CLI.hpp>

namespace fuselens {

/// Declares `--batch` and its options, which belong to the program itself.
void addBatch(CLI::App& program, Options& options);
/// Declares inspect, check, profile and tune.
void addScriptCommands(CLI::App& program, Options& options);
/// Declares run.
void addRun(CLI::App& program, Options& options);
/// Declares export, what-if, sweep and minimize.
void addExperimentCommands(CLI::App& program, Options& options);
/// Declares diff, history and merge.
void addStoreCommands(CLI::App& program, Options& options);
/// Declares doctor and serve.
void addMachineCommands(CLI::App& program, Options& options);

} // namespace fuselens
