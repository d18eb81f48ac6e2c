#include "engine/codegen/row_staging.h"

#include <algorithm>
#include <span>

namespace fuselens {

std::string RowStaging::blockRow(int ahead) const {
    const std::string iteration = !m_schedule.loopsOverRows() ? ""
                                  : ahead > 0                 ? fmt::format("(iteration + {})", ahead)
                                                              : "iteration";
    return sumOf(
        {times(m_names.rowBlock, m_staging.tileRows), times(iteration, m_schedule.rowBlocks * m_staging.tileRows)});
}

int64_t RowStaging::movedVectorsPerThread() const {
    return ceilDiv(m_staging.tileRows * m_staging.tileColumns / m_width, m_schedule.threads());
}

void RowStaging::openMovedVector(const std::string& firstRow) {
    const IterationSpace& space = m_program.space;
    const int threads = m_schedule.threads();
    const int64_t tileVectors = m_staging.tileRows * m_staging.tileColumns / m_width;
    const bool hasIdleThreads = tileVectors % threads != 0;
    m_out.openLoop("k", movedVectorsPerThread());
    if (m_isFlat) {
        const std::string elements = m_kernel.extentText(space.sizes.rows * space.sizes.columns);
        const Size runVectors = m_staging.tileRows * space.sizes.columns / m_width;
        const std::string runText = m_kernel.extentText(runVectors);
        m_out.line("const Index place = k * {} + threadIdx.x;", threads);
        m_out.line("const Index vector = Index({}) / {} * {} + place;", firstRow, m_staging.tileRows, runText);
        if (m_staging.vectors.ragged)
            m_out.line("const unsigned mask = lanesWithin<{0}, Index>(vector * {0}, 0, {1});", m_width, elements);
        return m_out.openIf(allOf({hasIdleThreads || runVectors.isOpen() ? "place < " + runText : "",
                                   fmt::format("{} < {}", times("vector", m_width), elements)}));
    }
    const int64_t groups = m_staging.tileRows / m_width;
    m_out.line("const Index group = threadIdx.x % {};", groups);
    m_out.line("const Index place = k * {} + threadIdx.x / {};", threads / groups, groups);
    m_out.line("const Index column = {};", sumOf({times(m_names.columnBlock, m_staging.tileColumns), "place"}));
    m_out.line("const Index vector = Index({}) / {} + group;", firstRow, m_width);
    const bool overhangs = space.columns % m_staging.tileColumns != 0;
    m_out.openIf(allOf({hasIdleThreads ? fmt::format("place < {}", m_staging.tileColumns) : "",
                        overhangs ? fmt::format("column < {}", space.columns) : "",
                        fmt::format("{} < {}", times("vector", m_width), m_kernel.extentText(space.sizes.rows))}));
}

std::string RowStaging::movedElement(const std::string& tile, DType type) const {
    return fmt::format("{}[{}]", tile,
                       sumOf({times("group", m_staging.groupPitch(bytesOf(type))),
                              times(m_width > 1 ? "lane" : "", m_staging.tileColumns), "place"}));
}

std::string RowStaging::ownVector(const std::string& tile, DType type) const {
    const int width = m_part.along.lanes.width;
    std::string row = m_isFlat ? m_kernel.timesText(m_names.rowGroup, m_program.space.sizes.columns)
                               : times(m_names.rowGroup, m_staging.groupPitch(bytesOf(type)));
    if (!m_isFlat && m_width > 1)
        row = fmt::format("rowGroup / {0} * {1} + rowGroup % {0} * {2}", m_width, m_staging.groupPitch(bytesOf(type)),
                          m_staging.tileColumns);
    const std::string step = times(m_schedule.vectorsPerThread > 1 ? "k" : "", m_schedule.threadsPerRow * width);
    return fmt::format("&{}[{}]", tile, sumOf({row, step, times(m_names.thread, width)}));
}

std::map<int, ValueId> RowStaging::reusedTiles() const {
    std::map<int, ValueId> reused;
    if (!m_program.space.sizes.columns.isOpen() || m_schedule.loopsOverRows())
        return reused;
    // Only the first pass needs these, and a thread stores each result where it has just read an element.
    std::vector<ValueId> spent = m_staging.loads;
    const Footprint& footprint = m_part.footprint;
    std::erase_if(spent, [&](ValueId id) {
        const auto loads = [&](const RowPass& pass) { return std::ranges::binary_search(pass.values, id); };
        return std::ranges::count(footprint.held, id) > 0 ||
               std::ranges::any_of(std::span(footprint.passes).subspan(1), loads);
    });
    for (const int number : m_staging.stores) {
        const auto tile = std::ranges::find(spent, typeOfStore(number), [&](ValueId id) { return m_program[id].type; });
        if (tile != spent.end()) {
            reused[number] = *tile;
            spent.erase(tile);
        }
    }
    return reused;
}

void RowStaging::prepare(const ValueWriter& values) {
    if (!m_staging)
        return;
    const Size rows = m_program.space.sizes.rows;
    const int64_t iterationRows = (m_part.openBlocks ? 1 : m_schedule.rowBlocks) * m_staging.tileRows;
    const Size coveredRows =
        rows.isOpen() ? rows + 2 * iterationRows : Size(iterationRows * (m_schedule.gridStrideIterations + 1));
    m_kernel.reach((coveredRows + m_schedule.threads() * m_width) * (m_isFlat ? m_program.space.columns : 1));
    m_out.heading(m_isFlat ? "The block's rows are one flat run, which moves through shared memory in aligned vectors."
                           : "Column-major tensors are transposed through tiles in shared memory.");
    const auto declareTile = [&](const std::string& name, DType type) {
        m_kernel.declareShared(std::string(cudaNameOf(type)), name, m_staging.tileBytes(bytesOf(type)));
    };
    const std::map<int, ValueId> reused = reusedTiles();
    for (const int number : m_staging.stores)
        if (!reused.contains(number))
            declareTile(fmt::format("resultTile{}", number), typeOfStore(number));
    for (const ValueId id : m_staging.loads) {
        declareTile(fmt::format("tile{}", id), m_program[id].type);
        m_out.line("{} q{}[{}] = {{}};", m_moved.packType(values, id), id, movedVectorsPerThread());
    }
    for (const auto& [number, id] : reused)
        m_out.line("auto* const resultTile{} = tile{}; // Each element is read before it is replaced.", number, id);
    if (m_staging.loadedBytes == 0)
        return;
    m_out.open("const auto fetch = [&](Index blockRow)");
    const int depth = m_out.depth();
    openMovedVector("blockRow");
    for (const ValueId id : m_staging.loads)
        if (m_program[id].kind == Value::Kind::Load)
            m_moved.load(values, id, fmt::format("q{}[k]", id));
    m_out.closeTo(depth);
    m_out.close(";");
    m_out.line("fetch({});", sumOf({times(m_names.rowBlock, m_staging.tileRows)}));
}

void RowStaging::stageIn(const ValueWriter& values) {
    const int depth = m_out.depth();
    if (!m_staging.loads.empty()) {
        openMovedVector(blockRow());
        VectorWork randomNumbers;
        for (const ValueId id : m_staging.loads)
            if (m_program[id].kind == Value::Kind::Random)
                randomNumbers.captures[id] = fmt::format("q{}[k]", id);
        if (!randomNumbers.captures.empty())
            m_moved.write(values, randomNumbers);
        if (!m_isFlat)
            m_moved.openLanes();
    }
    for (const ValueId id : m_staging.loads) {
        if (m_isFlat)
            m_out.line("storePack<{0}>(&tile{1}[place * {0}], q{1}[k]);", m_width, id);
        else
            m_out.line("{} = q{}[k].get({});", movedElement(fmt::format("tile{}", id), m_program[id].type), id,
                       m_moved.lane());
        m_out.credit(m_program[id].node);
    }
    m_out.closeTo(depth);
    if (m_staging.loadedBytes > 0 && m_schedule.loopsOverRows())
        m_out.line("fetch({});", blockRow(1));
    // In a loop, this barrier also keeps the results of these rows from overwriting those that are still being stored.
    if (!m_staging.loads.empty() || (m_staging && m_schedule.loopsOverRows()))
        m_out.line("__syncthreads();");
}

void RowStaging::beginVector(const std::string& lane, VectorWork& work) {
    const int width = m_part.along.lanes.width;
    for (const ValueId id : m_staging.loads)
        work.packs[id] =
            fmt::format("loadPack<{0}, {0}>({1})", width, ownVector(fmt::format("tile{}", id), m_program[id].type));
    for (const int number : work.stores) {
        if (!isStaged(number))
            continue;
        const TensorStore& store = m_program.stores[number];
        m_out.line("Pack<{}, {}> staged{} = {{}};", cudaNameOf(typeOfStore(number)), width, number);
        work.uses.push_back(
            {{store.value}, typeOfStore(number), fmt::format("staged{}.set({}, {{}});", number, lane), store.node});
    }
    std::erase_if(work.stores, [&](int number) { return isStaged(number); });
}

void RowStaging::endVector(const RowPass& pass) {
    for (const int number : pass.stores)
        if (isStaged(number))
            m_out.line("storePack<{}>({}, staged{});", m_part.along.lanes.width,
                       ownVector(fmt::format("resultTile{}", number), typeOfStore(number)), number);
}

void RowStaging::stageOut() {
    // In a loop, this barrier also keeps the next rows from overwriting tiles that are still being read.
    if (!m_staging.stores.empty() || (m_staging && m_schedule.loopsOverRows()))
        m_out.line("__syncthreads();");
    if (m_staging.stores.empty())
        return;
    const int depth = m_out.depth();
    openMovedVector(blockRow());
    for (const int number : m_staging.stores) {
        const std::string tile = fmt::format("resultTile{}", number);
        if (m_isFlat)
            m_moved.storePack(number, fmt::format("loadPack<{0}, {0}>(&{1}[place * {0}])", m_width, tile));
        else
            m_moved.store(number, movedElement(tile, typeOfStore(number)));
    }
    m_out.closeTo(depth);
}

} // namespace fuselens
