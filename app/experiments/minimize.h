// Shrinks a fusion while a condition holds of it.
#pragma once

#include "app/experiments/workbench.h"
#include "engine/export/shrink.h"

namespace fuselens {

struct Condition {
    enum class Kind {
        Wrong,    ///< The verdict is wrong or unstable.
        Crash,    ///< The runner crashes, times out or has an internal error, and in the same words.
        Launches, ///< There are more than `launches`.
        Slower,   ///< The kernels are slower than `peer`'s, by more than the noise.
        Command,  ///< `command` ends as it does for the whole fusion, and prints `expected`.
        Differs,  ///< `peer` gives a wrong result, or it fails, and in the same words.
    };
    Kind kind = Kind::Wrong;
    int launches = 1;
    std::string peer = "eager"; ///< This is "eager" or "compile".
    std::string command;        ///< A shell command. The script's path replaces `{}`, or else is appended.
    std::string expected;
};

struct Minimized {
    std::string script;
    std::string condition;  ///< What held throughout, as in "it takes more than 2 launches".
    std::string valuesNote; ///< Says which real values the script lacks, if any.
    CaseSize before;
    CaseSize after;
    int trials = 0;
    double seconds = 0;
    double commandSeconds = 0; ///< The part that the user's command took.
    bool cancelled = false;    ///< The script is then the smallest so far.
};

/// `onSmaller` sees each step. Throws Error(BadInput) if the condition does not hold to begin with.
Minimized minimize(Workbench& bench, const Report& origin, int fusion, const Condition& condition,
                   const std::function<void(const Minimized&)>& onSmaller = {});

/// "3 ops, 1 output, 2 inputs of 8 elements"
std::string describe(const CaseSize& size);
/// Says what was kept, and how many trials and seconds that took.
std::string describe(const Minimized& result);
std::string toJson(const Minimized& result);

} // namespace fuselens
