// Asks before a script runs on a system that cannot confine it.
#pragma once

#include "app/cli/options.h"
#include "app/terminal/console.h"

namespace fuselens {

/// Warns where the system confines only in part. Where it cannot confine and the command names a stranger's script, it
/// asks at the terminal, and a yes is noted in `options`. Throws Error(Missing) if there is no yes.
void obtainConsent(Options& options, Console& console);

} // namespace fuselens
