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
void writeBlockNumber(KernelText& kernel, const ScheduledProgram& part, Size first) {
    SourceWriter& out = kernel.out;
    const Size blocks = part.launch().grid();
    const std::string number = part.isReversed()   ? kernel.extentText(first + blocks - 1) + " - blockIdx.x"
                               : !isSame(first, 0) ? "blockIdx.x - " + kernel.extentText(first)
                                                   : "blockIdx.x";
    if (const Size groups = part.program.space.sizes.groups; groups > 1) {
        const std::string groupBlocks = kernel.divisorText(blocks / groups);
        out.line("const Index group = ({}) / {};", number, groupBlocks);
        return out.line("[[maybe_unused]] const Index block = ({}) % {};", number, groupBlocks);
    }
    const auto* rows = std::get_if<RowSchedule>(&part.schedule);
    if (rows == nullptr || rows->repeats == 1)
        return out.line("{}const Index block = {};", isSame(blocks, 1) ? "[[maybe_unused]] " : "", number);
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
    Size allBlocks;
    // The small Programs take the first blocks, so that they do not trail behind the main one. But column sums have
    // exactly one wave of blocks, which is spread evenly over the SMs only if it starts first.
    std::vector<const ScheduledProgram*> order;
    for (auto part = parts.rbegin(); part != parts.rend(); ++part)
        order.push_back(&*part);
    if (!main.program.columnReductions.empty())
        std::ranges::reverse(order);
    for (const ScheduledProgram* part : order) {
        const Size first = allBlocks;
        const Size blocks = part->launch().grid();
        allBlocks = roundUp(first + blocks, launch.cluster);
        if (parts.size() > 1) {
            const Size elements = part->program.space.sizes.elements();
            out.heading(allBlocks.isOpen()
                            ? fmt::format("The next blocks: {}, {} elements.", part->scheduler, sizeText(elements))
                            : fmt::format("Blocks {} to {}: {}, {} elements.", first, first + blocks - 1,
                                          part->scheduler, sizeText(elements)));
            const std::string start = isSame(first, 0) ? "" : " - " + kernel.extentText(first);
            out.open("if (blockIdx.x{} < {})", start, kernel.extentText(blocks));
        }
        writeBlockNumber(kernel, *part, first);
        kernel.reuseShared();
        kernel.callsCostlyOps = hasManyCostlyOps(*part);
        std::visit([&](const auto& schedule) { writeSkeleton(kernel, *part, schedule); }, part->schedule);
        if (part != order.back())
            out.line("return;");
        out.closeTo(1);
    }
    launch.openBlocks = allBlocks;
    // The reason names the sizes that the schedule was chosen for, which would keep equal kernels from sharing a cache
    // entry.
    const auto hasOpenSizes = [&](const ScheduledProgram& part) { return isOpen(context.algebra, part.program); };
    const std::string summary = context.open != nullptr && std::ranges::any_of(parts, hasOpenSizes)
                                    ? fmt::format("This {} kernel takes its open sizes as arguments.", main.scheduler)
                                    : main.why;
    kernel.laterKernels.insert(kernel.laterKernels.begin(), kernel.finish(main.scheduler, summary, launch));
    return std::move(kernel.laterKernels);
}

} // namespace fuselens
