// The skeleton of a matrix product on the tensor cores. The product itself is in resources/device/product_*.cuh, which
// leave each tile in shared memory. The epilogue then goes through the tile in vectors, as a pointwise kernel would.
#include "engine/codegen/generate.h"
#include "engine/codegen/vector_writer.h"
#include "engine/ir/products.h"
#include "engine/lowering/epilogue.h"

#include <algorithm>

namespace fuselens {
namespace {

class TensorCoreWriter {
public:
    TensorCoreWriter(KernelText& kernel, const ScheduledProgram& part, const TensorCoreSchedule& schedule)
        : m_kernel(kernel), m_out(kernel.out), m_graph(kernel.context.graph), m_part(part), m_schedule(schedule),
          m_product(schedule.product), m_bias(biasOf(m_graph, m_graph[m_product.node])) {}

    void write() {
        m_kernel.reach(m_part.program.space.rows + m_schedule.tileRows);
        describeSizes();
        if (m_schedule.usesWgmma)
            writeRoles();
        else
            writeOneTile();
    }

private:
    void describeSizes() {
        m_out.heading("The product's sizes and tiles, and how its operands lie in memory.");
        m_out.open("struct Gemm");
        m_out.line("using Type = {};", cudaNameOf(m_graph[m_product.node].type));
        m_out.open("enum : unsigned");
        m_out.line("batches = {}, rows = {}, columns = {}, depth = {}, hasBias = {:d},", m_product.batches,
                   m_product.rows(), m_product.columns(), m_product.depth, m_bias != noNode);
        m_out.line("tileRows = {}, tileColumns = {}, tiles = {}, bandTiles = {}, cluster = {},", m_schedule.tileRows,
                   m_schedule.tileColumns, m_schedule.tiles, m_schedule.bandTiles, m_schedule.cluster);
        m_out.line("parts = {}, stages = {}, tileSlots = {}, epilogueThreads = {},", m_schedule.parts,
                   m_schedule.stages, m_schedule.tileSlots, m_schedule.epilogueThreads);
        m_out.close(";");
        m_out.close(";");
        describeOperand("Left", m_product.left);
        describeOperand("Right", m_product.right);
    }

    void describeOperand(std::string_view name, const MatrixOperand& operand) {
        m_out.line("struct {} {{ enum : unsigned long long {{ lines = {}, isTransposed = {:d}, leading = {}, "
                   "batchStride = {} }}; }};",
                   name, operand.lines, operand.isTransposed, operand.leading, operand.batchStride);
        m_out.credit(m_product.node);
        const int width = operand.hasAlignedRuns() ? maxLanes : 1;
        m_kernel.accesses.push_back({operand.base, false, width, width * bytesOf(m_graph[m_product.node].type),
                                     m_schedule.usesWgmma ? "TMA loads whole tiles of it"
                                     : width > 1          ? "16 bytes is the widest access"
                                                          : "its rows do not start at multiples of 16 bytes"});
    }

    std::string pointerTo(NodeId base, int64_t offset) {
        return sumOf({m_kernel.tensor(base, false), offset == 0 ? "" : std::to_string(offset)});
    }

    std::string biasPointer() {
        return m_bias == noNode ? "nullptr" : pointerTo(m_kernel.context.layouts[m_bias].base, 0);
    }

    /// The map of an operand whose tile has `lines`. Each of `blocks` loads a part of the tile.
    std::string mapOf(const MatrixOperand& operand, int lines, int blocks, const std::string& name) {
        const int64_t runs = operand.isTransposed ? m_product.depth : operand.lines;
        const int64_t runLength = operand.isTransposed ? operand.lines : m_product.depth;
        const bool isBatched = operand.batchStride != 0;
        const TensorRef tensor{m_kernel.memory.tensors.at(operand.base),
                               m_graph[m_product.node].type,
                               {isBatched ? m_product.batches : 1, runs, runLength},
                               {isBatched ? operand.batchStride : runs * operand.leading, operand.leading, 1},
                               operand.offset};
        const int depth = m_schedule.stageDepth();
        return m_kernel.tensorMap({tensor, {1, (operand.isTransposed ? depth : lines) / blocks, depth}}, name);
    }

