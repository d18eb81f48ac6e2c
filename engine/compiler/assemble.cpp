#include "engine/compiler/assemble.h"

#include "engine/codegen/generate.h"
#include "engine/codegen/templates/template_kernels.h"
#include "engine/ir/batch.h"
#include "engine/platform/stopwatch.h"
#include "engine/schedulers/open_batch.h"

#include <algorithm>
#include <limits>
#include <utility>

namespace fuselens {
namespace {

class Assembler {
public:
    Assembler(const Context& context, const PlanOptions& options, Plan& plan)
        : m_context(context), m_graph(context.graph), m_options(options), m_plan(plan),
          m_memory{plan.buffers, m_tensors} {}

    void placeInputsAndOutputs(const std::vector<NodeId>& bases) {
        for (int slot = 0; slot < std::ssize(m_graph.inputs); ++slot) {
            const GraphInput& input = m_graph.inputs[slot];
            m_inputBuffers.push_back(input.isTensor ? static_cast<int>(m_plan.buffers.size()) : -1);
            if (input.isTensor)
                m_plan.buffers.push_back(
                    {Buffer::Role::Input, slot, storageSpan(input.sizes, input.strides) * bytesOf(input.type)});
        }
        for (NodeId id = 0; id < m_graph.size(); ++id)
            if (m_graph[id].kind == Kind::Input)
                place(id, m_inputBuffers[m_graph[id].slot]);
        for (size_t i = 0; i < bases.size(); ++i) {
            const GraphOutput& output = m_graph.outputs[i];
            if (!m_tensors.contains(bases[i])) {
                const int64_t bytes = tensorBytes(m_context, bases[i]);
                place(bases[i], output.overwrites >= 0 ? m_inputBuffers[output.overwrites]
                                                       : m_memory.add(Buffer::Role::Output, bytes));
                m_plan.compulsoryBytes += bytes;
            }
            m_plan.outputs.push_back(viewOf(output.node));
        }
    }

    void add(Segment group) {
        SegmentReport& segment = m_plan.segments.emplace_back(SegmentReport{
            .ops = std::move(group.ops), .reads = std::move(group.reads), .writes = std::move(group.writes)});
        for (const NodeId id : segment.writes) {
            if (!m_tensors.contains(id))
                place(id, m_memory.add(Buffer::Role::Scratch, tensorBytes(m_context, id)));
            m_plan.locations[id] = m_tensors.at(id);
            segment.bytes += tensorBytes(m_context, id);
        }
        countLoads(group.programs(), segment);

        const bool wasReversed = std::exchange(m_reversed, false);
        if (group.programs().empty()) // Only fused kernels can take the batch size as an argument.
            m_plan.batch.reset();
        if (auto* generated = std::get_if<GeneratedWork>(&group.work))
            addFused(std::move(generated->programs), !wasReversed, segment);
        else if (const auto* library = std::get_if<LibraryWork>(&group.work))
            addMatmul(library->node, segment);
        else
            addTemplate(std::get<TemplateWork>(group.work).node, segment);
        for (const std::string& remark : group.remarks)
            segment.why += " " + remark;
    }

    void finish() {
        for (const auto& [id, bytes] : m_inputBytes)
            m_plan.compulsoryBytes += bytes;
    }

private:
    int number() const { return static_cast<int>(m_plan.segments.size()) - 1; }

    void place(NodeId id, int buffer) {
        m_tensors[id] = {buffer, m_graph[id].type, m_graph[id].shape, m_context.layouts[id].strides};
        m_plan.buffers[buffer].grows = growsWith(m_context.batch, m_graph[id].shape);
    }

    TensorRef viewOf(NodeId id) const {
        const Layout& layout = m_context.layouts[id];
        const bool isEmpty = elementCount(m_graph[id].shape) == 0;
        return {m_tensors.at(layout.base).buffer, m_graph[id].type, m_graph[id].shape, layout.viewStrides,
                isEmpty ? 0 : layout.viewOffset};
    }

    void countLoads(std::span<const Program> programs, SegmentReport& segment) {
        std::map<NodeId, int64_t> loaded;
        for (const Program& program : programs)
            addLoadedBytes(m_context, program, loaded);
        if (programs.empty())
            for (const NodeId operand : m_graph[segment.writes[0]].operands)
                loaded[m_context.layouts[operand].base] += tensorBytes(m_context, operand);
        for (const auto& [id, bytes] : loaded) {
            segment.bytes += std::min(bytes, tensorBytes(m_context, id));
            if (m_graph[id].kind == Kind::Input)
                m_inputBytes[id] = std::min(m_inputBytes[id] + bytes, tensorBytes(m_context, id));
        }
    }

    /// Whether the segment before has just gone through a tensor that this one reads, and that L2 holds only the end
    /// of.
    bool followsLargeTensor(const SegmentReport& segment) const {
        if (number() == 0)
            return false;
        const SegmentReport& previous = m_plan.segments[number() - 1];
        return std::ranges::any_of(segment.reads, [&](NodeId id) {
            return 2 * tensorBytes(m_context, id) > m_context.target.cacheBytes &&
                   (std::ranges::binary_search(previous.reads, id) || std::ranges::binary_search(previous.writes, id));
        });
    }

