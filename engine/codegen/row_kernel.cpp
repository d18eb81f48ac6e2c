// The skeleton of every fused kernel but a transpose or a row product. Row groups make passes over rows, reduce
// between the passes, and add up columns on the way. A pointwise kernel is one row with one pass.
#include "engine/codegen/column_sums.h"
#include "engine/codegen/generate.h"
#include "engine/codegen/row_reductions.h"
#include "engine/codegen/row_scans.h"
#include "engine/codegen/row_staging.h"
#include "engine/codegen/row_values.h"

namespace fuselens {
namespace {

class RowKernelWriter : RowCode {
public:
    explicit RowKernelWriter(const RowCode& code)
        : RowCode(code), m_storage(code), m_staging(code), m_reductions(code), m_rowValues(code),
          m_vectors(m_kernel, m_part.along) {}

    void write() {
        ValueWriter values(m_kernel, m_program);
        writePlace();
        m_reductions.prepare(values);
        m_staging.prepare(values);
        m_storage.prepare(values);
        values.define(select([](const Value& value) { return value.dependence == 0; }));
        // These arrays must have one dimension. With two, CUDA 13.0 gives only the first row its initial values.
        for (const ValueId id : m_program.columnReductions)
            m_out.line("{} sums{}[{}];", values.stateType(id), id,
                       m_schedule.vectorsPerThread * m_part.along.lanes.width);

        const int depth = m_out.depth();
        if (m_schedule.loopsOverRows()) {
            m_out.heading("Each iteration takes one row.");
            // A pointwise loop is short, and unrolling it lets the loads of its small tensors overlap.
            m_out.line("#pragma unroll{}", m_program.reduces() || m_schedule.ringSlots > 0 ? " 1" : "");
            m_out.open("for (Index iteration = 0; {}; ++iteration)",
                       rowsGrow() ? m_storage.hasRow(times("iteration", m_storage.rowStride()))
                                  : fmt::format("iteration < {}", m_schedule.gridStrideIterations));
        } else if (!m_program.columnReductions.empty()) {
            m_out.open("");
        }
        writeRow(values);
        m_out.closeTo(depth);
        if (!m_program.columnReductions.empty())
            writeColumnSums(*this, values);
    }

private:
    bool rowsGrow() const { return m_program.space.sizes.rows.isOpen(); }

    template <typename Predicate>
    std::vector<ValueId> select(Predicate predicate) const {
        std::vector<ValueId> values;
        for (ValueId id = 0; id < std::ssize(m_program.values); ++id)
            if (predicate(m_program[id]))
                values.push_back(id);
        return values;
    }

    /// Defines the two digits of `source`, and returns their names.
    std::pair<std::string, std::string> split(const char* source, const char* low, Size lows, const char* high,
                                              int64_t highs) {
        const bool hasLow = !isProvablyAtMost(lows, 1);
        if (hasLow)
            m_out.line("const Index {} = {}{};", low, source, highs > 1 ? " % " + m_kernel.divisorText(lows) : "");
        if (highs > 1)
            m_out.line("const Index {} = {}{};", high, source, hasLow ? " / " + m_kernel.divisorText(lows) : "");
        return {hasLow ? low : "", highs > 1 ? high : ""};
    }

    void writePlace() {
        const int rowThreads = m_schedule.threadsPerRow;
        const int rowGroups = m_schedule.rowsPerBlock;
        // Where a row goes straight to registers, CUDA 13.0 would then put off its last load until that is needed.
        if (m_schedule.holdsRowInShared() || m_schedule.ringSlots > 0 || m_schedule.steps > 1)
            m_out.line("assumeBlockSize<{}>();", m_schedule.threads());
        if (m_schedule.rowsAcrossLanes)
            std::tie(m_names.rowGroup, m_names.thread) =
                split("threadIdx.x", "rowGroup", rowGroups, "thread", rowThreads);
        else
            std::tie(m_names.thread, m_names.rowGroup) =
                split("threadIdx.x", "thread", rowThreads, "rowGroup", rowGroups);
        std::tie(m_names.columnBlock, m_names.rowBlock) =
            split("block", "columnBlock", columnBlocks(), "rowBlock", m_schedule.rowBlocks);
        if (m_program.space.rows == 1)
            return;

        const int64_t covered = m_storage.rowStride() * m_schedule.gridStrideIterations * m_part.along.lanes.rows();
        const int64_t iterationRows =
            rowsGrow() && !m_schedule.loopsOverRows() ? m_schedule.rowsPerBlock : m_storage.rowStride();
        m_kernel.reach((rowsGrow() ? m_program.space.sizes.rows + iterationRows : Size(covered)) +
                       iterationRows * (std::max(m_schedule.ringSlots, 1) + 1));
        const bool hasIdleRowGroups =
            rowsGrow() ? rowGroups > 1 || m_schedule.loopsOverRows() : covered > m_program.space.rows;
        m_names.live = hasIdleRowGroups ? "live" : "";
        // Only rows that start in the same lane can share column sums, so a block takes rows of one phase.
        const bool byPhase = m_part.along.lanes.shifted() && !m_program.columnReductions.empty();
        // With its rows far apart, every block has some of the last iteration's, and no SM ends early.
        const bool sharesLastRows = !m_program.columnReductions.empty() && !m_program.rowReductions.empty() &&
                                    rowThreads >= warpThreads && !m_schedule.staging;
        m_out.line("const Index firstRow = {};",
                   byPhase || sharesLastRows ? sumOf({times(m_names.rowGroup, m_schedule.rowBlocks), m_names.rowBlock})
                                             : sumOf({times(m_names.rowBlock, rowGroups), m_names.rowGroup}));
        const Size columns = m_program.space.sizes.columns;
        if (const int shift = m_part.along.lanes.shift; shift > 0)
            m_out.line("const Index phase = firstRow * {} % {}; // The lane in which the row starts.",
                       m_kernel.extentText(columns.isOpen() ? columns : columns % shift), shift);
    }

