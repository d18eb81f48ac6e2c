// Attention with TMA and wgmma, for sm_90a. Each SM keeps one block, which takes work items until none is left. One
// thread of its last warpgroup loads the tiles into rings, running ahead into the next item. Each other warpgroup
// multiplies 64 rows, so one's products run on the tensor cores while another computes its weights.
#include "engine/codegen/attention/attention_writer.h"
#include "engine/index/coordinates.h"
#include "engine/ir/attention.h"
#include "engine/ir/tensor_cores.h"

#include <fmt/format.h>

#include <algorithm>

namespace fuselens {
namespace {

constexpr int mbarrierBytes = 8;

class WarpgroupPipeline {
public:
    explicit WarpgroupPipeline(AttentionWriter& writer)
        : m_writer(writer), m_kernel(writer.kernel), m_out(writer.out), m_work(writer.work),
          m_schedule(writer.schedule), m_graph(writer.kernel.context.graph),
          m_items(m_work.program.space.groups * std::ssize(m_schedule.rowTiles)) {
        for (size_t i = 0; i < m_work.scores.size(); ++i)
            m_resident.push_back({fmt::format("resident{}", i), m_work.scores[i].resident, m_schedule.tileRows,
                                  m_schedule.residentStages});
        for (size_t i = 0; i < m_work.streamed.size(); ++i)
            m_streamed.push_back(
                {fmt::format("streamed{}", i), m_work.streamed[i], m_schedule.tileColumns, m_schedule.stages});
        for (const AttentionWork::Scores& scores : m_work.scores)
            m_streamed[scores.streamed].givesScores = true;
        for (const AttentionWork::Result& result : m_work.results)
            m_streamed[result.streamed].isWeighted = true;
        std::ranges::stable_partition(m_streamedInOrder = m_streamed, &Ring::givesScores);
    }

    void write() {
        declareRings();
        m_writer.declareSpans();
        m_out.line("const unsigned warpgroup = __shfl_sync(~0u, threadIdx.x / {}, 0);", warpgroupThreads);
        m_out.open("if (warpgroup == {})", m_schedule.warpgroups());
        writeLoader();
        m_out.reopen("else");
        writeMultipliers();
        m_out.close();
    }

private:
    struct Ring {
        std::string name;
        NodeId matrices = noNode;
        int rows = 0;
        int slots = 0;
        bool givesScores = false;
        bool isWeighted = false;
    };

    int64_t bytesOfRing(const Ring& ring) const {
        return ring.slots * m_writer.tileWidthOf(ring.matrices) * ring.rows * bytesOf(m_graph[ring.matrices].type);
    }

    void declareRings() {
        std::vector<Ring> rings = m_resident;
        rings.insert(rings.end(), m_streamed.begin(), m_streamed.end());
        int64_t bytes = 0;
        int barriers = 0;
        for (const Ring& ring : rings) {
            bytes += bytesOfRing(ring);
            barriers += 2 * ring.slots;
        }
        m_kernel.declareShared("unsigned char", "tiles", bytes, swizzleAlignment);
        m_kernel.declareShared("Mbarrier", "barriers", int64_t{barriers} * mbarrierBytes);
        m_kernel.declareShared("volatile unsigned", "itemNumbers",
                               m_schedule.residentStages * int64_t{sizeof(unsigned)});
        bytes = barriers = 0;
        for (const Ring& ring : rings) {
            const int64_t width = m_writer.tileWidthOf(ring.matrices);
            m_out.line("TileRing<{}, {}, {}, {}> {}{{tiles + {}, barriers + {}}};", m_writer.typeText(), ring.rows,
                       width, ring.slots, ring.name, bytes, barriers);
            bytes += bytesOfRing(ring);
            barriers += 2 * ring.slots;
            TensorRef tensor = mappedTensorOf(m_kernel.context, ring.matrices).value();
            tensor.buffer = m_kernel.memory.tensors.at(m_kernel.context.layouts[ring.matrices].base);
            Shape box(tensor.sizes.size() - 2, 1);
            box.insert(box.end(), {ring.rows, width % 64 == 0 ? 64 : 32});
            m_kernel.tensorMap({std::move(tensor), std::move(box)}, ring.name + "Map");
            m_writer.reportAccess(ring.matrices, false, "TMA copies whole tiles");
        }
        m_out.open("if (threadIdx.x == 0)");
        for (const Ring& ring : rings)
            m_out.line("{}.init({});", ring.name, m_schedule.multiplyingThreads() / warpThreads);
        m_out.line("publishMbarriers();");
        m_out.close();
        m_out.line("__syncthreads();");
    }