    void writeOneTile() {
        m_kernel.declareShared("unsigned char", "memory", m_schedule.sharedBytes);
        m_out.line("const TilePlace place = placeOfTile<Gemm>(block);");
        const std::string left = pointerTo(m_product.left.base, m_product.left.offset);
        const std::string right = pointerTo(m_product.right.base, m_product.right.offset);
        m_out.line("const auto& finished = multiplyWithWarps<Gemm, Left, Right>(memory, place, {}, {}, {});", left,
                   right, biasPointer());
        m_out.credit(m_product.node);
        m_out.heading("The epilogue.");
        m_out.line("const unsigned thread = threadIdx.x;");
        writeEpilogue();
    }

    void setRegisters(int TensorCoreSchedule::RoleRegisters::* role) {
        if (!m_schedule.roleRegisters)
            return;
        const int registers = *m_schedule.roleRegisters.*role;
        m_out.line("{}RegisterLimit<{}>();", registers > m_schedule.registers ? "raise" : "lower", registers);
    }

    void writeRoles() {
        using Registers = TensorCoreSchedule::RoleRegisters;
        constexpr int swizzleAlignment = 1024;
        const int multiplying = m_schedule.tileRows / 64;
        const int loading = m_schedule.threads / 128 - 1;
        m_out.line("using Pipeline = TilePipeline<Gemm, Left, Right>;");
        m_out.line("static_assert(sizeof(Pipeline) <= {});", m_schedule.sharedBytes);
        m_kernel.declareShared("Pipeline", "pipeline", m_schedule.sharedBytes, swizzleAlignment);
        m_out.line("pipeline->start();");
        m_out.line(
            "const unsigned warpgroup = __shfl_sync(~0u, threadIdx.x / 128, 0); // The compiler now knows it to be "
            "uniform.");

        m_out.open("if (warpgroup == {})", loading);
        setRegisters(&Registers::loading);
        const std::string left = mapOf(m_product.left, m_schedule.tileRows, 1, "leftMap");
        const std::string right = mapOf(m_product.right, m_schedule.tileColumns, m_schedule.cluster, "rightMap");
        m_out.line("if (threadIdx.x % 128 == 0)");
        m_out.line("    pipeline->loadOperands(block, {}, {});", left, right);
        m_out.credit(m_product.node);
        m_out.close();

        m_out.open("else if (warpgroup < {})", multiplying);
        setRegisters(&Registers::multiplying);
        m_out.line("pipeline->multiplyOperands(block, warpgroup, {});", biasPointer());
        m_out.credit(m_product.node);
        m_out.close();

        m_out.open("else");
        m_out.line("// The epilogue.");
        setRegisters(&Registers::epilogue);
        m_out.line("const unsigned thread = threadIdx.x - {};", multiplying * 128);
        m_out.line("Pipeline::Slot slot;");
        m_out.open("for (unsigned tile = block; tile < Gemm::tiles; tile += gridDim.x, slot.advance())");
        m_out.line("const TilePlace place = placeOfTile<Gemm>(tile);");
        m_out.line("const auto& finished = pipeline->awaitTile(slot);");
        writeEpilogue();
        m_out.line("pipeline->releaseTile(slot);");
        m_out.close();
        m_out.close();
    }

    /// The per-element loads from memory whose addresses need nothing else.
    std::vector<ValueId> loadsAhead() const {
        const Program& program = m_part.program;
        std::vector<ValueId> loads = m_part.footprint.streamed;
        std::erase_if(loads, [&](ValueId id) {
            return m_schedule.rowsAhead == 1 || isProductElement(program[id], m_product.node) ||
                   !program[id].operands.empty();
        });
        return loads;
    }

