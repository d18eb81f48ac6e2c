#include "engine/codegen/generate.h"

#include "engine/codegen/product_kernel.h"
#include "engine/codegen/row_kernel.h"
#include "engine/codegen/tile_kernel.h"

namespace fuselens {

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
        if (schedule.reversed)
            out.line("const Index block = {} - blockIdx.x;", end - 1);
        else
            out.line("[[maybe_unused]] const Index block = blockIdx.x{};",
                     first > 0 ? fmt::format(" - {}", first) : "");
        kernel.reuseShared();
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
