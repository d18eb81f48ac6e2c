// A small Report with every part filled in, for tests that need no engine: a sum whose result feeds a division.
#pragma once

#include "engine/report/compilers.h"

namespace fuselens {

// Each of these three returns a part of another compiler's Compilation, with every figure set to `notKnown`.
inline KernelReport otherKernel(std::string name) {
    return {.name = std::move(name),
            .grid = notKnownDim3,
            .block = notKnownDim3,
            .cluster = notKnown,
            .sharedBytes = notKnown,
            .indexBits = notKnown};
}

inline SegmentReport otherSegment(std::string scheduler) {
    return {.scheduler = std::move(scheduler), .bytes = notKnown};
}

inline CutReport otherCut(int from, int to) {
    return {.from = from, .to = to, .bytes = notKnown, .estimatedUs = notKnown};
}

inline Case exampleCase() {
    Case source;
    source.definition = {.name = "normalise",
                         .statements = {{"define_tensor", {{"dtype", {DType::BFloat16}}}, {0}, 3},
                                        {"sum", {{"a", {ValueRef{0}}}, {"dims", {std::vector<Argument>(1)}}}, {1}, 4},
                                        {"div", {{"a", {ValueRef{0}}}, {"b", {ValueRef{1}}}}, {2}, 5},
                                        {"add_output", {{"output", {ValueRef{2}}}}, {}, 6}},
                         .valueNames = {"T0", "T1", "T2"}};
    source.storages = {
        {.fill = StorageRecipe::Fill::Normal, .count = 512, .first = 0.0, .second = 1.0, .casts = {DType::BFloat16}}};
    source.inputs = {{.type = DType::BFloat16, .storage = 0, .sizes = {8, 64}, .strides = {64, 1}}};
    source.line = 9;
    return source;
}

inline KernelReport exampleKernel(const std::string& name, int op) {
    return {.name = name,
            .source = "// helpers\n__global__ void " + name + "() {\n    work();\n}\n",
            .helperLines = 1,
            .grid = {75, 8, 1},
            .block = {256, 1, 1},
            .sharedBytes = 8320,
            .accesses = {{.op = 0, .vectorWidth = 8, .vectorBytes = 16},
                         {.op = op, .isStore = true, .vectorWidth = 4, .vectorBytes = 16}},
            .spans = {{op, 3, 3}},
            .registers = 40,
            .spillBytes = 0,
            .blocksPerSm = 6,
            .occupancy = 0.75,
            .occupancyLimit = "registers"};
}

/// Fifteen samples, evenly spread over 2% about `medianUs`.
inline Timing exampleTiming(double medianUs) {
    Timing timing;
    for (int step = -7; step <= 7; ++step)
        timing.samplesUs.push_back(medianUs * (1 + step / 700.0));
    return timing;
}

inline FusionReport exampleFusion() {
    FusionReport fusion;
    fusion.name = "normalise";
    fusion.source = exampleCase();
    fusion.ops = {{"input", "t0 = input 0", {}, {8, 64}, DType::BFloat16, 3, "T0"},
                  {"sum", "t1 = sum t0", {0}, {64}, DType::Float, 4, "T1"},
                  {"div", "t2 = div t0, t1", {0, 1}, {8, 64}, DType::Float, 5, "T2"}};
    fusion.outputs = {{.shape = {8, 64}, .strides = {64, 1}, .op = 2}};
    fusion.segments = {
        {"outer reduction",
         "Columns are summed.",
         {{"vector", "8"}},
         {1},
         {0},
         {1},
         1280,
         "",
         {exampleKernel("sum", 1)}},
        {"pointwise", "Nothing is reduced.", {}, {2}, {0, 1}, {2}, 3328, "", {exampleKernel("divide", 2)}}};
    fusion.cuts = {{0, 1, 256, "a column's sum feeds its elements again", {1}, {1}, 4, 2.5}};
    fusion.launches = 2;
    fusion.distinctKernels = 2;
    fusion.compulsoryBytes = 3072;
    fusion.hostMs = {{"import", 30}, {"passes", 1}, {"segment", 2}, {"schedule", 1}, {"codegen", 3}, {"compile", 90}};
    fusion.compiles = CompileReport{.diskHits = 1, .misses = {{"sum", "new source"}}};
    fusion.check = CheckReport{
        .verdict = Verdict::Rounding, .ran = "kernels", .outputs = {{"output 0", Verdict::Rounding, 3e-8, 4e-8}}};
    fusion.timings = {{"fuselens", exampleTiming(50)}, {"copy", exampleTiming(40)}, {"eager", exampleTiming(400)}};
    fusion.timings["fuselens"].activities = {{"sum", 0, exampleTiming(20).samplesUs},
                                             {"divide", 1, exampleTiming(30).samplesUs}};
    return fusion;
}

/// nvFuser ran the same ops as one wrong kernel. Inductor's file gave two kernels and their times, and nothing else.
inline FusionReport comparedFusion() {
    FusionReport fusion = exampleFusion();
    OtherCompilation& nvfuser = fusion.others["nvfuser"];
    nvfuser.version = "0.2.36";
    nvfuser.launches = 1;
    nvfuser.segments = {otherSegment("outer_persistent")};
    nvfuser.segments[0].ops = {1, 2};
    nvfuser.segments[0].kernels = {otherKernel("nvfuser_g0")};
    nvfuser.segments[0].kernels[0].source = "__global__ void nvfuser_g0() {}\n";
    nvfuser.segments[0].kernels[0].grid = {4, 1, 1};
    nvfuser.segments[0].unmatchedOps = {"T9 = broadcast(T8)"};
    nvfuser.check = {Verdict::Wrong, "kernels", {{"output 0", Verdict::Wrong, 0.5, {}, "[0, 3] is 1, not 2"}}};
    fusion.timings["nvfuser"] = exampleTiming(100);
    fusion.timings["nvfuser"].activities = {{"nvfuser_g0", 0, exampleTiming(100).samplesUs}};

    OtherCompilation& inductor = fusion.others["inductor"];
    inductor.origin = OtherCompilation::Origin::Imported;
    inductor.device = "Far GPU";
    inductor.dumps = {{"trace.json", "{}"}};
    inductor.segments = {otherSegment("reduction"), otherSegment("pointwise")};
    inductor.segments[0].kernels = {otherKernel("triton_red_0")};
    inductor.segments[1].kernels = {otherKernel("triton_poi_1")};
    inductor.cuts = {otherCut(0, 1)};
    fusion.timings["torch_compile"] = {{30}, {{"triton_red_0", 0, {10}}, {"triton_poi_1", 1, {20}}}};
    return fusion;
}

inline Report exampleReport() {
    return {.createdAt = "2025-01-02T03:04:05Z",
            .scriptPath = "normalise.py",
            .scriptText = "# A script.\n",
            .environment = {{"fuselens", "0.1.0"}, {"arch", "sm_90"}, {"device", "Test GPU"}, {"driver", "13.0"}},
            .fusions = {exampleFusion()}};
}

} // namespace fuselens
