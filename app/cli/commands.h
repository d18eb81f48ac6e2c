// The commands. Each gives the program's exit code, or throws an Error.
#pragma once

#include "app/cli/options.h"
#include "app/terminal/console.h"

namespace fuselens {

/// Carries out `inspect`, `check`, `profile` and `tune`.
int examineScripts(const Options& options, Console& console);
int exportFusions(const Options& options, Console& console);
int tryWhatIf(const Options& options, Console& console);
int sweepFusion(const Options& options, Console& console);
int minimizeFusion(const Options& options, Console& console);
int gateBatch(const Options& options, Console& console);
int showDiff(const Options& options, Console& console);
int showHistory(const Options& options, Console& console);
int mergeDatabases(const Options& options, Console& console);
int showInstalledParts(const Options& options, Console& console);
int runScript(const Options& options);
int openWindow(const Options& options);
int serveRemotely(const Options& options, Console& console);

} // namespace fuselens
