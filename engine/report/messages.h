// What the application, a reader and a runner say to each other: one JSON object a line, on descriptor 3, a socket.
// A reader sends ScriptFound, a CaseFound per Case, then Done or Failure. A runner answers each Request with Progress
// and Partial messages, then Done or Failure, and exits when the socket closes. In JSON, "type" is "progress", "case",
// "partial", "done", "failure" or "script", beside the struct's own keys.
#pragma once

#include "engine/platform/error.h"
#include "engine/report/report.h"

namespace fuselens {

constexpr int messageDescriptor = 3;

struct Request {
    enum class Action { Inspect, Check, Profile };
    Action action = Action::Inspect;
    Case source;
    std::string arch;      ///< "sm_90"; empty for the GPU's own, or sm_90 where there is none.
    bool compile = true;   ///< False stops an inspection before NVRTC.
    bool listings = false; ///< Adds PTX and SASS.
    bool onCpu = false;    ///< Checks with the interpreter.
    bool useCache = true;
    bool preciseMath = false;
    /// Holds "eager", "compile" or "nvfuser". A runner takes "nvfuser" only with `onlyPeers`, since it may crash.
    std::vector<std::string> against;
    bool onlyPeers = false; ///< Fuselens's own kernels are planned, but neither compiled nor run.
    int samples = 15;
    bool check = true;     ///< False leaves the check out of a profile.
    bool counters = false; ///< Adds hardware counters to a profile's timings.
    /// A user's own PyTorch script, as FILE or FILE:FUNCTION, which is compared and, in a profile, timed. After it has
    /// run, the runner must serve no other Request.
    std::string againstScript;
    /// Files to make from the Plan: "cuda", "ptx", "cubin" or "stages"; or "repro", of `exportSegment`. Empty for none.
    std::string exportFormat;
    std::optional<int> exportSegment;
    /// Searches for a faster Plan on the GPU, and keeps it. That Plan is then the one that is checked and timed.
    bool tune = false;
    /// Keeps the Case's what-if as `tune` keeps a winner. With no choices, that restores the default.
    bool keep = false;
    bool useTuning = true; ///< False ignores what `tune` has kept, and what the Case records.
    /// The inputs of another call. The Report then has the conditions of a plan that leaves open the sizes in which
    /// they differ, and says why that plan would not serve the other call, if it would not.
    std::vector<InputRecipe> otherInputs;

    bool needsPyTorch() const { return !against.empty() || !againstScript.empty(); }
};

/// A runner is in this phase while another has the GPU. That time does not count towards the time limit.
constexpr std::string_view waitingForGpu = "waiting for another runner to finish timing";

struct Progress {
    std::string phase;
    /// A reader sends the script's line a few times a second, and once more when a signal ends it. After a time-out or
    /// a crash, the last one that was not 0 is where the script stood.
    int line = 0;
};

struct ScriptFound {
    /// The script's own lines, decoded, each at its number in the file. The lines of any log around it are empty.
    std::string text;
    bool hasDumps = false; ///< The file also holds another compiler's dump or a profiler's rows, or only those.
};

struct CaseFound {
    Case source;
};

/// All that is known so far; a later one replaces it.
struct Partial {
    FusionReport fusion;
    std::map<std::string, std::string> environment;
    std::map<std::string, std::string> files; ///< An export's files, by relative path.
};

struct Done {
    std::vector<std::string> notes;
    /// From a reader: random values stand in for an input that the script computes, as its Case's notes say. Where
    /// values matter (check, profile) and PyTorch is at hand, read again as for Failure::needsTorch.
    bool wantsTorch = false;
    std::vector<std::string> omissions; ///< From a reader: see Report::omissions.
    std::optional<ModelReport> model;   ///< From a reader of PyTorch code.
};

struct Failure {
    ErrorKind kind = ErrorKind::Internal; ///< In JSON, its exit code.
    std::string message;
    int line = 0;
    /// From a reader: the stand-in `torch` or the embedded host's packages were not enough. Drop the Cases so far, and
    /// read again with the user's Python and `--real-torch`. Where there is no such Python, this Failure stands.
    bool needsTorch = false;
    /// From a reader: the script failed because it was not allowed to read this file or folder.
    std::string refusedPath;
    /// From a reader: this is PyTorch code and no repro. Read it again with the user's Python and `--pytorch`.
    bool isPytorchCode = false;
    bool isOutOfMemory = false; ///< From a runner: the GPU or the host had too little memory free.
};

using Message = std::variant<Progress, CaseFound, Partial, Done, Failure, ScriptFound>;

} // namespace fuselens