    void load(const Ring& ring, const std::string& firstRow) {
        IndexAlgebra& algebra = m_kernel.context.algebra;
        const Shape batch = batchShapeOf(m_graph[ring.matrices].shape);
        Coordinates at(batch.size());
        spread(algebra, m_work.program.space.group, batch, identityAxes(batch.size()), at);
        std::vector<std::string> coordinates;
        for (const int axis : mappedBatchAxesOf(m_kernel.context, ring.matrices))
            coordinates.push_back(m_kernel.indexText(at[axis]));
        coordinates.push_back(firstRow);
        m_out.line("{0}.load({0}Map, {1});", ring.name, fmt::join(coordinates, ", "));
        m_out.credit(ring.matrices);
    }

    void writeLoader() {
        m_out.heading("Load the tiles, as soon as their rings have room.");
        if (m_schedule.warpgroups() > 1)
            m_out.line("lowerRegisterLimit<{}>();", loaderRegisters);
        m_out.line("if (__shfl_sync(~0u, threadIdx.x / 32 % 4, 0) != 0 || !isElectedLane())");
        m_out.line("    return;");
        const std::string counter =
            m_kernel.scratch(m_kernel.memory.add(Buffer::Role::Counters, sizeof(unsigned)), "unsigned", "counter");
        m_out.line("// The counter is drawn once after each item, and so ends at 0.");
        m_out.open("for (unsigned number = blockIdx.x;; number = gridDim.x + atomicInc({}, {}))", counter, m_items - 1);
        m_out.line("resident0.waitForRoom();");
        m_out.line("itemNumbers[resident0.next.slot] = number;");
        m_out.line("if (number >= {})", m_items);
        m_out.line("    return resident0.passEmpty();");
        m_writer.defineWorkItem("number");
        for (const Ring& ring : m_resident) {
            if (&ring != m_resident.data())
                m_out.line("{}.waitForRoom();", ring.name);
            load(ring, "firstRow");
        }
        m_out.line("#pragma unroll 1");
        m_out.open("for (unsigned tile = blockSpan.first; tile < blockSpan.end; ++tile)");
        for (const Ring& ring : m_streamedInOrder) {
            m_out.line("{}.waitForRoom();", ring.name);
            load(ring, times("tile", m_schedule.tileColumns));
        }
        m_out.close();
        m_out.close();
    }

    /// The tiles that only the block's other warpgroups need must still be released.
    void skipTiles(const std::string& first, const std::string& end) {
        m_out.line("#pragma unroll 1");
        m_out.open("for (unsigned tile = {}; tile < {}; ++tile)", first, end);
        for (const Ring& ring : m_streamedInOrder) {
            m_out.line("{}.take();", ring.name);
            m_out.line("{}.release();", ring.name);
        }
        m_out.close();
    }

    void openStep(const char* name, const char* parameters) {
        m_out.open("const auto {} = [&]({}) __attribute__((always_inline))", name, parameters);
    }

    void defineScoreSteps() {
        openStep("startScores", "[[maybe_unused]] unsigned tile");
        m_writer.scores.startLoads();
        for (const Ring& ring : m_streamedInOrder)
            if (ring.givesScores)
                m_out.line("scoredSlot = {}.take();", ring.name);
        m_out.line("beginProducts();");
        for (size_t i = 0; i < m_work.scores.size(); ++i) {
            const AttentionWork::Scores& scores = m_work.scores[i];
            m_out.line("streamed{0}.startScores<{1}>(scores{2}, scoredSlot, resident{2}, residentSlot, warpgroup);",
                       scores.streamed, m_graph[scores.resident].shape.back(), i);
            m_out.credit(scores.node);
        }
        m_out.line("commitProducts();");
        m_out.close(";");

        openStep("weighScores", "[[maybe_unused]] unsigned tile");
        for (size_t i = 0; i < m_work.scores.size(); ++i)
            m_out.line("keepInRegisters(scores{});", i);
        for (const Ring& ring : m_streamed)
            if (!ring.isWeighted)
                m_out.line("{}.release();", ring.name);
        m_writer.weighScores();
        m_out.close(";");

        openStep("prepareSums", "");
        m_writer.prepareProducts();
        m_out.line("weightedSlot = scoredSlot;");
        m_out.close(";");
    }

    void keepSumsInRegisters() {
        for (size_t i = 0; i < m_work.results.size(); ++i)
            m_out.line("keepInRegisters(sums{});", i);
    }

