// Writes what the compiler makes of many fusions into a folder, as text that `diff` can compare. See snapshot.py.
//
//     write_plans FOLDER GRAPHS [REPORT.json...]
//
// It always plans the what-ifs below and so many of the fuzzer's Graphs. For the fusions of each Report, it also
// writes the exported CUDA project and the Plan with open sizes. Nothing is compiled.
#include "engine/compiler/planner.h"
#include "engine/ir/print.h"
#include "engine/report/json.h"
#include "engine/report/wording.h"
#include "engine/runner/open_fusion.h"
#include "engine/runner/what_if.h"
#include "engine/runtime/targets.h"
#include "engine/standalone/project.h"
#include "tests/emulator/emulator.h"
#include "tests/experiments/plan_with_choices.h"
#include "tests/support/random_graph.h"
#include "tests/support/row_fusions.h"

#include <fmt/ranges.h>

#include <filesystem>
#include <fstream>

namespace fuselens {
namespace {

namespace fs = std::filesystem;

void save(const fs::path& path, const std::string& text) {
    fs::create_directories(path.parent_path());
    std::ofstream file(path);
    file.exceptions(std::ios::failbit | std::ios::badbit);
    file << text << std::flush;
}

std::string tensorLine(const TensorRef& tensor) {
    return fmt::format("buffer {} + {}, {} {}, strides {}\n", tensor.buffer, sizeText(tensor.offset),
                       nameOf(tensor.type), shapeText(tensor.sizes), shapeText(tensor.strides));
}

std::string stepLines(const Plan& plan, const Step& step) {
    if (const auto* call = std::get_if<MatmulCall>(&step.work))
        return plan.segments[step.segment].libraryCall + "\n" + tensorLine(call->left) + tensorLine(call->right) +
               (call->bias ? tensorLine(*call->bias) : "") + tensorLine(call->result);
    const auto& launch = std::get<KernelLaunch>(step.work);
    const KernelReport& kernel = plan.segments[step.segment].kernels[launch.kernel];
    std::string text = fmt::format("segment {} launches grid {}, block {}, cluster {}, {} shared bytes, parameters",
                                   step.segment, kernel.grid, kernel.block, kernel.cluster, kernel.sharedBytes);
    for (const Parameter& parameter : launch.parameters)
        text += fmt::format(" {}:{}", static_cast<int>(parameter.source), parameter.index);
    if (launch.blocks.isOpen())
        text += ", blocks " + sizeText(launch.blocks);
    for (const AccessReport& access : kernel.accesses)
        text += fmt::format("\n{} t{} by {}: {}", access.isStore ? "store" : "load", access.op, access.vectorWidth,
                            access.limit);
    // The device helpers are most of the source, and the exported projects hold them in full.
    return text + fmt::format("\n// {} lines of helpers\n{}", kernel.helperLines, bodyOf(kernel));
}

std::string wholePlanText(const Plan& plan) {
    std::string text = graphText(plan.graph);
    for (const ConditionReport& condition : plan.conditions)
        text += fmt::format("{}: {}\n", condition.text, condition.reason);
    for (const SegmentReport& segment : plan.segments)
        text += fmt::format("{}: ops {}, reads {}, writes {}, {} bytes, {}\n{}\n", segment.scheduler, segment.ops,
                            segment.reads, segment.writes, segment.bytes, segment.schedule, segment.why);
    for (const CutReport& cut : plan.cuts)
        text += fmt::format("cut {} to {}, {} us: {}\n", cut.from, cut.to, cut.estimatedUs, cut.reason);
    for (const Buffer& buffer : plan.buffers)
        text += fmt::format("buffer of role {}, slot {}, {} bytes\n", static_cast<int>(buffer.role), buffer.slot,
                            sizeText(buffer.bytes));
    for (const TensorRef& output : plan.outputs)
        text += "output in " + tensorLine(output);
    for (const Step& step : plan.steps)
        text += stepLines(plan, step);
    return text;
}

void writeFusion(const fs::path& folder, const Case& source) {
    const Graph graph = bindWhatIf(source.definition, describeInputs(source), source.whatIf);
    const Plan plan = planWithChoices(graph, {}, source.whatIf.choices);
    for (const auto& [name, contents] : standaloneProject(source, graph, plan, {}))
        if (name != "reference.txt") // The reference's recorded launches are long, and owe nothing to the compiler.
            save(folder / "project" / name, contents);
    if (const auto smaller = withSmallerBatch(source))
        save(folder / "open_sizes.txt",
             wholePlanText(
                 planOpenFusion(source.definition, {describeInputs(source), graph, {&*smaller, 1}}, {}, nullptr).plan));
}

void writeWhatIfs(const fs::path& folder) {
    const auto write = [&](const Graph& graph, const std::vector<ScheduleChoice>& choices) {
        const Plan plan = planWithChoices(graph, {}, choices);
        save(folder / fmt::format("{}, {}.txt", plan.segments[0].scheduler, choices[0].field), wholePlanText(plan));
    };
    const auto rows = [](std::string_view name, int64_t count = 4096) {
        return rowFusion(name, DType::BFloat16, count, 8192);
    };
    const auto sumWith = [](const Axes& order) {
        Graph graph;
        const NodeId other = graph.permute(graph.input(DType::Float, {2048, 2048}), order);
        graph.output(graph.elementwise(Op::Add, {graph.input(DType::Float, {2048, 2048}), other}));
        return graph;
    };
    Graph outerSoftmax;
    outerSoftmax.output(softmaxOf(outerSoftmax, outerSoftmax.input(DType::Float, {48, 1 << 16}), {0}));

    write(sumWith({0, 1}), {{0, "threads", 128}, {0, "vector_width", 2}, {0, "reversed", 1}});
    write(sumWith({1, 0}), {{0, "tile_rows", 32}, {0, "tile_columns", 128}, {0, "registers", 64}});
    write(rows("row_sum"), {{0, "threads_per_row", 64}, {0, "vectors_per_thread", 2}});
    write(rows("row_sum", 1), {{0, "vector_width", 1}, {0, "threads_per_row", 128}, {0, "column_blocks", 2}});
    write(rows("softmax"), {{0, "shared_rows", 1}, {0, "column_blocks", 2}});
    write(outerSoftmax, {{0, "threads_per_row", 4}, {0, "rows_per_block", 64}});
    write(rows("column_sum"), {{0, "row_blocks", 16}, {0, "shared_rows", 3}, {0, "finish_kernel", 1}});
    write(rows("layer_norm_backward"), {{0, "column_blocks", 2}, {0, "shared_rows", 0}});
    write(linearChain(DType::Float, 512, {16, 16, 8}), {{0, "rows_per_block", 8}});
}

/// Sizes, GPUs and spill counts vary with the seed, since each leads to other schedules.
void writeFuzzerGraphs(const fs::path& folder, uint64_t count) {
    const std::array targets = {Target{}, smallTarget(), targetNamed("sm_75")};
    for (uint64_t seed = 0; seed < count; ++seed) {
        const Graph graph = randomGraph(seed, int64_t{1} << (10 + seed % 19), {.rareOps = seed % 5 == 4});
        const int spills = seed % 7 < 4 ? 0 : static_cast<int>(seed % 7) - 3;
        const Plan plan = makePlan(graph, {.target = targets[seed % targets.size()], .spills = {{0, spills}}});
        save(folder / fmt::format("{:03}.txt", seed), wholePlanText(plan));
    }
}

void writePlans(const fs::path& folder, uint64_t graphs, const std::vector<fs::path>& reports) {
    writeWhatIfs(folder / "what_if");
    writeFuzzerGraphs(folder / "fuzzer", graphs);
    for (const fs::path& path : reports) {
        std::ifstream file(path);
        const Report report = reportFromJson(std::string(std::istreambuf_iterator<char>(file), {}));
        for (size_t i = 0; i < report.fusions.size(); ++i)
            writeFusion(folder / path.stem() / std::to_string(i), report.fusions[i].source);
    }
}

} // namespace
} // namespace fuselens

int main(int count, char** arguments) try {
    if (count < 3)
        throw std::runtime_error("usage: write_plans FOLDER GRAPHS [REPORT.json...]");
    fuselens::writePlans(arguments[1], std::stoull(arguments[2]), {arguments + 3, arguments + count});
    return 0;
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 2;
}