    void writeRow(ValueWriter values) {
        const std::string row =
            sumOf({"firstRow", times(m_schedule.loopsOverRows() ? "iteration" : "", m_storage.rowStride())});
        const char* const place = lanesAreRows() ? "vector" : "row";
        if (!m_names.live.empty()) {
            m_out.line("const bool live = {}; // A row group with no row still takes part in barriers.",
                       m_storage.hasRow(row));
            m_out.line("const Index {} = live ? {} : 0;", place, row);
        } else if (m_program.space.rows > 1) {
            m_out.line("const Index {} = {};", place, row);
        }
        values.computeOnlyWhere(m_names.live);
        m_storage.beginRow(values);
        for (size_t number = 0; number < m_part.footprint.passes.size(); ++number)
            writePass(values, number);
        m_staging.stageOut();

        std::vector<int> rowStores;
        for (int number = 0; number < std::ssize(m_program.stores); ++number)
            if (m_program.stores[number].level == Level::Row)
                rowStores.push_back(number);
        if (rowStores.empty())
            return;
        const int depth = m_out.depth();
        m_out.heading("Per-row results.");
        m_out.openIf(allOf(
            {m_names.live, m_names.thread.empty() ? "" : "thread == 0", m_schedule.cluster ? "columnBlock == 0" : ""}));
        m_rowValues.store(values, rowStores);
        m_out.closeTo(depth);
    }

    /// The per-row values that a pass's elements use.
    std::vector<ValueId> rowValuesOf(const RowPass& pass) const {
        std::vector<ValueId> used;
        for (const ValueId id : pass.values)
            used.insert(used.end(), m_program[id].operands.begin(), m_program[id].operands.end());
        for (const ValueId id : pass.reductions)
            used.push_back(m_program[id].operands[0]);
        for (const int store : pass.stores)
            used.push_back(m_program.stores[store].value);
        std::erase_if(used, [&](ValueId id) { return m_program[id].dependence != onRow; });
        return used;
    }

    VectorWork::Use columnTerm(const ValueWriter& values, ValueId id) const {
        const Value& sum = m_program[id];
        const bool counts = isMoment(m_kernel.context.graph[sum.node].reduction) && m_schedule.loopsOverRows();
        return {values.termOf(id), accumulatorType(sum.type),
                fmt::format("{}.add({{}}{});", columnSum(id), counts ? ", iteration + 1" : ""), sum.node};
    }

    void writePass(ValueWriter& values, size_t number) {
        const RowPass& pass = m_part.footprint.passes[number];
        if (const size_t passes = m_part.footprint.passes.size(); passes > 1)
            m_out.heading(fmt::format("Sweep {} of {}.", number + 1, passes));
        if (number > 0)
            m_storage.keepPacked();
        else // Per-row loads are issued first, so that they arrive with the row.
            m_rowValues.define(values, select([](const Value& value) {
                                   return value.kind == Value::Kind::Load && value.dependence == onRow &&
                                          value.stage == 0;
                               }));
        VectorWork work{.stores = pass.stores};
        m_reductions.declare(values, pass);
        beginScans(*this, pass, m_vectors.lane(), work);

        const int depth = m_out.depth();
        if (m_schedule.steps > 1) {
            m_rowValues.define(values, rowValuesOf(pass));
            m_out.line("#pragma unroll 1");
            m_out.open("for (Index step = 0; step < {}; ++step)",
                       m_kernel.extentText(m_part.openSteps.value_or(m_schedule.steps)));
        }
        m_storage.loadPass(values, number, work);
        if (number == 0)
            m_staging.stageIn(values);
        m_rowValues.define(values, rowValuesOf(pass));
        m_rowValues.offerTo(work);
        m_storage.openLoadedVector(values);
        m_staging.beginVector(m_vectors.lane(), work);
        m_reductions.beginVector(values, pass, m_vectors.lane(), work);
        for (const ValueId id : pass.reductions)
            if (m_program[id].kind == Value::Kind::ColumnReduce)
                work.uses.push_back(columnTerm(values, id));
        m_vectors.write(values, work);
        m_staging.endVector(pass);
        m_reductions.endVector(pass);
        m_out.closeTo(depth);
        m_reductions.combine(values, m_rowValues, pass, number == 0);
        finishScans(*this, pass);
    }

    RowStorage m_storage;
    RowStaging m_staging;
    RowReductions m_reductions;
    RowValues m_rowValues;
    VectorWriter m_vectors;
};

} // namespace

void writeSkeleton(KernelText& kernel, const ScheduledProgram& part, const RowSchedule& schedule) {
    RowNames names;
    RowKernelWriter({kernel, part, schedule, names}).write();
}

} // namespace fuselens