    void defineSumSteps() {
        openStep("startSums", "");
        for (const Ring& ring : m_streamed)
            if (!ring.givesScores)
                m_out.line("{}.take();", ring.name);
        keepSumsInRegisters();
        m_out.line("beginProducts();");
        for (size_t i = 0; i < m_work.results.size(); ++i) {
            m_out.line("streamed{0}.startWeightedRows(sums{1}, weightedSlot, weights{1});", m_work.results[i].streamed,
                       i);
            m_out.credit(m_work.results[i].node);
        }
        m_out.line("commitProducts();");
        m_out.close(";");

        openStep("finishSums", "");
        m_out.line("waitForProducts<0>();");
        keepSumsInRegisters();
        for (const Ring& ring : m_streamed)
            if (ring.isWeighted)
                m_out.line("{}.release();", ring.name);
        m_out.close(";");
    }

    void takeTileAlone(const char* tile) {
        m_out.line("startScores({});", tile);
        m_out.line("waitForProducts<0>();");
        m_out.line("weighScores({});", tile);
        m_out.line("prepareSums();");
    }

    void releaseResident() {
        for (const Ring& ring : m_resident)
            m_out.line("{}.release();", ring.name);
    }

    void writeTileLoop() {
        if (!m_schedule.overlaps) {
            m_out.heading("Take the tiles of columns in turn.");
            m_out.line("#pragma unroll 1");
            m_out.open("for (unsigned tile = span.first; tile < span.end; ++tile)");
            takeTileAlone("tile");
            m_out.line("startSums();");
            m_out.line("finishSums();");
            m_out.close();
            return releaseResident();
        }
        m_out.heading("Each tile's weights are computed while the tensor cores apply those of the tile before.");
        takeTileAlone("span.first");
        m_out.line("#pragma unroll 1");
        m_out.open("for (unsigned tile = span.first + 1; tile < span.end; ++tile)");
        m_out.line("startScores(tile);");
        m_out.line("startSums();");
        m_out.line("waitForProducts<1>();");
        m_out.line("weighScores(tile);");
        for (size_t i = 0; i < m_work.results.size(); ++i)
            m_out.line("keepInRegisters(scores{});", i);
        m_out.line("streamed{}.holdBack();", m_work.results[0].streamed);
        m_out.line("finishSums();");
        m_out.line("prepareSums();");
        m_out.close();
        releaseResident();
        m_out.line("startSums();");
        m_out.line("finishSums();");
    }

    void writeMultipliers() {
        if (m_schedule.warpgroups() > 1)
            m_out.line("raiseRegisterLimit<{}>();", m_schedule.multiplierRegisters());
        m_out.open("while (true)");
        m_out.line("const unsigned residentSlot = resident0.take();");
        m_out.line("const unsigned number = __shfl_sync(~0u, itemNumbers[residentSlot], 0);");
        m_out.line("if (number >= {})", m_items);
        m_out.line("    break;");
        for (const Ring& ring : std::span(m_resident).subspan(1))
            m_out.line("{}.take();", ring.name);
        m_writer.defineWorkItem("number");
        m_writer.beginRows();
        for (size_t i = 0; i < m_work.scores.size(); ++i)
            m_out.line("float scores{}[{}];", i, m_schedule.tileColumns / 2);
        m_writer.scores.declareLoads();
        m_out.line("unsigned scoredSlot, weightedSlot;");
        defineScoreSteps();
        defineSumSteps();

        const auto differs = [&](int64_t TileSpan::* bound) {
            return m_schedule.storedMask ||
                   std::ranges::any_of(m_schedule.rowTiles, [&](const AttentionSchedule::RowTile& tile) {
                       return std::ranges::count(tile.warpgroupSpans, tile.span.*bound, bound) <
                              std::ssize(tile.warpgroupSpans);
                   });
        };
        if (differs(&TileSpan::first))
            skipTiles("blockSpan.first", "span.first");
        writeTileLoop();
        if (differs(&TileSpan::end))
            skipTiles("span.end", "blockSpan.end");
        m_writer.storeResults();
        m_out.line("__syncwarp(); // The compiler would otherwise take the whole loop to be divergent.");
        m_out.close();
    }

    AttentionWriter& m_writer;
    KernelText& m_kernel;
    SourceWriter& m_out;
    const AttentionWork& m_work;
    const AttentionSchedule& m_schedule;
    const Graph& m_graph;
    int64_t m_items;
    std::vector<Ring> m_resident;
    std::vector<Ring> m_streamed;
    std::vector<Ring> m_streamedInOrder; ///< Those that give scores are needed first.
};

} // namespace

void writeWarpgroupPipeline(AttentionWriter& writer) {
    WarpgroupPipeline(writer).write();
}

} // namespace fuselens
