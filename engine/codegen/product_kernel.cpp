// The skeleton of a chain of narrow matrix products. Each thread holds one column of a row, and the weights for it. The
// row passes from one product to the next through shared memory.
#include "engine/codegen/generate.h"
#include "engine/codegen/value_writer.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <set>

namespace fuselens {
namespace {

/// Weights are loaded this many terms before their use, which hides L2's latency behind the products in between.
constexpr int64_t termsAhead = 64;

class ProductWriter {
public:
    ProductWriter(KernelText& kernel, const ScheduledProgram& part, const ProductSchedule& schedule)
        : m_kernel(kernel), m_out(kernel.out), m_context(kernel.context), m_program(part.program), m_schedule(schedule),
          m_values(kernel, m_program), m_stored(m_program.stores.size()) {}

    void write() {
        const int rowThreads = m_schedule.threadsPerRow;
        m_kernel.reach(m_schedule.blocks * m_schedule.rowsPerBlock);
        m_out.line("const Index column = threadIdx.x % {};", rowThreads);
        m_out.line("const Index wantedRow = block * {} + threadIdx.x / {};", m_schedule.rowsPerBlock, rowThreads);
        m_out.line("const bool live = wantedRow < {}; // A row group with no row still takes part in barriers.",
                   m_program.space.rows);
        m_out.line("[[maybe_unused]] const Index row = live ? wantedRow : 0;");
        m_kernel.declareShared("float", "rows", int64_t{2} * m_schedule.launch().threads * 4);
        prefetchWeights();

        const std::vector<ValueId>& products = m_program.products;
        size_t loaded = 0;
        int64_t termsLoaded = 0;
        for (size_t number = 0; number < products.size(); ++number) {
            m_out.heading(fmt::format("Product {} of {}.", number + 1, products.size()));
            termsLoaded -= termsOf(products[number]);
            while (loaded <= number ||
                   (loaded < products.size() && termsLoaded + termsOf(products[loaded]) <= termsAhead)) {
                termsLoaded += termsOf(products[loaded]);
                loadWeights(products[loaded++]);
            }
            multiply(number);
            storeWhatIsReady();
        }
    }

private:
    int64_t termsOf(ValueId product) const { return m_context.algebra[m_program[product].index].range.high + 1; }

    void prefetchWeights() {
        m_out.heading("Ask for all the weights at once, rather than wait for memory at every layer.");
        std::set<NodeId> asked;
        for (const Value& value : m_program.values) {
            const Node& node = m_context.graph[value.node];
            if (value.kind != Value::Kind::Load || (value.dependence & onRow) || !asked.insert(value.node).second)
                continue;
            if (const int64_t span = storageSpan(node.shape, m_context.layouts[value.node].strides);
                span <= widestRowProduct * widestRowProduct)
                m_out.line("prefetchTensor<{}, {}>({});", span, m_schedule.launch().threads,
                           m_kernel.tensor(value.node, false));
        }
    }

    /// The number of a column's weights that one instruction can load, or 0 if they are not adjacent in memory.
    int vectorWidthOf(ValueId product) const {
        const Value& weight = m_program[m_program[product].operands[1]];
        const Index base = m_context.algebra.add(weight.index, m_program[product].index, -1);
        const auto usesTerm = [&](Index index) { return (m_context.algebra[index].dependence & onTerm) != 0; };
        if (weight.kind != Value::Kind::Load || !weight.operands.empty() || usesTerm(base) ||
            std::ranges::any_of(weight.guard, usesTerm) || !std::has_single_bit<uint64_t>(termsOf(product)))
            return 0;
        const int64_t aligned = m_context.layouts[weight.node].alignment / bytesOf(weight.type);
        return static_cast<int>(
            std::gcd(std::gcd(m_context.algebra.commonFactor(base), termsOf(product)), std::max<int64_t>(aligned, 1)));
    }

    void loadWeights(ValueId product) {
        const std::vector<ValueId>& operands = m_program[product].operands;
        const Value& weight = m_program[operands[1]];
        const int64_t terms = termsOf(product);
        const int width = vectorWidthOf(product);
        const std::string pack = fmt::format("Pack<{}, {}>", cudaNameOf(weight.type), nextPowerOfTwo(terms));
        if (operands.size() > 2 && m_program[operands[2]].kind == Value::Kind::Load &&
            m_program[operands[2]].operands.empty())
            m_values.define({operands[2]});
        if (width > 0) {
            const Index base = m_context.algebra.add(weight.index, m_program[product].index, -1);
            const std::string guard = m_kernel.guardText(weight.guard);
            const std::string load = fmt::format("loadPack<{}, {}>(&{}[{}])", terms, width,
                                                 m_kernel.tensor(weight.node, false), m_kernel.indexText(base));
            m_out.line("const auto weights{} = {};", product,
                       guard.empty() ? load : fmt::format("{} ? {} : {}{{}}", guard, load, pack));
            m_out.credit(weight.node);
            m_kernel.accesses.push_back({weight.node, false, width, width * bytesOf(weight.type),
                                         "each thread loads the weights of its own column"});
            return;
        }
        m_out.line("{} weights{} = {{}};", pack, product);
        m_out.line("#pragma unroll");
        m_out.open("for (Index term = 0; term < {}; ++term)", terms);
        ValueWriter inner = m_values;
        inner.define({operands[1]});
        m_out.line("weights{}.set(term, {});", product, inner.text(operands[1]));
        m_out.close();
    }

    void multiply(size_t number) {
        const ValueId id = m_program.products[number];
        const std::vector<ValueId>& operands = m_program[id].operands;
        // Products alternate between two rows in shared memory, so that one barrier each is enough.
        const std::string row = sumOf({number % 2 ? std::to_string(m_schedule.launch().threads) : "", "threadIdx.x"});
        m_values.define({operands[0]});
        if (operands.size() > 2)
            m_values.define({operands[2]});
        m_out.line("rows[{}] = {};", row, m_values.text(operands[0], DType::Float));
        m_out.line("{}();", m_schedule.threadsPerRow > warpThreads ? "__syncthreads" : "__syncwarp");
        std::string sum = fmt::format("dotRow<{}>(&rows[{} - column], weights{})", termsOf(id), row, id);
        if (operands.size() > 2)
            sum = fmt::format("__fadd_rn({}, {})", sum, m_values.text(operands[2], DType::Float));
        m_values.defineResult(id, sum);
    }

    void storeWhatIsReady() {
        const auto isProduct = [&](ValueId id) { return m_program[id].kind == Value::Kind::Product; };
        for (size_t i = 0; i < m_program.stores.size(); ++i) {
            const TensorStore& store = m_program.stores[i];
            if (m_stored[i] || std::ranges::any_of(m_values.missing({store.value}, isProduct), isProduct))
                continue;
            m_stored[i] = true;
            m_values.define({store.value});
            m_out.openIf(allOf({"live", m_kernel.guardText(store.guard)}));
            m_values.store(store);
            m_out.close();
            m_kernel.accesses.push_back(
                {store.node, true, 1, bytesOf(m_program[store.value].type), "each thread has one column"});
        }
    }

    KernelText& m_kernel;
    SourceWriter& m_out;
    const Context& m_context;
    const Program& m_program;
    const ProductSchedule& m_schedule;
    ValueWriter m_values;
    std::vector<bool> m_stored;
};

} // namespace

void writeSkeleton(KernelText& kernel, const ScheduledProgram& part, const ProductSchedule& schedule) {
    ProductWriter(kernel, part, schedule).write();
}

} // namespace fuselens
