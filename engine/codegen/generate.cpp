#include "engine/codegen/generate.h"

#include "engine/codegen/product_kernel.h"
#include "engine/codegen/row_kernel.h"
#include "engine/codegen/tile_kernel.h"

#include <algorithm>

namespace fuselens {
namespace {

/// Copies of costly ops' code in one kernel. The compiler's time grows faster than their number.
constexpr int mostInlinedOps = 64;

int costlyOpsOf(const Graph& graph, const Part& part) {
    const auto count = std::ranges::count_if(part.program.values, [&](const Value& value) {
        return value.kind == Value::Kind::Compute && isCostly(graph[value.node].op);
    });
    // A few ops, unrolled many times, are the kernel's hot spot and stay inline.
    return count <= 8 ? 0
                      : static_cast<int>(count) * part.along.lanes.width * std::min(part.schedule.vectorsPerThread, 4);
}

/// Defines `block`, a Part's own number for this block, where its blocks start at `first`.
void writeBlockNumber(SourceWriter& out, const Schedule& schedule, int64_t first) {
    const std::string number = schedule.reversed ? fmt::format("{} - blockIdx.x", first + schedule.blocks() - 1)
                               : first > 0       ? fmt::format("blockIdx.x - {}", first)
                                                 : "blockIdx.x";
    if (schedule.repeats == 1)
        return out.line("{}const Index block = {};", schedule.blocks() == 1 ? "[[maybe_unused]] " : "", number);
    out.line("const Index started = {};", number);
    out.line("const Index block = started / {0} * {0} + started % {1} * {2} + started / {1} % {2};",
             schedule.repeats * schedule.repeatBlocks, schedule.repeats, schedule.repeatBlocks);
}

} // namespace

std::vector<GeneratedKernel> generateKernels(const Context& context, const std::vector<Part>& parts,
                                             const KernelMemory& memory, bool precise) {
    const Part& main = parts[0];
    KernelText kernel(context, memory, precise);
    SourceWriter& out = kernel.out;
    KernelText::Launch launch{.blocks = 0,
                              .threads = main.schedule.threads(),
                              .cluster = main.schedule.cluster ? static_cast<int>(main.schedule.columnBlocks) : 1,
                              .registers = main.schedule.registers};
    std::optional<ColumnPartials> partials;
    // The small Parts take the first blocks, so that they do not trail behind the main one.
    for (auto part = parts.rbegin(); part != parts.rend(); ++part) {
        const Schedule& schedule = part->schedule;
        const int64_t first = launch.blocks;
        const int64_t end = first + schedule.blocks();
        launch.blocks = ceilDiv(end, launch.cluster) * launch.cluster;
        if (parts.size() > 1) {
            out.heading(fmt::format("Blocks {} to {}: {}, {} elements.", first, end - 1, part->scheduler,
                                    part->program.frame.rows * part->program.frame.columns));
            out.open("if (blockIdx.x{} < {})", first > 0 ? fmt::format(" - {}", first) : "", schedule.blocks());
        }
        writeBlockNumber(out, schedule, first);
        kernel.reuseShared();
        kernel.callsCostlyOps = costlyOpsOf(context.graph, *part) > mostInlinedOps;
        if (schedule.tileRows > 0)
            writeTileKernel(kernel, *part);
        else if (!part->program.products.empty())
            writeProductKernel(kernel, *part);
        else
            partials = writeRowKernel(kernel, *part);
        if (parts.size() > 1 && &*part != &main)
            out.line("return;");
        out.closeTo(1);
    }

    std::vector<GeneratedKernel> kernels{kernel.finish(main.scheduler, main.why, launch)};
    if (partials) {
        KernelText finish(context, memory, precise);
        kernels.push_back(writeFinishKernel(finish, main, *partials));
    }
    return kernels;
}

} // namespace fuselens
