#include "engine/codegen/generate.h"

#include "engine/codegen/value_writer.h"

#include <algorithm>

namespace fuselens {
namespace {

/// A kernel inlines at most this many copies of costly ops, since the compiler's time grows faster than their number.
constexpr int maxInlinedOps = 64;

bool hasManyCostlyOps(const ScheduledProgram& part) {
    constexpr int fewOps = 8; // A few ops, unrolled many times, are the kernel's hot spot and stay inline.
    const auto count = std::ranges::count_if(part.program.values, [&](const Value& value) {
        return value.kind == Value::Kind::Compute && isCostly(value.op);
    });
    const auto* rows = std::get_if<RowSchedule>(&part.schedule);
    const int copies = part.along.lanes.width * (rows != nullptr ? std::min(rows->vectorsPerThread, 4) : 1);
    return count > fewOps && count * copies > maxInlinedOps;
}

/// Defines `block`, the number of this block among those of its Program, which start at `first`.
void writeBlockNumber(SourceWriter& out, const ScheduledProgram& part, int64_t first) {
    const int64_t blocks = part.launch().blocks;
    const std::string number = part.isReversed() ? fmt::format("{} - blockIdx.x", first + blocks - 1)
                               : first > 0       ? fmt::format("blockIdx.x - {}", first)
                                                 : "blockIdx.x";
    if (const int64_t groups = part.program.space.groups; groups > 1) {
        out.line("const Index group = ({}) / {};", number, blocks / groups);
        return out.line("[[maybe_unused]] const Index block = ({}) % {};", number, blocks / groups);
    }
    const auto* rows = std::get_if<RowSchedule>(&part.schedule);
    if (rows == nullptr || rows->repeats == 1)
        return out.line("{}const Index block = {};", blocks == 1 ? "[[maybe_unused]] " : "", number);
    out.line("const Index started = {};", number);
    out.line("const Index block = started / {0} * {0} + started % {1} * {2} + started / {1} % {2};",
             rows->repeats * rows->repeatBlocks, rows->repeats, rows->repeatBlocks);
}

} // namespace

std::vector<GeneratedKernel> generateKernels(const Context& context, const std::vector<ScheduledProgram>& parts,
                                             const KernelMemory& memory, bool precise) {
    const ScheduledProgram& main = parts[0];
    KernelText kernel(context, memory, precise);
    SourceWriter& out = kernel.out;
    LaunchShape launch = main.launch();
    launch.blocks = 0;
    // The small Programs take the first blocks, so that they do not trail behind the main one. But column sums have
    // exactly one wave of blocks, which is spread evenly over the SMs only if it starts first.
    std::vector<const ScheduledProgram*> order;
    for (auto part = parts.rbegin(); part != parts.rend(); ++part)
        order.push_back(&*part);
    if (!main.program.columnReductions.empty())
        std::ranges::reverse(order);
    for (const ScheduledProgram* part : order) {
        const int64_t first = launch.blocks;
        const int64_t blocks = part->launch().blocks;
        launch.blocks = roundUp(first + blocks, launch.cluster);
        if (parts.size() > 1) {
            out.heading(fmt::format("Blocks {} to {}: {}, {} elements.", first, first + blocks - 1, part->scheduler,
                                    part->program.space.elements()));
            out.open("if (blockIdx.x{} < {})", first > 0 ? fmt::format(" - {}", first) : "", blocks);
        }
        writeBlockNumber(out, *part, first);
        kernel.reuseShared();
        kernel.callsCostlyOps = hasManyCostlyOps(*part);
        std::visit([&](const auto& schedule) { writeSkeleton(kernel, *part, schedule); }, part->schedule);
        if (part != order.back())
            out.line("return;");
        out.closeTo(1);
    }
    kernel.laterKernels.insert(kernel.laterKernels.begin(), kernel.finish(main.scheduler, main.why, launch));
    return std::move(kernel.laterKernels);
}

} // namespace fuselens
