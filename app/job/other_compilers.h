// Adds other compilers' work to a Report: from files that they wrote, or by running nvFuser.
#pragma once

#include "app/job/runner_client.h"

namespace fuselens {

/// Reads the dumps and traces in `files`, in a child process that runs none of them. Each joins the fusion that it was
/// made from, or else becomes a fusion of its own. A file in `pasted` may hold none. After a failure, the Report holds
/// what was read until then.
Outcome importDumps(const std::vector<std::filesystem::path>& files, const std::filesystem::path& pasted,
                    Report& report, const Hosts& hosts, const Supervision& supervision);

/// Does `request` with nvFuser alone, in a runner of its own and with a time limit of its own. Its crash or time-out
/// becomes its `failure` in the fusion. So the Outcome is Done, unless nvFuser is missing or the job was cancelled.
Outcome runNvfuser(Request request, RunnerClient& runner, const Hosts& hosts, Supervision supervision,
                   FusionReport& fusion, std::map<std::string, std::string>& environment);

} // namespace fuselens
