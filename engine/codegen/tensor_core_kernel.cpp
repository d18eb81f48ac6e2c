// The skeleton of a matrix product on the tensor cores. The product itself is in resources/device/product_*.cuh, which
// leave each tile in shared memory. The epilogue then goes through the tile in vectors, as a pointwise kernel would.
#include "engine/codegen/generate.h"
#include "engine/codegen/vector_writer.h"
#include "engine/ir/products.h"
#include "engine/ir/tensor_cores.h"
#include "engine/lowering/epilogue.h"
#include "engine/schedulers/staging.h"

#include <algorithm>

namespace fuselens {
namespace {

class TensorCoreWriter {
public:
    TensorCoreWriter(KernelText& kernel, const ScheduledProgram& part, const TensorCoreSchedule& schedule)
        : m_kernel(kernel), m_out(kernel.out), m_graph(kernel.context.graph), m_part(part), m_schedule(schedule),
          m_product(schedule.product) {}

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
                   m_product.rows(), m_product.columns(), m_product.depth, hasBias(m_product));
        m_out.line("tileRows = {}, tileColumns = {}, tiles = {}, bandTiles = {}, cluster = {},", m_schedule.tileRows,
                   m_schedule.tileColumns, m_schedule.tiles, m_schedule.bandTiles, m_schedule.cluster);
        m_out.line("parts = {}, stages = {}, tileSlots = {}, epilogueThreads = {},", m_schedule.parts,
                   m_schedule.stages, m_schedule.tileSlots, m_schedule.epilogueThreads);
        m_out.close(";");
        m_out.close(";");
        describeOperand("Left", m_product, m_product.left);
        describeOperand("Right", m_product, m_product.right);
        if (const std::optional<MatrixProduct>& shallow = m_schedule.shallow) {
            m_out.heading("The second product, which the epilogue computes.");
            m_out.line("struct ShallowGemm {{ using Type = {}; enum : unsigned {{ depth = {}, hasBias = {:d} }}; }};",
                       cudaNameOf(m_graph[shallow->node].type), shallow->depth, hasBias(*shallow));
            describeOperand("ShallowLeft", *shallow, shallow->left);
            describeOperand("ShallowRight", *shallow, shallow->right);
            m_out.line("using Square = ShallowSquare<ShallowGemm, ShallowLeft, ShallowRight>;");
        }
    }

    void describeOperand(std::string_view name, const MatrixProduct& product, const MatrixOperand& operand) {
        m_out.line("struct {} {{ enum : unsigned long long {{ lines = {}, isTransposed = {:d}, leading = {}, "
                   "batchStride = {} }}; }};",
                   name, operand.lines, operand.isTransposed, operand.leading, operand.batchStride);
        m_out.credit(product.node);
        if (product.node != m_product.node) {
            const int terms = product.hasTermVectors(operand) ? termVectorElements : 1;
            m_kernel.accesses.push_back({operand.base, false, terms, terms * matrixElementBytes,
                                         terms > 1 ? "mma.sync takes four terms from each thread"
                                                   : "its terms do not lie in aligned runs of four"});
            return;
        }
        const int width = operand.hasAlignedRuns() ? maxLanes : 1;
        m_kernel.accesses.push_back({operand.base, false, width, width * matrixElementBytes,
                                     m_schedule.usesWgmma ? "TMA loads whole tiles of it"
                                     : width > 1          ? "16 bytes is the widest access"
                                                          : "its rows do not start at multiples of 16 bytes"});
    }

    std::string pointerTo(NodeId base, int64_t offset) {
        return sumOf({m_kernel.tensor(base, false), offset == 0 ? "" : std::to_string(offset)});
    }

    bool hasBias(const MatrixProduct& product) const { return biasOf(m_graph, m_graph[product.node]) != noNode; }

    std::string biasPointer(const MatrixProduct& product) {
        const NodeId bias = biasOf(m_graph, m_graph[product.node]);
        return bias == noNode ? "nullptr" : pointerTo(m_kernel.context.layouts[bias].base, 0);
    }