    void addFused(std::vector<Program> programs, bool mayReverse, SegmentReport& segment) {
        Stopwatch watch;
        ScheduleOptions options{.reversed = mayReverse && followsLargeTensor(segment)};
        if (const auto spills = m_options.spills.find(number()); spills != m_options.spills.end())
            options.spills = spills->second;
        if (const auto overrides = m_options.overrides.find(number()); overrides != m_options.overrides.end())
            options.overrides = overrides->second;
        std::vector<Part> parts = scheduleKernel(m_context, std::move(programs), options);
        if (m_plan.batch && !openBatch(m_context, parts))
            m_plan.batch.reset();
        m_reversed = parts[0].schedule.reversed;
        segment.scheduler = parts[0].scheduler;
        segment.schedule = describe(parts[0]);
        segment.why = parts[0].why;
        if (parts.size() > 1)
            segment.why +=
                fmt::format(" {} of other sizes {} the launch, by block range.",
                            parts.size() == 2 ? "One more part" : fmt::format("{} more parts", parts.size() - 1),
                            parts.size() == 2 ? "shares" : "share");
        m_plan.hostMs["schedule"] += watch.lapMs();

        for (GeneratedKernel& kernel : generateKernels(m_context, parts, m_memory, m_options.preciseMath)) {
            KernelLaunch launch{static_cast<int>(segment.kernels.size()), std::move(kernel.parameters)};
            if (m_plan.batch) {
                launch.grid = segment.kernels.empty() ? gridRuleOf(m_context, parts[0]) : std::nullopt;
                m_plan.batch->largest = std::min(m_plan.batch->largest, m_context.batch * kernel.headroom);
            }
            m_plan.steps.push_back({number(), std::move(launch)});
            segment.kernels.push_back(std::move(kernel.report));
        }
        m_plan.hostMs["codegen"] += watch.lapMs();
    }

    TensorRef matrixOf(NodeId id) const {
        TensorRef matrix = viewOf(id);
        const int64_t rows = matrix.sizes[matrix.sizes.size() - 2];
        matrix.strides = matrixStrides(matrix.sizes, matrix.strides).value();
        matrix.sizes = {elementCount(matrix.sizes) / rows / matrix.sizes.back(), rows, matrix.sizes.back()};
        return matrix;
    }

    void addMatmul(NodeId id, SegmentReport& segment) {
        const Node& node = m_graph[id];
        MatmulCall call{
            .left = matrixOf(node.operands[0]), .right = matrixOf(node.operands[1]), .result = matrixOf(id)};
        call.result.strides = denseStrides(call.result.sizes);
        if (node.operands.size() > 2)
            call.bias = viewOf(node.operands[2]);
        const Shape& left = call.left.sizes;
        segment.scheduler = "matmul";
        segment.why = "A matrix product is bound by arithmetic, and goes to cuBLASLt.";
        segment.libraryCall = fmt::format(
            "cublasLtMatmul: {}, m = {}, n = {}, k = {}{}{}", nameOf(node.type), left[1], node.shape.back(), left[2],
            left[0] > 1 ? fmt::format(", {} batches", left[0]) : "", call.bias ? ", with bias" : "");
        m_plan.steps.push_back({number(), std::move(call)});
    }

    void addTemplate(NodeId id, SegmentReport& segment) {
        Stopwatch watch;
        TemplateKernels emitted = emitTemplateKernels(m_graph, id, m_context.target);
        std::vector<int> buffers;
        for (const NodeId operand : m_graph[id].operands)
            buffers.push_back(viewOf(operand).buffer);
        buffers.push_back(m_tensors.at(id).buffer);
        for (const int64_t bytes : emitted.scratchBytes)
            buffers.push_back(m_memory.add(Buffer::Role::Scratch, bytes));
        for (KernelLaunch& launch : emitted.launches) {
            for (Parameter& parameter : launch.parameters)
                if (parameter.source == Parameter::Source::Buffer)
                    parameter.index = buffers.at(parameter.index);
            m_plan.steps.push_back({number(), std::move(launch)});
        }
        segment.scheduler = std::move(emitted.scheduler);
        segment.why = std::move(emitted.why);
        segment.kernels = std::move(emitted.kernels);
        m_plan.hostMs["codegen"] += watch.lapMs();
    }

    const Context& m_context;
    const Graph& m_graph;
    const PlanOptions& m_options;
    Plan& m_plan;
    std::map<NodeId, TensorRef> m_tensors;
    KernelMemory m_memory;
    std::vector<int> m_inputBuffers;
    std::map<NodeId, int64_t> m_inputBytes;
    bool m_reversed = false; ///< Of the last segment.
};

} // namespace

void assemble(const Context& context, const LaidOutGraph& laidOut, Segmentation segmentation,
              const PlanOptions& options, Plan& plan) {
    if (options.openBatch > 0)
        plan.batch = {options.openBatch, std::numeric_limits<int64_t>::max()};
    Assembler assembler(context, options, plan);
    assembler.placeInputsAndOutputs(laidOut.outputBases);
    for (Segment& segment : segmentation.segments)
        assembler.add(std::move(segment));
    assembler.finish();
    plan.cuts = std::move(segmentation.cuts);
}

} // namespace fuselens
