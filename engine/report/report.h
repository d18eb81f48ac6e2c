// The Report: a plain, versioned value from which everything shown, stored, compared or exported is computed.
// What was not measured is absent, never zero. JSON keys are these names in snake_case.
#pragma once

#include "engine/report/definition.h"
#include "engine/report/knob.h"

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace fuselens {

constexpr int reportSchema = 1;

using Dim3 = std::array<int64_t, 3>;

/// Fuselens knows every size and count of its own kernels, but another compiler's dump may leave any of them out. Such
/// a figure holds one of these values, and is absent from the JSON. `compilers.h` makes parts that start out unknown.
constexpr int notKnown = -1;
constexpr Dim3 notKnownDim3 = {notKnown, notKnown, notKnown};

/// A node of the Graph that was segmented. Its id is its position in FusionReport::ops, which all compilers share.
struct OpReport {
    std::string name; ///< "add"
    std::string text; ///< Its line of IR.
    std::vector<int> operands;
    Shape shape;
    DType dtype = DType::Float;
    int line = 0;
    std::string variable;             ///< The script's name for it; may be empty.
    std::optional<int> value;         ///< The Definition's value that it computes, or helps to.
    std::optional<Location> location; ///< This is known for PyTorch code.
    Shape strides;                    ///< In elements, for an input or a result that Fuselens stores.
    std::string label;                ///< Its name in the IR where that is not just `variable`, as in "x#3" or "T7.1".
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
    std::string limit; ///< Says what kept the vector from being wider.
    /// The tensor's strides in memory, in elements. Its name and shape are those of `op`.
    Shape strides;
    std::string layout;           ///< "row-major", "channels-last", "transposed" and so on.
    std::optional<int64_t> bytes; ///< The bytes of the tensor that the kernel needs, counting each once.
    /// The share of each 32-byte sector that a warp uses when it touches one, from 0 to 1. It is an estimate.
    std::optional<double> sectorUse;
    std::optional<int64_t> threadStrideBytes; ///< Neighbouring threads' addresses lie this far apart.
    /// The kernel would take this much less time if this access were coalesced. It is an estimate.
    std::optional<double> wastedUs;
};

/// The lines [first, last] of a kernel's source, from 1, that compute an op.
struct SourceSpan {
    int op = 0;
    int first = 0;
    int last = 0;
};

/// From `line` of a kernel's source on, this identifier holds an op's value or points to its tensor.
struct KernelVariable {
    std::string identifier;
    int op = 0;
    int line = 0; ///< It is 0 for a parameter.
};

struct KernelReport {
    std::string name;
    std::string source;  ///< Fuselens's is a whole translation unit with no includes. Inductor's is Triton.
    int helperLines = 0; ///< The source's first lines, which hold the device helpers.
    Dim3 grid = {1, 1, 1};
    Dim3 block = {1, 1, 1};
    int cluster = 1;
    /// This is one block's shared memory. Fuselens's kernels use only the dynamic kind, so they launch with this size.
    int64_t sharedBytes = 0;
    int indexBits = 32;
    std::vector<AccessReport> accesses;
    std::vector<SourceSpan> spans;
    /// Only a Plan has these. A Report's source has the script's names instead; see kernel_names.h.
    std::vector<KernelVariable> variables;
    std::string codeDigest; ///< This is `digestOfCode` of the source as it was before it got those names.
    // These are known once the kernel has been compiled.
    std::optional<int> registers;
    std::optional<int64_t> spillBytes;
    std::optional<int> blocksPerSm;
    std::optional<double> occupancy; ///< A share of the SM's warps, from 0 to 1.
    std::string occupancyLimit;
    std::string ptx;  ///< This is filled in on request.
    std::string sass; ///< This is filled in on request, where nvdisasm exists.
};

/// What the cost model says of a segment or a whole fusion. Older Reports and other compilers' segments lack it.
struct Cost {
    std::optional<double> estimatedUs;
    /// These add up to `estimatedUs`: "launch", "memory" for the needed bytes at copy speed, and then what "rereading",
    /// "instructions", "products", "latency", "idle" SMs, "uncoalesced" accesses and "spills" add to that. A part that
    /// is 0 is left out.
    std::map<std::string, double> estimateParts;
    /// The longer of the needed bytes at copy speed and the FLOPs at peak. It counts one launch, and a second pass
    /// where the mathematics needs one.
    std::optional<double> floorUs;
    std::optional<double> flops; ///< A multiply-add counts as two.
};

/// The most that the planned GPU does in a microsecond.
struct PeakRates {
    double bytesPerUs = 0; ///< This is the speed of a large copy, which is below the datasheet's.
    double flopsPerUs = 0; ///< In float32, without tensor cores.
    double tf32FlopsPerUs = 0;
    double tensorFlopsPerUs = 0; ///< In 16-bit types, on tensor cores.
    int multiprocessors = 0;
};

/// A cause of lost time, and what to do about it.
struct Finding {
    enum class Actor { Compiler, ModelAuthor };
    /// What to try. `Advice` has nothing to run: its title says what to change in the model.
    enum class Action { Advice, WhatIf, Tune, Sweep };
    struct Experiment {
        Action action = Action::Advice;
        std::string title; ///< "Remove the cut"
        WhatIf whatIf;     ///< All the choices to run with, including those that the fusion already has.
    };

    std::string kind;        ///< One of `findingKinds`.
    std::string text;        ///< One or two plain sentences.
    std::string evidence;    ///< The figures that it rests on.
    double gainUs = 0;       ///< The time that one call would gain.
    bool isMeasured = false; ///< The gain is a difference of measured times, and not an estimate.
    int line = 0;
    Actor actor = Actor::Compiler;
    std::string compiler; ///< It is about this compiler's kernels.
    std::optional<int> segment;
    std::vector<int> ops;
    Experiment experiment;
};

struct SegmentReport {
    std::string scheduler;
    std::string why; ///< Why this schedule was chosen, in sentences.
    std::map<std::string, std::string> schedule;
    std::vector<int> ops;    ///< In ascending order. An op that is recomputed appears in several segments.
    std::vector<int> reads;  ///< Ops that it reads from memory: inputs, and other segments' results.
    std::vector<int> writes; ///< Ops that it writes to memory.
    int64_t bytes = 0;       ///< The bytes that it reads and writes, counting each once.
    std::string libraryCall; ///< Describes the library call of a segment with no kernels.
    std::vector<KernelReport> kernels;
    /// Another compiler's ops that have no counterpart in FusionReport::ops, in that compiler's own words.
    std::vector<std::string> unmatchedOps;
    std::vector<Knob> knobs;                  ///< The fields of `schedule` that a what-if may set.
    std::vector<std::string> otherSchedulers; ///< A what-if may choose one of these instead.
    Cost cost;
};

/// Why two segments are not one.
struct CutReport {
    int from = 0;
    int to = 0;
    int64_t bytes = 0;       ///< `from` writes these bytes, and `to` reads them.
    std::string reason;      ///< One plain sentence, or another compiler's own words. It is empty if none is known.
    std::vector<int> values; ///< The ops whose results cross.
    std::vector<int> blamed; ///< The ops that forced the cut.
    int line = 0;            ///< The script's line of the first blamed op.
    double estimatedUs = 0;  ///< What the cut costs by the cost model: an estimate.
};

enum class Verdict { Exact, Rounding, Wrong, Unstable };

struct OutputCheck {
    std::string label; ///< "output 0", or "input 2" for one written in place.
    Verdict verdict = Verdict::Exact;
    double error = 0; ///< Relative L2 distance from the reference, over the finite elements.
    std::optional<double> eagerError;
    std::string detail; ///< For a wrong result, names the first bad element and gives both values.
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
    std::optional<int> segment; ///< This is a segment of the compiler that was timed.
    std::vector<double> samplesUs;
    std::map<std::string, double> counters; ///< `profile --counters` fills these in, under NVIDIA's names.
};

struct Timing {
    std::vector<double> samplesUs; ///< Each is the sum of one execution's activities.
    std::vector<ActivityTiming> activities;
};

/// A kernel that had to be compiled because no cache held it.
struct CacheMiss {
    std::string kernel;
    std::string reason;
};

/// A call must meet this for a plan with open sizes to serve it.
struct ConditionReport {
    std::string text; ///< As in "input0.size(1) <= 256".
    std::string reason;
};

/// Where the machine code of each distinct source came from. Each miss is one compile.
struct CompileReport {
    int memoryHits = 0;
    int diskHits = 0;
    std::vector<CacheMiss> misses;
};

/// What one compiler made of a fusion's ops. Its times are in FusionReport::timings, beside the other compilers'.
struct Compilation {
    std::vector<SegmentReport> segments; ///< In launch order.
    std::vector<CutReport> cuts;
    int launches = notKnown;              ///< Counts every kernel, library call, memset and memcpy of one execution.
    std::map<std::string, double> hostMs; ///< The time that each phase of compiling took.
    std::optional<CheckReport> check;
};

/// The work of a compiler other than Fuselens, and where it came from. Any part may be missing.
struct OtherCompilation : Compilation {
    enum class Origin {
        Ran,      ///< It ran here, on the same inputs and GPU as Fuselens.
        Planned,  ///< It planned its kernels here, but ran none.
        Imported, ///< It was read from a dump or a trace, so its times cannot be compared with this run's.
    };
    Origin origin = Origin::Ran;
    std::string version;
    std::string device;  ///< The GPU that an imported file names.
    std::string failure; ///< The message of its crash, hang or refusal. The other fields hold what was known by then.
    /// The text that it was read from, by the name of the file or log, so that a later Fuselens can read it again.
    std::map<std::string, std::string> dumps;
    std::vector<std::string> notes;
};

/// A fusion and Fuselens's own Compilation of it, with those of any other compilers.
struct FusionReport : Compilation {
    std::string name;
    Case source;
    std::vector<OpReport> ops; ///< For a dump that is opened with no script, these are the dump's own ops, if any.
    std::vector<OutputReport> outputs;
    int distinctKernels = 0;
    int64_t compulsoryBytes = 0; ///< Each input byte that is read and each output byte, counted once.
    std::optional<CompileReport> compiles;
    /// These belong to the plan that serves the fusion once its sizes change. There are none for exact sizes.
    std::vector<ConditionReport> conditions;
    std::string recompileReason; ///< It says why no earlier plan of a called fusion could serve these inputs.
    /// The host's time for one call, with CUPTI off: by "first_call", "new_shape" and "steady_state", then by phase.
    /// Another compiler's keys start with its timing key, as in "torch_compile_first_call".
    std::map<std::string, std::map<std::string, double>> callUs;
    /// By timing key: "fuselens", "copy", "eager", "script", and `timingKeyOf` each of the others. The JSON also holds
    /// their medians, as `time_us`.
    std::map<std::string, Timing> timings;
    std::vector<std::string> notes;
    /// By compiler: "nvfuser", "inductor", or any other word. A second recording of one compiler adds a colon and a
    /// name, as in "nvfuser:old.log".
    std::map<std::string, OtherCompilation> others;
    Cost cost;
    std::optional<PeakRates> peak;
    /// The findings that took the planner to make, such as what another layout would gain. Show `rankFindings` instead,
    /// which adds those that follow from the Report, and is what the JSON holds as `findings`.
    std::vector<Finding> plannedFindings;
};

/// Calls that PyTorch runs itself, on tensors of one set of types and layouts.
struct PyTorchWork {
    Case source; ///< It has no Definition. It has no `pytorchCalls` either if it cannot be run without the script.
    std::optional<Location> location;
    std::map<std::string, double> timeUs; ///< The median kernel time of one call, by timing key.
    // The rest describes one call of an op that is left to PyTorch, where that is known.
    std::optional<int64_t> bytes; ///< Those of its operands and results.
    std::optional<double> flops;  ///< These are counted for products, convolutions and attention.
    Shape shape;                  ///< This and `dtype` are those of its first result.
    std::optional<DType> dtype;
};

/// An op that no fusion computes, such as a convolution or a custom op.
struct LeftOp {
    std::string op; ///< "aten.convolution.default"
    int calls = 0;
    std::string reason;
    std::vector<PyTorchWork> variants;
};

/// A place where a graph ends, so that nothing fuses across it.
struct GraphBreak {
    std::string reason;
    Location location;
};

/// The tensors that a call of a step reads from an earlier one.
struct StepEdge {
    int from = 0; ///< A position in ModelReport::calls.
    int64_t bytes = 0;
};

/// One call in a step: either of a fusion, or of an op that is left to PyTorch.
struct StepCall {
    std::optional<int> fusion; ///< A position in Report::fusions.
    std::optional<int> left;   ///< A position in ModelReport::leftToPytorch.
    int variant = 0;           ///< A position in that op's variants.
    std::string pass;          ///< As in ModelRole. It is "other" for recorded work outside every compiled graph.
    Location location;         ///< Its module is the innermost one that holds all the ops of this call.
    std::vector<StepEdge> reads;
    /// The memory that tensors hold while it runs, weights included. A recorded run has the allocator's figure. Any
    /// other has an estimate, in which a tensor is freed after its last use and no call has scratch memory.
    int64_t liveBytes = 0;
    // The rest is known only of a recorded run.
    std::optional<double> startUs;  ///< When its first kernel started, from the start of the step.
    std::optional<double> kernelUs; ///< The sum over its kernels, memsets and memcpys.
    std::optional<double> idleUs;   ///< How long the GPU ran nothing, just before and between those.
};

/// What one step of a PyTorch model runs besides its fusions, and the order of it all.
struct ModelReport {
    std::vector<LeftOp> leftToPytorch;
    std::vector<GraphBreak> graphBreaks;
    PyTorchWork step;            ///< All of the step's calls, for eager and torch.compile to run whole.
    std::vector<StepCall> calls; ///< In the order in which they run. Older Reports have none.
    /// The whole time of a step that the torch.compile backend recorded: its calls' kernel times and idle times, less
    /// any overlap between streams.
    std::optional<double> recordedUs;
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
    /// Those of the notes which say that part of the script was not read, so that a fusion may be absent.
    std::vector<std::string> omissions;
    std::optional<ModelReport> model; ///< This is set for PyTorch code.
};

} // namespace fuselens
