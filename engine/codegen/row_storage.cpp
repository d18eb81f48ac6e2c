#include "engine/codegen/row_storage.h"

#include <algorithm>

namespace fuselens {
namespace {

/// Weights that take more of a thread's registers than this are loaded from L1 for each row instead. A pointwise
/// kernel holds nothing else, and may keep three times as much.
constexpr int maxHoistedBytes = 64;
/// A row in shared memory has too many vectors to unroll whole.
constexpr int sharedUnroll = 4;
/// A pass that waits for each vector in turn is unrolled whole, which it may be up to so many vectors and values.
constexpr int maxAwaitedVectors = 20;
constexpr int maxAwaitingValues = 32;
/// A batch has at most so many vectors and bytes. A larger one waits for memory less often, but its registers spill.
constexpr int maxBatchVectors = 4;
constexpr int maxBatchBytes = 128;
/// Up to so many threads for each SM cannot hide each other's waits, so each loads its next batch while it works on
/// one. That takes twice the registers, which costs a fuller SM more than it gains.
constexpr int fewThreadsPerSm = 512;

} // namespace

RowStorage::RowStorage(const RowCode& code) : RowCode(code), m_vectors(m_kernel, m_part.along) {
    for (const ValueId id : m_part.footprint.held)
        m_filled[id] = false;
    int hoistedBytes = 0;
    for (ValueId id = 0; id < std::ssize(m_program.values); ++id) {
        const std::optional<Home> home = homeOf(id);
        if (home == Home::Hoisted)
            hoistedBytes += m_schedule.vectorsPerThread * m_vectors.packBytes(id);
        if (home && (home != Home::Hoisted || hoistedBytes <= maxHoistedBytes * (m_program.reduces() ? 1 : 3)))
            m_homes[id] = *home;
    }
    m_hasRing = !valuesAt(Home::Ring).empty();
    for (ValueId id = 0; id < std::ssize(m_program.values) && m_schedule.loopsOverRows(); ++id)
        if (const Value& value = m_program[id];
            value.kind == Value::Kind::Load && value.dependence == onRow && value.operands.empty())
            (m_hasRing && travelsWithRow(value) ? m_ringRowLoads : m_rowLoads).push_back(id);
}

bool RowStorage::isBatched(ValueId id) const {
    const Footprint& footprint = m_part.footprint;
    if (!m_schedule.holdsRowInShared() || m_schedule.vectorsPerThread == 1 || m_filled.contains(id) ||
        !isPrefetchable(m_program, m_program[id]) || std::ranges::binary_search(footprint.passes[0].values, id))
        return false;
    // The CUDA compiler overlaps the loads of weights by itself, unless each stands behind a test of the row's ends.
    // An odd weight is shifted as it arrives, so the thread would wait for it even in a batch.
    return std::ranges::binary_search(footprint.streamed, id) || (m_part.along.ragged && !m_vectors.isOddWeight(id));
}

std::optional<RowStorage::Home> RowStorage::homeOf(ValueId id) const {
    const Value& value = m_program[id];
    const bool isPlainLoad = value.kind == Value::Kind::Load && value.operands.empty();
    const bool isUsed = std::ranges::any_of(
        m_part.footprint.passes, [&](const RowPass& pass) { return std::ranges::binary_search(pass.values, id); });
    if (!isUsed || std::ranges::binary_search(m_schedule.staging.loads, id))
        return std::nullopt;
    if (isBatched(id))
        return Home::Batch;
    if (!isPerElement(m_program, value))
        return isPlainLoad && m_schedule.loopsOverRows() ? std::optional(Home::Hoisted) : std::nullopt;
    const bool isStreamed = std::ranges::binary_search(m_part.footprint.streamed, id);
    if (m_schedule.ringSlots > 0 && isStreamed && isPlainLoad && m_vectors.canCopyAsync(id))
        return Home::Ring;
    if (m_filled.contains(id))
        return m_schedule.holdsRowInShared() ? Home::Shared : Home::Registers;
    if (isStreamed && isPrefetchable(m_program, value) && m_schedule.vectorsPerThread > 1 &&
        !m_schedule.holdsRowInShared())
        return Home::Registers;
    return std::nullopt;
}

std::vector<ValueId> RowStorage::valuesAt(Home home) const {
    std::vector<ValueId> values;
    for (const auto& [id, own] : m_homes)
        if (own == home)
            values.push_back(id);
    return values;
}

std::string RowStorage::registersOf(ValueId id) const {
    const bool isLoadedAgain = m_pass > 0 && m_homes.at(id) == Home::Registers && !m_filled.contains(id);
    return isLoadedAgain ? fmt::format("p{}Sweep{}", id, m_pass + 1) : fmt::format("p{}", id);
}

std::string RowStorage::packOf(ValueId id) const {
    const Home home = m_homes.at(id);
    if (home == Home::Registers || home == Home::Hoisted)
        return fmt::format("{}[{}]", registersOf(id), vectorNumber());
    if (home == Home::Batch)
        return fmt::format("p{}[slot]", id);
    const int threads = m_schedule.threads();
    return fmt::format("p{}[{}]", id,
                       sumOf({times(home == Home::Ring ? "slot" : "", int64_t{m_schedule.vectorsPerThread} * threads),
                              times(m_schedule.vectorsPerThread > 1 ? "k" : "", threads), "threadIdx.x"}));
}

std::string RowStorage::rowPackOf(ValueId id) const {
    const int sharers = m_schedule.warpSharers();
    return fmt::format("p{}[slot * {} + threadIdx.x{}]", id, m_schedule.threads() / sharers,
                       sharers > 1 ? fmt::format(" / {}", sharers) : "");
}

std::string RowStorage::hasRow(std::string_view row) {
    return fmt::format("{} < {}", row, m_kernel.extentText(m_part.vectorsDownColumn()));
}

void RowStorage::openVectorLoop() {
    if (const int each = m_schedule.vectorsPerThread; each > 1)
        m_out.openLoop("k", each, m_schedule.holdsRowInShared() && !m_awaitsEachVector ? sharedUnroll : 0);
    else
        m_out.open("");
}

void RowStorage::loadBatch(const ValueWriter& values, const std::string& first, int64_t slots, const std::string& live,
                           std::string_view stem) {
    const int depth = m_out.depth();
    m_out.openLoop("slot", slots);
    m_out.line("const int k = {};", sumOf({first, "slot"}));
    enterVector(live);
    for (const ValueId id : m_batched)
        m_vectors.load(values, id, fmt::format("{}{}[slot]", stem, id));
    m_out.closeTo(depth);
}

void RowStorage::openBatchedVector(const ValueWriter& values) {
    const int each = m_schedule.vectorsPerThread;
    int vectorBytes = 0;
    for (const ValueId id : m_batched)
        vectorBytes += m_vectors.packBytes(id);
    const int64_t batches = ceilDiv(each, std::clamp(maxBatchBytes / vectorBytes, 1, maxBatchVectors));
    const int64_t slots = ceilDiv(each, batches);
    const std::string exists = allOf({m_names.live, fmt::format("k < {}", each)});
    const std::string live = batches * slots > each ? exists : m_names.live;
    const int64_t threads = m_part.launch().blocks * m_schedule.threads();
    const bool loadsAhead =
        batches > 1 && threads <= int64_t{fewThreadsPerSm} * m_kernel.context.target.multiprocessors;
    const auto declare = [&](std::string_view stem) {
        for (const ValueId id : m_batched)
            m_out.line("{} {}{}[{}] = {{}};", m_vectors.packType(values, id), stem, id, slots);
    };

    if (loadsAhead) {
        m_out.open("");
        declare("next");
        loadBatch(values, "", slots, m_names.live, "next");
    }
    m_out.openLoop("batch", batches, m_awaitsEachVector ? 0 : 1);
    declare("p");
    if (loadsAhead) {
        m_out.openLoop("slot", slots);
        for (const ValueId id : m_batched) {
            m_out.line("p{0}[slot] = next{0}[slot];", id);
            m_out.line("next{}[slot] = {{}};", id);
        }
        m_out.close();
        loadBatch(values, times("(batch + 1)", slots), slots, exists, "next");
    } else {
        loadBatch(values, times("batch", slots), slots, live, "p");
    }
    m_out.openLoop("slot", slots);
    m_out.line("const int k = {};", sumOf({times("batch", slots), "slot"}));
    if (m_awaitsEachVector)
        m_out.line("waitForGroup<{}>(k);", each);
    enterVector(live);
}

void RowStorage::openLoadedVector(const ValueWriter& values) {
    if (!m_batched.empty())
        return openBatchedVector(values);
    openVectorLoop();
    if (m_awaitsEachVector)
        m_out.line("waitForGroup<{}>(k);", m_schedule.vectorsPerThread);
    enterVector(m_names.live);
}

void RowStorage::enterVector(const std::string& live) {
    const Vectorised& along = m_part.along;
    const int each = m_schedule.vectorsPerThread;
    const int64_t step = int64_t{each} * m_schedule.threadsPerRow;
    const Size steps = m_part.openSteps.value_or(m_schedule.steps);
    const Size covered =
        step * (m_part.openBlocks && !m_program.reduces() ? *m_part.openBlocks : steps * columnBlocks());
    m_kernel.reach(covered * along.lanes.width);
    const std::string place = lanesAreRows() ? "column" : "vector";
    m_out.line(
        "const Index {} = {};", place,
        sumOf({m_kernel.timesText(m_names.columnBlock, step * steps), times(m_schedule.steps > 1 ? "step" : "", step),
               times(each > 1 ? "k" : "", m_schedule.threadsPerRow), m_names.thread}));
    const bool overhangs = !along.ragged && !isProvablyAtMost(covered, m_part.vectorsAlongRow());
    std::string inside = overhangs ? place + " < " + m_kernel.extentText(m_part.vectorsAlongRow()) : "";
    if (along.ragged) {
        m_out.line("const unsigned mask = lanesWithin<{0}, Index>(vector * {0}, {1}, {2});", along.lanes.width,
                   along.lanes.shifted() ? "phase" : "0",
                   sumOf({along.lanes.shifted() ? "phase" : "", m_kernel.extentText(m_program.space.sizes.columns)}));
        inside = "mask != 0";
    }
    // Any vector of an open row may be its last. In a branch of its own, each would work out the tiles' addresses anew.
    if (each > 1 && overhangs && m_schedule.staging && m_program.space.sizes.columns.isOpen()) {
        m_out.line("if (!({}))", allOf({live, inside}));
        m_out.line("    break;");
    } else {
        m_out.openIf(allOf({live, inside}));
    }
}

void RowStorage::declareRegisters(const ValueWriter& values, ValueId id) {
    m_out.line("{} {}[{}] = {{}};", m_vectors.packType(values, id), registersOf(id), m_schedule.vectorsPerThread);
}

void RowStorage::loadAll(const ValueWriter& values, const std::vector<ValueId>& loads, const std::string& live) {
    if (loads.empty())
        return;
    const int depth = m_out.depth();
    bool copies = false;
    openVectorLoop();
    enterVector(live);
    for (const ValueId id : loads) {
        if (m_homes.at(id) != Home::Shared) {
            m_vectors.load(values, id, packOf(id));
        } else if (m_vectors.canCopyAsync(id)) {
            m_vectors.copyAsync(id, packOf(id));
            copies = true;
        } else {
            m_out.line("{} v{} = {{}};", m_vectors.packType(values, id), id);
            m_vectors.load(values, id, fmt::format("v{}", id));
            m_out.line("{} = v{};", packOf(id), id);
        }
    }
    m_out.closeTo(depth + 1);
    if (m_awaitsEachVector)
        m_out.line("commitCopies();");
    m_out.closeTo(depth);
    if (copies && !m_awaitsEachVector) {
        m_out.line("commitCopies();");
        m_out.line("waitForCopies<0>();");
    }
}

void RowStorage::prepare(ValueWriter& values) {
    const int64_t slots = int64_t{std::max(m_schedule.ringSlots, 1)} * m_schedule.threads();
    for (const auto& [id, home] : m_homes)
        if (home == Home::Shared || home == Home::Ring)
            m_kernel.declareShared(m_vectors.packType(values, id), fmt::format("p{}", id),
                                   slots * m_schedule.vectorsPerThread * m_vectors.packBytes(id));
    for (const ValueId id : m_ringRowLoads)
        m_kernel.declareShared(fmt::format("Pack<{}, 1>", values.typeText(id)), fmt::format("p{}", id),
                               slots / m_schedule.warpSharers() * bytesOf(m_program[id].type));
    if (m_hasRing)
        writePrefetch();
    if (!m_rowLoads.empty())
        m_out.heading("Per-row values are loaded one iteration ahead.");
    for (const ValueId id : m_rowLoads) {
        m_out.line("const auto load{} = [&](Index row) {{ return {}; }};", id, values.loadText(id, hasRow()));
        m_out.credit(m_program[id].node);
        m_out.line("{} next{} = load{}(firstRow);", values.typeText(id), id, id);
    }

    if (const std::vector<ValueId> hoisted = valuesAt(Home::Hoisted); !hoisted.empty()) {
        m_out.heading("What is the same for every row.");
        for (const ValueId id : hoisted)
            declareRegisters(values, id);
        const int depth = m_out.depth();
        if (m_part.along.lanes.shifted())
            m_out.open("if (const Index row = firstRow; {})", hasRow());
        loadAll(values, hoisted, "");
        m_out.closeTo(depth);
    }
}

void RowStorage::writePrefetch() {
    m_out.heading(fmt::format("A ring of {} rows in shared memory keeps loads in flight while a row is worked on.",
                              m_schedule.ringSlots));
    m_out.open("const auto prefetch = [&](Index row, int slot)");
    const int depth = m_out.depth();
    openVectorLoop();
    enterVector(hasRow());
    for (const ValueId id : valuesAt(Home::Ring))
        m_vectors.copyAsync(id, packOf(id));
    m_out.closeTo(depth);
    if (!m_ringRowLoads.empty())
        m_out.openIf(allOf(
            {hasRow(), m_schedule.warpSharers() > 1 ? fmt::format("thread % {} == 0", m_schedule.warpSharers()) : ""}));
    for (const ValueId id : m_ringRowLoads) {
        m_out.line("copyAsync<1>(&{}, &{}[{}]);", rowPackOf(id), m_kernel.tensor(m_program[id].node, false),
                   m_kernel.indexText(m_program[id].index));
        m_out.credit(m_program[id].node);
    }
    m_out.closeTo(depth);
    m_out.line("commitCopies();");
    m_out.close(";");
    m_out.openLoop("slot", m_schedule.ringSlots - 1);
    m_out.line("prefetch(firstRow + Index(slot) * {}, slot);", rowStride());
    m_out.close();
}

void RowStorage::beginRow(ValueWriter& values) {
    for (const ValueId id : m_rowLoads) {
        values.defineAs(id, fmt::format("next{}", id));
        m_out.line("next{0} = load{0}(firstRow + (iteration + 1) * {1});", id, rowStride());
    }
    if (m_hasRing) {
        const int ahead = m_schedule.ringSlots - 1;
        m_out.line("prefetch(firstRow + (iteration + {0}) * {1}, (iteration + {0}) % {2});", ahead, rowStride(),
                   ahead + 1);
        m_out.line("waitForCopies<{}>();", ahead);
        m_out.line("const int slot = iteration % {};", ahead + 1);
    }
    const bool sharesValues = !m_ringRowLoads.empty() && m_schedule.warpSharers() > 1;
    if (sharesValues)
        m_out.line("__syncwarp();");
    for (const ValueId id : m_ringRowLoads)
        values.defineAs(
            id, fmt::format(fmt::runtime(m_names.live.empty() ? "{}.get(0)" : "live ? {}.get(0) : 0"), rowPackOf(id)));
    if (sharesValues)
        m_out.line("__syncwarp(); // The next iteration refills this slot.");
    for (const ValueId id : valuesAt(Home::Registers))
        if (m_filled.contains(id))
            declareRegisters(values, id);
}

void RowStorage::loadPass(ValueWriter& values, size_t number, VectorWork& work) {
    const RowPass& pass = m_part.footprint.passes[m_pass = number];
    std::vector<ValueId> loads;
    m_batched.clear();
    for (const auto& [id, home] : m_homes) {
        const auto filled = m_filled.find(id);
        const bool isHeld = filled != m_filled.end();
        if (home == Home::Hoisted || home == Home::Ring || (isHeld && filled->second)) {
            work.packs[id] = packOf(id);
        } else if (std::ranges::binary_search(pass.values, id)) {
            const bool isLoaded = isPrefetchable(m_program, m_program[id]);
            (isLoaded ? work.packs : work.captures)[id] = packOf(id);
            if (isLoaded) {
                values.define(m_program[id].operands);
                (home == Home::Batch ? m_batched : loads).push_back(id);
            }
            if (isHeld)
                filled->second = true;
            else if (home == Home::Registers)
                declareRegisters(values, id);
        }
    }
    const auto isCopied = [&](ValueId id) { return m_homes.at(id) == Home::Shared && m_vectors.canCopyAsync(id); };
    const int each = m_schedule.vectorsPerThread;
    m_awaitsEachVector = !loads.empty() && std::ranges::all_of(loads, isCopied) && each > 1 &&
                         each <= maxAwaitedVectors && std::ssize(pass.values) <= maxAwaitingValues;
    loadAll(values, loads, m_names.live);
}

void RowStorage::keepPacked() {
    std::vector<ValueId> held = valuesAt(Home::Registers);
    std::erase_if(held, [&](ValueId id) { return !m_filled.contains(id) || !m_filled[id]; });
    for (const ValueId id : held) {
        m_out.line("#pragma unroll");
        m_out.line("for (auto& pack : p{}) pack.keepPacked();", id);
    }
}

} // namespace fuselens
