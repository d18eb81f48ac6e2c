// Turns what the command line names into Reports and databases.
#pragma once

#include "app/cli/options.h"
#include "app/job/report_files.h"
#include "app/terminal/console.h"

namespace fuselens {

std::filesystem::path databasePath(const Options& options);

/// Does `job` to a script or to the Cases of a Report, showing its phases after `status`. Inspecting a Report
/// gives it as it is. Whatever is wrong with the file is among the failures.
JobResult examineInput(const ScriptFile& input, const Job& job, RunnerClient& runner, Console& console,
                       const std::string& status = "", const std::stop_token& stop = {});

/// Gives the Report as it may be printed or saved, and remarks on any values that were replaced. See `forSharing`.
Report sharedReport(const Report& report, const Options& options, Console& console, const std::string& scriptName = "");

/// Prints each failure, and gives the exit code of the gravest.
int reportFailures(const JobResult& result, const std::string& file, Console& console);

} // namespace fuselens
