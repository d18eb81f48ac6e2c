#include "engine/report/schedule_fields.h"

#include <bit>
#include <cstdlib>

namespace fuselens {
namespace {

template <int64_t Least, int64_t Most>
bool isWithin(int64_t value) {
    return value >= Least && value <= Most;
}

template <int64_t Most>
bool isPowerUpTo(int64_t value) {
    return isWithin<1, Most>(value) && std::has_single_bit(static_cast<uint64_t>(value));
}

bool isWholeWarps(int64_t value) {
    return isWithin<32, 1024>(value) && value % 32 == 0;
}

/// Shuffles span whole warps, or equal parts of one.
bool isTeam(int64_t value) {
    return isPowerUpTo<32>(value) || isWholeWarps(value);
}

constexpr ScheduleField threads = {"threads", "a multiple of 32, up to 1024", isWholeWarps};
constexpr ScheduleField width = {"vector_width", "1, 2, 4 or 8", isPowerUpTo<8>};
constexpr ScheduleField vectors = {"vectors_per_thread", "from 1 to 64", isWithin<1, 64>};
constexpr ScheduleField registers = {"registers", "from 24 to 255", isWithin<24, 255>};
constexpr ScheduleField reversed = {"reversed", "0 or 1", isWithin<0, 1>};
constexpr ScheduleField team = {"threads_per_row", "a power of two up to 32, or a multiple of 32 up to 1024", isTeam};
constexpr ScheduleField warpsOfRow = {"threads_per_row", "from 1 to 32", isWithin<1, 32>};
constexpr ScheduleField rows = {"rows_per_block", "from 1 to 1024", isWithin<1, 1024>};
constexpr ScheduleField rowsOfLanes = {"rows_per_block", "a multiple of 32, up to 1024", isWholeWarps};
constexpr ScheduleField columnBlocks = {"column_blocks", "from 1 to 65536", isWithin<1, 65536>};
constexpr ScheduleField rowBlocks = {"row_blocks", "from 1 to 65536", isWithin<1, 65536>};
constexpr ScheduleField heldRow = {"shared_rows", "0 for registers, or 1 for shared memory", isWithin<0, 1>};
constexpr ScheduleField ring = {"shared_rows", "0, or from 2 to 8",
                                [](int64_t value) { return value == 0 || isWithin<2, 8>(value); }};
constexpr ScheduleField finish = {"finish_kernel", "0 or 1", isWithin<0, 1>};
constexpr ScheduleField tileRows = {"tile_rows", "from 1 to 1024", isWithin<1, 1024>};
constexpr ScheduleField tileColumns = {"tile_columns", "from 1 to 4096", isWithin<1, 4096>};

} // namespace

std::vector<ScheduleField> choosableFields(const SegmentReport& segment) {
    static const std::vector<ScheduleField> streamed = {width, vectors, team, rows, columnBlocks, registers};
    static const std::map<std::string_view, std::vector<ScheduleField>> table = {
        {"pointwise", {threads, width, vectors, reversed, registers}},
        {"transpose", {threads, tileRows, tileColumns, registers}},
        {"inner reduction", streamed},
        {"full reduction", streamed},
        {"inner persistent", {width, vectors, team, rows, columnBlocks, heldRow, registers}},
        {"outer persistent", {warpsOfRow, rowsOfLanes, registers}},
        {"outer reduction", {threads, width, vectors, team, rows, rowBlocks, ring, finish, registers}},
        {"inner-outer persistent", {threads, width, vectors, team, rows, columnBlocks, rowBlocks, ring}},
        {"row product", {rows, registers}}};
    const auto found = table.find(segment.scheduler);
    return found == table.end() ? std::vector<ScheduleField>() : found->second;
}

int64_t valueOfField(const SegmentReport& segment, const std::string& field) {
    const auto found = segment.schedule.find(field);
    return found == segment.schedule.end() ? 0 : std::strtoll(found->second.c_str(), nullptr, 10);
}

} // namespace fuselens
