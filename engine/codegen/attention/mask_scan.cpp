// The kernel that scans a mask in memory, and writes the spans that attention's kernel would otherwise have as a table.
#include "engine/codegen/attention/attention_writer.h"
#include "engine/ir/attention.h"

namespace fuselens {

GeneratedKernel generateMaskScan(KernelText& kernel, const AttentionWork& work, const AttentionSchedule& schedule,
                                 int spansBuffer) {
    SourceWriter& out = kernel.out;
    const StoredMask& mask = schedule.storedMask.value();
    const IterationSpace& space = work.program.space;
    const int64_t rowTiles = std::ssize(schedule.rowTiles);
    const int64_t columnTiles = ceilDiv(space.columns, schedule.tileColumns);
    const int64_t rowsOfTiles = space.groups / mask.groupsPerMask * rowTiles;
    const int warps = schedule.multiplyingThreads() / warpThreads;
    kernel.reach(rowsOfTiles * columnTiles * warps);
    kernel.declareShared("bool", "flag", 1);
    out.line("const Index rowOfTiles = blockIdx.x / {};", columnTiles);
    out.line("const Index tile = blockIdx.x % {};", columnTiles);
    out.line("[[maybe_unused]] const Index group = rowOfTiles / {} * {};", rowTiles, mask.groupsPerMask);
    out.line("const Index rowTile = {} - rowOfTiles % {}; // The last rows usually see the most, and so start first.",
             rowTiles - 1, rowTiles);
    out.line("bool isNeeded = false;");
    out.line("bool isTouched = (tile + 1) * {} > {};", schedule.tileColumns, space.columns);

    out.openLoop("i", schedule.tileColumns / 2, 32);
    out.line("const Index element = i * 32 + threadIdx.x % 32;");
    const std::string row = fmt::format("rowTile * {} + threadIdx.x / 32 * {} + element / {}", schedule.tileRows,
                                        fragmentSide, schedule.tileColumns);
    out.line("[[maybe_unused]] const Index row = {};", clampedText(row, space.rows));
    out.line("[[maybe_unused]] const Index column = {};",
             clampedText(fmt::format("tile * {0} + element % {0}", schedule.tileColumns), space.columns));
    ValueWriter values(kernel, work.program);
    std::vector<std::string> shown;
    for (const MaskTerm& term : mask.terms) {
        values.define({term.value});
        const bool isCondition = work.program[term.value].type == DType::Bool;
        const std::string text = values.text(term.value, computeTypeOf(work.program[term.value].type));
        if (term.canHide)
            shown.push_back(isCondition ? fmt::format("{} == {}", text, term.keptWhen) : text + " != minusInfinity()");
        if (term.boundsInterior)
            out.line("isTouched |= {} != {};", text, isCondition ? fmt::format("{}", term.keptWhen) : "0");
    }
    out.line("isNeeded |= {};", allOf(shown));
    out.close();

    const auto scratch = [&](Buffer::Role role, int64_t bytes, const char* type, const char* stem) {
        return kernel.scratch(kernel.memory.add(role, bytes), type, stem);
    };
    const std::string states =
        scratch(Buffer::Role::Scratch, rowsOfTiles * columnTiles * warps, "unsigned char", "states");
    const std::string counters = scratch(Buffer::Role::Counters, rowsOfTiles * 4, "unsigned", "counters");
    out.line("recordTile<{}, {}, {}>(isNeeded, isTouched, rowTile, tile, {} + rowOfTiles * {}, {} + rowOfTiles,",
             columnTiles, warps, schedule.spansPerRowTile() - 1, states, columnTiles * warps, counters);
    out.line("    {} + rowOfTiles * {}, flag);", kernel.scratch(spansBuffer, "TileSpan", "spans"),
             schedule.spansPerRowTile());
    return kernel.finish("attention mask",
                         "Finds the tiles that the mask hides wholly, and those that it leaves alone.",
                         {rowsOfTiles * columnTiles, schedule.multiplyingThreads()});
}

} // namespace fuselens