    /// The arguments that point at the two operands and the bias.
    std::string operandPointers(const MatrixProduct& product) {
        const std::string left = pointerTo(product.left.base, product.left.offset);
        const std::string right = pointerTo(product.right.base, product.right.offset);
        return fmt::format("{}, {}, {}", left, right, biasPointer(product));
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
        m_out.line("const auto& finished = multiplyWithWarps<Gemm, Left, Right>(memory, place, {});",
                   operandPointers(m_product));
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
        const int multiplying = m_schedule.tileRows / warpgroupRows;
        const int loading = m_schedule.threads / warpgroupThreads - 1;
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
        m_out.line("pipeline->multiplyOperands(block, warpgroup, {});", biasPointer(m_product));
        m_out.credit(m_product.node);
        m_out.close();

        m_out.open("else");
        m_out.line("// The epilogue.");
        setRegisters(&Registers::epilogue);
        m_out.line("const unsigned thread = threadIdx.x - {};", multiplying * warpgroupThreads);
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
    std::vector<ValueId> loadsAhead(int rows) const {
        const Program& program = m_part.program;
        std::vector<ValueId> loads = m_part.footprint.streamed;
        std::erase_if(loads, [&](ValueId id) {
            return rows == 1 || rows > m_schedule.rowsAhead || m_schedule.products().isElement(program[id]) ||
                   !program[id].operands.empty();
        });
        return loads;
    }

    void writeEpilogue() {
        const int depth = m_out.depth();
        if (m_schedule.shallow)
            writeSquares(*m_schedule.shallow);
        else
            writeColumns();
        m_out.closeTo(depth);
    }

    /// A thread keeps to one vector of columns, and takes every so many rows of it.
    void writeColumns() {
        const int rowVectors = m_schedule.tileColumns / maxLanes;
        const int rowStep = m_schedule.epilogueThreads / rowVectors;
        const std::string vectorInTile = fmt::format("thread % {}", rowVectors);
        declareVector(vectorInTile, m_schedule.epilogueThreads % rowVectors != 0
                                        ? fmt::format("thread < {}", rowStep * rowVectors)
                                        : "");
        m_out.line("#pragma unroll 1");
        m_out.open("for (int first = thread / {}; first < height; first += {})", rowVectors,
                   rowStep * m_schedule.rowsAhead);
        writeRows(vectorInTile, m_schedule.rowsAhead, rowStep);
    }

    /// A warp computes a square of the shallow product, and each thread takes the vectors that this leaves it with.
    void writeSquares(const MatrixProduct& shallow) {
        constexpr int side = shallowSquareSide;
        constexpr int rowVectors = side / maxLanes;
        constexpr int rowStep = warpThreads / rowVectors;
        const int down = m_schedule.tileRows / side;
        m_out.line("#pragma unroll 1");
        m_out.open("for (unsigned square = thread / {}; square < {}; square += {})", warpThreads,
                   down * (m_schedule.tileColumns / side), m_schedule.epilogueThreads / warpThreads);
        m_out.line("const unsigned top = square % {0} * {1}, edge = square / {0} * {1};", down, side);
        m_out.line("Square shallow;");
        m_out.line("shallow.multiply({{place.batch, place.row + top, place.column + edge}}, {});",
                   operandPointers(shallow));
        m_out.credit(shallow.node);
        m_out.line("const unsigned vectorInTile = edge / {} + thread % {};", maxLanes, rowVectors);
        declareVector("vectorInTile", "");
        m_out.line("const int first = top + Square::firstRow();");
        writeRows("vectorInTile", side / rowStep, rowStep);
    }

    /// Declares the thread's vector of columns, and the height of the tile there, which is 0 where it has no work.
    void declareVector(const std::string& vectorInTile, const std::string& takesPart) {
        const Vectorised& along = m_part.along;
        m_out.line("[[maybe_unused]] const Index vector = place.column / {} + {};", maxLanes, vectorInTile);
        if (along.ragged)
            m_out.line("const unsigned mask = lanesWithin<{0}>(vector * {0}, Index(0), Index({1}));", maxLanes,
                       m_product.columns());
        const std::string hasElements =
            allOf({takesPart,
                   m_product.columns() % m_schedule.tileColumns != 0 ? fmt::format("vector < {}", along.vectors) : ""});
        const bool hasWholeTiles = m_product.rows() % (m_schedule.tileRows * m_schedule.cluster) == 0;
        const std::string height =
            hasWholeTiles ? std::to_string(m_schedule.tileRows)
                          : fmt::format("min({}, {} - int(place.row))", m_schedule.tileRows, m_product.rows());
        m_out.line("const int height = {};",
                   hasElements.empty() ? height : fmt::format("{} ? {} : 0", hasElements, height));
    }

    /// Finishes the thread's vector in `rows` rows, which lie `rowStep` apart from the row `first` on.
    void writeRows(const std::string& vectorInTile, int rows, int rowStep) {
        const Program& program = m_part.program;
        const ValueWriter values(m_kernel, program);
        VectorWriter vectors(m_kernel, m_part.along);
        VectorWork work;
        const int depth = m_out.depth();
        const auto openRows = [&] {
            m_out.openLoop("ahead", rows);
            m_out.line("const int rowInTile = first + ahead * {};", rowStep);
            m_out.openIf(rows > 1 ? "rowInTile < height" : "");
            m_out.line("[[maybe_unused]] const Index row = {};",
                       sumOf({m_product.batches > 1 ? times("Index(place.batch)", m_product.rows()) : "", "place.row",
                              "rowInTile"}));
        };
        if (const std::vector<ValueId> loads = loadsAhead(rows); !loads.empty()) {
            for (const ValueId id : loads) {
                m_out.line("{} loaded{}[{}] = {{}};", vectors.packType(values, id), id, rows);
                work.packs[id] = fmt::format("loaded{}[ahead]", id);
            }
            openRows();
            for (const ValueId id : loads)
                vectors.load(values, id, work.packs[id]);
            m_out.closeTo(depth);
        }
        for (ValueId id = 0; id < std::ssize(program.values); ++id)
            if (m_schedule.products().isElement(program[id]))
                work.packs[id] = program[id].node == m_product.node
                                     ? fmt::format("finished.rows[rowInTile][{}]", vectorInTile)
                                     : "shallow.rows[ahead]";
        for (int number = 0; number < std::ssize(program.stores); ++number)
            work.stores.push_back(number);
        openRows();
        vectors.write(values, work);
    }

    KernelText& m_kernel;
    SourceWriter& m_out;
    const Graph& m_graph;
    const ScheduledProgram& m_part;
    const TensorCoreSchedule& m_schedule;
    const MatrixProduct& m_product;
};

} // namespace

void writeSkeleton(KernelText& kernel, const ScheduledProgram& part, const TensorCoreSchedule& schedule) {
    TensorCoreWriter(kernel, part, schedule).write();
}

} // namespace fuselens
