// The Report: a plain, versioned value from which everything shown, stored, compared or exported is computed.
// What was not measured is absent, never zero. JSON keys are these names in snake_case.
#pragma once

#include "engine/report/definition.h"

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace fuselens {

constexpr int reportSchema = 1;

using Dim3 = std::array<int64_t, 3>;

/// A node of the Graph that was segmented. Its id is its position in FusionReport::ops.
struct OpReport {
    std::string name; ///< "add"
    std::string text; ///< Its line of IR.
    std::vector<int> operands;
    Shape shape;
    DType dtype = DType::Float;
    int line = 0;
    std::string variable;     ///< The script's name for it; may be empty.
    std::optional<int> value; ///< The Definition's value that it computes, or helps to.
};

struct OutputReport {
    Shape shape;
    DType dtype = DType::Float;
    Shape strides;
    int op = 0;
    std::optional<int> viewOfInput; ///< It shares that input's memory.
};

/// One load or store of a kernel.
struct AccessReport {
    int op = 0;
    bool isStore = false;
    int vectorWidth = 1; ///< Elements moved by one instruction.
    int vectorBytes = 0;
    std::string limit; ///< What kept it from being wider.
};

/// The lines [first, last] of a kernel's source, from 1, that compute an op.
struct SourceSpan {
    int op = 0;
    int first = 0;
    int last = 0;
};

struct KernelReport {
    std::string name;
    std::string source;  ///< A whole translation unit with no includes.
    int helperLines = 0; ///< The source's first lines, which hold the device helpers.
    Dim3 grid = {1, 1, 1};
    Dim3 block = {1, 1, 1};
    int cluster = 1;
    /// Per block. Kernels use dynamic shared memory only, so this is also the launch's figure.
    int64_t sharedBytes = 0;
    int indexBits = 32;
    std::vector<AccessReport> accesses;
    std::vector<SourceSpan> spans;
    // Known once compiled.
    std::optional<int> registers;
    std::optional<int64_t> spillBytes;
    std::optional<int> blocksPerSm;
    std::optional<double> occupancy; ///< A share of the SM's warps, from 0 to 1.
    std::string occupancyLimit;
    std::string ptx;  ///< On request.
    std::string sass; ///< On request, where nvdisasm exists.
};

struct SegmentReport {
    std::string scheduler;
    std::string why; ///< Why this schedule was chosen, in sentences.
    std::map<std::string, std::string> schedule;
    std::vector<int> ops;    ///< Ascending. An op that is recomputed stands in several segments.
    std::vector<int> reads;  ///< Ops that it reads from memory: inputs, and other segments' results.
    std::vector<int> writes; ///< Ops that it writes to memory.
    int64_t bytes = 0;       ///< Read and written, each once.
    std::string libraryCall; ///< Describes the cuBLASLt call of a segment with no kernels.
    std::vector<KernelReport> kernels;
};

/// Why two segments are not one.
struct CutReport {
    int from = 0;
    int to = 0;
    int64_t bytes = 0;       ///< Written by `from` for `to` to read.
    std::string reason;      ///< One plain sentence.
    std::vector<int> values; ///< The ops whose results cross.
    std::vector<int> blamed; ///< The ops that forced the cut.
    int line = 0;            ///< Of the first of those.
    double estimatedUs = 0;  ///< What the cut costs by the cost model: an estimate.
};

enum class Verdict { Exact, Rounding, Wrong, Unstable };

struct OutputCheck {
    std::string label; ///< "output 0", or "input 2" for one written in place.
    Verdict verdict = Verdict::Exact;
    double error = 0; ///< Relative L2 distance from the reference, over the finite elements.
    std::optional<double> eagerError;
    std::string detail; ///< For wrong: the first bad element, with both values.
};

struct CheckReport {
    Verdict verdict = Verdict::Exact;
    std::string ran; ///< "kernels" or "interpreter".
    std::vector<OutputCheck> outputs;
    std::optional<int> firstBadSegment;
    std::vector<std::string> notes;
};

/// One kernel, memset or memcpy of an execution, over all the timed executions.
struct ActivityTiming {
    std::string name;
    std::optional<int> segment; ///< For Fuselens's own.
    std::vector<double> samplesUs;
};

struct Timing {
    std::vector<double> samplesUs; ///< Per execution, the sum of its activities' durations.
    std::vector<ActivityTiming> activities;
};

/// A kernel that no cache held.
struct CacheMiss {
    std::string kernel;
    std::string reason;
};

/// Where the machine code of each distinct source came from. Each miss is one compile.
struct CompileReport {
    int memoryHits = 0;
    int diskHits = 0;
    std::vector<CacheMiss> misses;
};

struct FusionReport {
    std::string name;
    Case source;
    std::vector<OpReport> ops;
    std::vector<OutputReport> outputs;
    std::vector<SegmentReport> segments;
    std::vector<CutReport> cuts;
    int launches = 0;
    int distinctKernels = 0;
    int64_t compulsoryBytes = 0; ///< What the copy moves.
    std::map<std::string, double> hostMs;
    std::optional<CompileReport> compiles;
    /// The host's time for one call, with CUPTI off: by "first_call", "new_shape" and "steady_state", then by phase.
    /// A peer's have its name in front, as in "torch_compile_first_call".
    std::map<std::string, std::map<std::string, double>> callUs;
    std::optional<CheckReport> check;
    /// By "fuselens", "copy", "eager", "torch_compile" and "script". JSON also holds their medians, as `time_us`.
    std::map<std::string, Timing> timings;
    std::vector<std::string> notes;
};

struct Report {
    int schema = reportSchema;
    std::string createdAt; ///< ISO 8601, UTC.
    std::string scriptPath;
    std::string scriptText;
    /// "fuselens", "arch", "nvrtc", and where they took part "device", "driver", "cupti", "python", "torch", …
    std::map<std::string, std::string> environment;
    std::vector<FusionReport> fusions;
    std::vector<std::string> notes;
};

} // namespace fuselens
