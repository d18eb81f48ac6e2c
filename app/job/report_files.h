// Reads a file of Reports: one, or the several that `--json` prints for several scripts.
#pragma once

#include "app/job/job.h"
#include "app/job/scripts.h"

namespace fuselens {

struct NamedReport {
    std::string name; ///< The script's path below the deepest folder that holds all the file's scripts. It is unique.
    std::shared_ptr<const Report> report;
};

/// Gives at least one. Throws Error(BadInput) for a file that cannot be read, or of which any part is not a Report.
std::vector<NamedReport> readReports(const std::filesystem::path& path);

/// Does as `findScripts`, and then puts in the place of each file of Reports the scripts that it holds. A file that
/// cannot be read stays as it is, and fails in `runOnInput`.
std::vector<ScriptFile> findInputs(const std::vector<std::string>& paths);

/// Lists the failures that an Overview shows. A fusion that only lacks a GPU, or the like, has not failed.
std::map<int, std::string> failuresToShow(const Report& report, const std::vector<JobFailure>& failures);
/// Returns the name for the scripts of these paths as a whole: that of their folder, or of their one file.
std::string titleOfInputs(const std::vector<std::string>& paths);

/// Does the job to a script, or to the Cases of a Report. Whatever is wrong with the file is among the failures.
JobResult runOnInput(const ScriptFile& input, Job job, RunnerClient& runner, const JobObserver& observer,
                     const std::stop_token& stop = {});

} // namespace fuselens
