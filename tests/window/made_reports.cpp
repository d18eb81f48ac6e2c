#include "tests/window/made_reports.h"

#include <fmt/core.h>

#include <algorithm>

namespace fuselens {
namespace {

constexpr std::array schedulers = {"pointwise", "inner persistent", "outer reduction", "transpose"};
constexpr std::array opNames = {"add", "mul", "tanh", "sub"};
const std::string helpers =
    "/* Helpers.\n   More about them. */\n__device__ float widen(float x) {\n    return x;\n}\n";

int addOp(Report& report, const std::string& name, const std::vector<int>& operands) {
    std::vector<OpReport>& ops = report.fusions.front().ops;
    const int id = static_cast<int>(ops.size());
    const std::string argument = operands.empty() ? "" : fmt::format("t{}", operands.front());
    ops.push_back({name,
                   fmt::format("t{}: Float[64, 1024] = {}({})", id, name, argument),
                   operands,
                   {64, 1024},
                   DType::Float,
                   id + 3,
                   fmt::format("T{}", id)});
    report.scriptText += fmt::format("    T{} = fd.ops.{}({}, dtype=DataType.Float)\n", id, name, argument);
    return id;
}

KernelReport kernelOf(const SegmentReport& segment, const FusionReport& fusion, int kind) {
    KernelReport kernel = {.name = fmt::format("kernel_{}", kind),
                           .helperLines = madeHelperLines,
                           .grid = {75, 8, 1},
                           .block = {256, 1, 1},
                           .cluster = 2,
                           .sharedBytes = 8320,
                           .registers = 40,
                           .spillBytes = 0,
                           .blocksPerSm = 6,
                           .occupancy = 0.75,
                           .occupancyLimit = "registers"};
    kernel.source =
        helpers + fmt::format("extern \"C\" __global__ void {}(const float* in, float* out) {{\n", kernel.name);
    for (int i = 0; i < segment.ops.size(); ++i) {
        kernel.source +=
            fmt::format("    const float v{} = {}(in[threadIdx.x]); // A step.\n", i, fusion.ops[segment.ops[i]].name);
        kernel.spans.push_back({segment.ops[i], madeHelperLines + 2 + i, madeHelperLines + 2 + i});
    }
    kernel.source += "}\n";
    kernel.accesses = {{segment.reads.front(), false, 4, 16}, {segment.writes.front(), true, 2, 8, "the row length"}};
    return kernel;
}

std::vector<double> samplesAround(double us) {
    return {us * 0.98, us, us * 1.04};
}

} // namespace

Report chainReport(const ChainShape& shape) {
    Report report = {.createdAt = "2026-01-02T03:04:05Z",
                     .scriptPath = "/scripts/chain.py",
                     .scriptText = "from nvfuser import FusionDefinition, DataType\ndef chain(fd):\n",
                     .environment = {{"arch", "sm_90"}},
                     .fusions = {{.name = "chain"}}};
    FusionReport& fusion = report.fusions.front();
    fusion.source.definition.name = fusion.name;
    constexpr int64_t tensorBytes = 64 * 1024 * 4;
    for (int index = 0; index < shape.segments; ++index) {
        const int kind = shape.period > 0 ? index % shape.period : index;
        SegmentReport segment = {.scheduler = schedulers.at(kind % schedulers.size()),
                                 .why = "The rows fit in registers.",
                                 .schedule = {{"unroll", "4"}},
                                 .reads = {addOp(report, "input", {})},
                                 .bytes = 3 * tensorBytes};
        for (const int back : {shape.lanes, shape.skip})
            if (back > 0 && back <= index) {
                const int value = fusion.segments[index - back].writes.front();
                const int blamed = static_cast<int>(fusion.ops.size());
                segment.reads.push_back(value);
                fusion.cuts.push_back({index - back,
                                       index,
                                       tensorBytes,
                                       fmt::format("T{} needs a whole column of T{}.", blamed, value),
                                       {value},
                                       {blamed},
                                       blamed + 3,
                                       2.5});
            }
        for (int op = 0; op < shape.opsPerSegment; ++op)
            segment.ops.push_back(addOp(report, opNames.at(op % opNames.size()),
                                        op == 0 ? segment.reads : std::vector{segment.ops.back()}));
        segment.writes = {segment.ops.back()};
        segment.kernels = {kernelOf(segment, fusion, kind)};
        fusion.segments.push_back(std::move(segment));
    }
    fusion.outputs = {{{64, 1024}, DType::Float, {1024, 1}, fusion.segments.back().writes.front()}};
    fusion.launches = shape.segments;
    fusion.distinctKernels = shape.period > 0 ? shape.period : shape.segments;
    fusion.compulsoryBytes = (shape.segments + 1) * tensorBytes;
    fusion.hostMs = {{"compile", 90}, {"import", 4}, {"segment", 6}};
    return report;
}

void addTimings(FusionReport& fusion, double scale) {
    Timing own;
    double total = 0;
    for (int segment = 0; segment < fusion.segments.size(); ++segment) {
        const double us = (segment + 1) * 10 * scale;
        own.activities.push_back({fusion.segments[segment].kernels.front().name, segment, samplesAround(us)});
        total += us;
    }
    own.samplesUs = samplesAround(total);
    fusion.timings = {
        {"fuselens", own},
        {"copy", {samplesAround(20), {{"copy", {}, samplesAround(20)}}}},
        {"eager",
         {samplesAround(300), {{"elementwise", {}, samplesAround(5)}, {"reduce<float>", {}, samplesAround(295)}}}}};
}

void addEstimates(FusionReport& fusion, double scale) {
    constexpr double floorUs = 10;
    constexpr double flops = 1e6;
    fusion.peak = PeakRates{3e6, 6e7, 5e8, 1e9, 132};
    fusion.cost = {.estimatedUs = 0, .floorUs = 0, .flops = 0};
    for (int index = 0; SegmentReport & segment : fusion.segments) {
        segment.cost = {.estimatedUs = ++index * 10 * scale, .floorUs = floorUs, .flops = flops};
        *fusion.cost.estimatedUs += *segment.cost.estimatedUs;
        *fusion.cost.floorUs += floorUs;
        *fusion.cost.flops += flops;
    }
    const int output = fusion.outputs.front().op;
    fusion.plannedFindings = {{.kind = "stored_twice",
                               .text = "The output is stored again.",
                               .gainUs = (*fusion.cost.estimatedUs - *fusion.cost.floorUs) / 2,
                               .line = fusion.ops[output].line,
                               .actor = Finding::Actor::ModelAuthor,
                               .compiler = "fuselens",
                               .segment = static_cast<int>(fusion.segments.size()) - 1,
                               .ops = {output},
                               .experiment = {Finding::Action::WhatIf, "Return a view"}}};
}

Report stepReport(const StepShape& shape) {
    Report report = chainReport();
    report.scriptPath = "/scripts/model.py";
    report.fusions.clear();
    ModelReport& model = report.model.emplace();
    const PyTorchWork product = {.bytes = 3'000'000, .flops = 2e9, .shape = {64, 1024}, .dtype = DType::BFloat16};
    model.leftToPytorch = {{"aten.mm.default", 2 * shape.layers * shape.blocks, "cuBLAS is faster.", {product}}};
    model.graphBreaks = {{"It prints a tensor.", {"model.py", 9}}};
    const auto addCall = [&](StepCall call, double us) {
        const int64_t calls = 4 * int64_t{shape.layers} * shape.blocks;
        const int64_t done = std::ssize(model.calls);
        call.liveBytes = 1'000'000 * std::min(done + 1, calls - done);
        if (shape.isRecorded) {
            call.kernelUs = us;
            call.idleUs = 5;
            model.recordedUs = model.recordedUs.value_or(0) + us + 5;
        }
        model.calls.push_back(std::move(call));
    };
    for (const std::string pass : {"forward", "backward"}) {
        const int first = static_cast<int>(report.fusions.size());
        for (int block = 0; block < shape.blocks; ++block) {
            FusionReport& fusion = report.fusions.emplace_back(chainReport().fusions.front());
            fusion.name = fmt::format("{}_{}", pass, block);
            fusion.source.role = {pass, shape.layers};
            addEstimates(fusion, pass == "forward" ? 1 : 1.2);
        }
        for (int layer = 0; layer < shape.layers; ++layer)
            for (int block = 0; block < shape.blocks; ++block) {
                const auto locationOf = [&](std::string_view module) {
                    return Location{"model.py", 2, fmt::format("layers.{}.{}{}", layer, module, block)};
                };
                addCall({.fusion = first + block, .pass = pass, .location = locationOf("block")},
                        pass == "forward" ? 50 : 70);
                addCall({.left = 0, .pass = pass, .location = locationOf("linear")}, 20);
            }
    }
    return report;
}

void addCheck(FusionReport& fusion, Verdict verdict, const std::string& ran) {
    fusion.check = {
        verdict, ran, {{"output 0", verdict, 3e-8, 5e-8, verdict == Verdict::Wrong ? "[3, 7] is 1, not 2" : ""}}};
}

} // namespace fuselens
