// What `export`, `what-if`, `sweep` and `minimize` share: the Report of the file that was named, the fusion that is
// chosen in it, a Workbench that shows its phases, and the question before a file is replaced.
#pragma once

#include "app/cli/options.h"
#include "app/experiments/workbench.h"
#include "app/export/export.h"
#include "app/job/report_files.h"
#include "app/store/store.h"
#include "app/terminal/console.h"

namespace fuselens {

class Session {
public:
    Session(const Options& options, Console& console);

    /// Lists the file's scripts, or the one that --fusion picks: as SCRIPT or SCRIPT::NAME, or by a name or a number
    /// that is counted through a whole file of Reports.
    std::vector<ScriptFile> inputs();

    /// Loads the script that --fusion picks, or else the first, without compiling it.
    Report loadOne(bool mayFail);

    /// Inspects a script, and takes a Report as it is. A fusion that cannot be planned is no failure if `mayFail`.
    Report load(const ScriptFile& input, bool compile, bool mayFail);

    bool namesFusion() const { return !m_fusion.empty(); }

    int chooseFusion(const Report& report);

    /// A stored what-if is carried further, rather than its original.
    int chooseWhatIf(const Report& report);

    /// Throws Error(BadInput) for files in the way. Only earlier outputs may be replaced, and only with --force or a
    /// yes.
    void requireRoom(const Export& made);

    /// Opens the database early, so that one which will be refused is refused before the work.
    std::optional<Store> openStore() const;

    Workbench& bench() { return m_bench; }

private:
    const Options& m_options;
    Console& m_console;
    std::string m_fusion; ///< What --fusion names within the chosen script.
    ScriptFile m_input;
    RunnerClient m_runner;
    Workbench m_bench;
};

} // namespace fuselens