    /// A thread keeps to one vector of columns, and takes every so many rows of it.
    void writeEpilogue() {
        const Vectorised& along = m_part.along;
        const int rowVectors = m_schedule.tileColumns / maxLanes;
        const int rowStep = m_schedule.epilogueThreads / rowVectors;
        m_out.line("[[maybe_unused]] const Index vector = place.column / {} + thread % {};", maxLanes, rowVectors);
        if (along.ragged)
            m_out.line("const unsigned mask = lanesWithin<{0}>(vector * {0}, Index(0), Index({1}));", maxLanes,
                       m_product.columns());
        const std::string hasElements =
            allOf({m_schedule.epilogueThreads % rowVectors != 0 ? fmt::format("thread < {}", rowStep * rowVectors) : "",
                   m_product.columns() % m_schedule.tileColumns != 0 ? fmt::format("vector < {}", along.vectors) : ""});
        const bool hasWholeTiles = m_product.rows() % (m_schedule.tileRows * m_schedule.cluster) == 0;
        const std::string height =
            hasWholeTiles ? std::to_string(m_schedule.tileRows)
                          : fmt::format("min({}, {} - int(place.row))", m_schedule.tileRows, m_product.rows());
        m_out.line("const int height = {};",
                   hasElements.empty() ? height : fmt::format("{} ? {} : 0", hasElements, height));

        const ValueWriter values(m_kernel, m_part.program);
        VectorWriter vectors(m_kernel, along);
        VectorWork work;
        const int depth = m_out.depth();
        m_out.line("#pragma unroll 1");
        m_out.open("for (int first = thread / {}; first < height; first += {})", rowVectors,
                   rowStep * m_schedule.rowsAhead);
        const auto openRows = [&] {
            m_out.openLoop("ahead", m_schedule.rowsAhead);
            m_out.line("const int rowInTile = first + ahead * {};", rowStep);
            m_out.openIf(m_schedule.rowsAhead > 1 ? "rowInTile < height" : "");
            m_out.line("[[maybe_unused]] const Index row = {};",
                       sumOf({m_product.batches > 1 ? times("Index(place.batch)", m_product.rows()) : "", "place.row",
                              "rowInTile"}));
        };
        if (const std::vector<ValueId> loads = loadsAhead(); !loads.empty()) {
            for (const ValueId id : loads) {
                m_out.line("{} loaded{}[{}] = {{}};", vectors.packType(values, id), id, m_schedule.rowsAhead);
                work.packs[id] = fmt::format("loaded{}[ahead]", id);
            }
            openRows();
            for (const ValueId id : loads)
                vectors.load(values, id, work.packs[id]);
            m_out.closeTo(depth + 1);
        }
        for (ValueId id = 0; id < std::ssize(m_part.program.values); ++id)
            if (isProductElement(m_part.program[id], m_product.node))
                work.packs[id] = fmt::format("finished.rows[rowInTile][thread % {}]", rowVectors);
        openRows();
        writeVector(values, vectors, std::move(work));
        m_out.closeTo(depth);
    }

    /// Whether a store is of whole vectors that have just been rounded from Float to a 16-bit type.
    bool storesRoundedVectors(int number) const {
        const Program& program = m_part.program;
        const Value& value = program[program.stores[number].value];
        return m_part.along.stores[number].form == Access::Form::Vector && value.kind == Value::Kind::Compute &&
               value.op == Op::Cast && isNarrow(value.type) && bytesOf(value.type) == 2 &&
               program[value.operands[0]].type == DType::Float;
    }

    void writeVector(const ValueWriter& values, VectorWriter& vectors, VectorWork work) {
        const Program& program = m_part.program;
        std::vector<int> rounded;
        for (int number = 0; number < std::ssize(program.stores); ++number)
            (storesRoundedVectors(number) ? rounded : work.stores).push_back(number);
        for (const int number : rounded) {
            const Value& cast = program[program.stores[number].value];
            m_out.line("float wide{}[{}];", number, maxLanes);
            work.uses.push_back({cast.operands, DType::Float, fmt::format("wide{}[lane] = {{}};", number), cast.node});
        }
        vectors.write(values, work);
        for (const int number : rounded)
            vectors.storePack(number, fmt::format("narrowedVector<{}>(wide{})",
                                                  values.typeText(program.stores[number].value), number));
    }

    KernelText& m_kernel;
    SourceWriter& m_out;
    const Graph& m_graph;
    const ScheduledProgram& m_part;
    const TensorCoreSchedule& m_schedule;
    const MatrixProduct& m_product;
    const NodeId m_bias;
};

} // namespace

void writeSkeleton(KernelText& kernel, const ScheduledProgram& part, const TensorCoreSchedule& schedule) {
    TensorCoreWriter(kernel, part, schedule).write();
}

} // namespace fuselens
