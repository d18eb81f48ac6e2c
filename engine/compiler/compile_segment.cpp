#include "engine/compiler/compile_segment.h"

#include "engine/codegen/attention/attention_kernel.h"
#include "engine/codegen/generate.h"
#include "engine/codegen/templates/template_kernels.h"
#include "engine/compiler/open_segments.h"
#include "engine/compiler/template_demands.h"
#include "engine/ir/products.h"
#include "engine/platform/error.h"
#include "engine/platform/stopwatch.h"
#include "engine/schedulers/cheaper_schedule.h"
#include "engine/schedulers/choices.h"
#include "engine/schedulers/product_demands.h"
#include "engine/schedulers/tensor_core.h"
#include "engine/schedulers/width_limits.h"

#include <algorithm>

namespace fuselens {
namespace {

class SegmentCompiler {
public:
    SegmentCompiler(const SegmentedGraph& graph, int number, CompiledSegment& result)
        : m_source(graph), m_context(graph.context()), m_graph(m_context.graph), m_number(number), m_result(result),
          m_report(result.report), m_memory{m_buffers, result.scratch} {
        std::map<int, int> bufferOfInput;
        for (const auto* tensors : {&m_report.reads, &m_report.writes}) {
            for (const NodeId id : *tensors) {
                const int next = static_cast<int>(m_buffers.size());
                const int slot = graph.laidOut.inputHolding(id);
                m_buffers[id] = slot < 0 ? next : bufferOfInput.try_emplace(slot, next).first->second;
            }
        }
    }

    void operator()(const GeneratedWork& work) {
        for (const Program& program : work.programs)
            addLoadedBytes(m_context, program, m_result.loadedBytes);
        Stopwatch watch;
        // An open kernel is priced and explained by the exact one, since counting in its Programs would fix its sizes.
        std::vector<ScheduledProgram> exact = scheduleKernel(exactContext(), work.programs, m_result.options);
        m_result.demands = {demandOf(exactContext(), exact)};
        std::optional open = scheduleWithOpenSizes(m_source, work, m_result.options);
        m_result.scheduleMs = watch.lapMs();
        if (open && generateOpen(*open, exact))
            return;
        explainVectorWidths(exact, exact);
        generate(exact);
    }

    void operator()(const TensorCoreWork& work) {
        addLoadedBytes(m_context, work.epilogue, m_result.loadedBytes);
        for (const NodeId product : work.products.nodes()) {
            countWholeOperands(m_graph[product]);
            m_result.loadedBytes.erase(product);
        }
        Stopwatch watch;
        const std::vector<ScheduledProgram> parts = {
            scheduleTensorCoreProduct(m_context, work.products, work.epilogue, m_result.options)};
        m_result.demands = {demandOf(m_context, parts)};
        m_result.scheduleMs = watch.lapMs();
        generate(parts);
        m_result.isReversed = true; // See placeOfTile in resources/device/product_tiles.cuh.
    }

    void operator()(const LibraryWork& work) {
        const Node& node = m_graph[work.node];
        countWholeOperands(node);
        MatmulCall call{
            .left = matrixOf(node.operands[0]), .right = matrixOf(node.operands[1]), .result = matrixOf(work.node)};
        call.allowsTf32 = node.allowsTf32;
        call.result.strides = denseStrides(call.result.sizes);
        if (const NodeId bias = biasOf(m_graph, node); bias != noNode)
            call.bias = viewOf(bias);
        if (const NodeId residual = residualOf(m_graph, node); residual != noNode)
            call.residual = matrixOf(residual);
        const Shape& left = call.left.sizes;
        m_report.scheduler = "matmul";
        m_report.why = "cuBLASLt computes a matrix product, unless a generated kernel is estimated to gain by also "
                       "running the ops after it.";
        if (call.residual)
            m_report.why += " It adds the residual through beta, so the product alone is never stored.";
        m_report.libraryCall = fmt::format(
            "cublasLtMatmul: {}, m = {}, n = {}, k = {}{}{}{}", call.allowsTf32 ? "Float in TF32" : nameOf(node.type),
            left[1], node.shape.back(), left[2], left[0] > 1 ? fmt::format(", {} batches", left[0]) : "",
            call.bias ? ", with bias" : "", call.residual ? ", with a residual" : "");
        m_result.demands = {demandOfLibraryProduct(m_context, work.node)};
        m_result.takesOpenSizes = m_source.open && m_result.steps.empty() && openMatmulCall(m_source, work.node, call);
        m_result.steps.push_back({m_number, std::move(call)});
    }

    void operator()(const TemplateWork& work) {
        const Node& node = m_graph[work.node];
        countWholeOperands(node);
        if (node.kind == Kind::Scatter)
            m_result.loadedBytes[node.operands[0]] = node.accumulate ? storedBytes(m_context, work.node) : 0;
        Stopwatch watch;
        TemplateKernels emitted = emitTemplateKernels(m_graph, m_context.layouts, work.node, m_context.target);
        std::vector<int> buffers;
        buffers.reserve(node.operands.size() + 1 + emitted.scratchBytes.size());
        for (const NodeId operand : node.operands)
            buffers.push_back(viewOf(operand).buffer);
        buffers.push_back(m_buffers.at(work.node));
        for (const int64_t bytes : emitted.scratchBytes)
            buffers.push_back(m_memory.add(Buffer::Role::Scratch, bytes));
        for (KernelLaunch& launch : emitted.launches)
            renumberBuffers(m_result.steps.emplace_back(Step{m_number, std::move(launch)}), buffers);
        m_result.demands = demandsOfTemplate(emitted);
        m_report.scheduler = std::move(emitted.scheduler);
        m_report.why = std::move(emitted.why);
        m_report.kernels = std::move(emitted.kernels);
        m_result.codegenMs = watch.lapMs();
    }

    void operator()(const AttentionWork& work) {
        for (const NodeId id : m_report.reads)
            m_result.loadedBytes[id] = bytesReadByAttention(m_context, work, id);
        Stopwatch watch;
        const AttentionSchedule schedule = scheduleAttention(m_context, work, m_result.options, m_report);
        m_result.scheduleMs = watch.lapMs();
        for (GeneratedKernel& kernel :
             generateAttention(m_context, work, schedule, m_memory, m_source.options.preciseMath, m_report.why)) {
            m_result.steps.push_back({m_number, KernelLaunch{.kernel = static_cast<int>(m_report.kernels.size()),
                                                             .parameters = std::move(kernel.parameters),
                                                             .tensorMaps = std::move(kernel.tensorMaps)}});
            m_report.kernels.push_back(std::move(kernel.report));
        }
        m_result.codegenMs = watch.lapMs();
    }

private:
    Context exactContext() const {
        Context context = m_context;
        context.open = nullptr;
        return context;
    }

    void explainVectorWidths(std::vector<ScheduledProgram>& parts, const std::vector<ScheduledProgram>& exact) const {
        for (size_t i = 0; i < parts.size() && parts.size() == exact.size(); ++i)
            explainVectorWidth(exactContext(), parts[i], exact[i],
                               i == 0 ? m_result.options.overrides : ScheduleFields());
    }

    /// Returns false, and adds no kernel, if the kernels would be right for one size only.
    bool generateOpen(std::vector<ScheduledProgram>& parts, const std::vector<ScheduledProgram>& exact) {
        explainVectorWidths(parts, exact);
        Stopwatch watch;
        std::optional kernels = generateWithOpenSizes(m_source, parts, m_memory);
        m_result.codegenMs += watch.lapMs();
        if (!kernels)
            return false;
        m_result.takesOpenSizes = true;
        addKernels(parts, std::move(*kernels));
        m_report.why += " The schedule is chosen for these sizes, and the kernel takes the true ones as arguments.";
        return true;
    }

    void generate(const std::vector<ScheduledProgram>& parts) {
        Stopwatch watch;
        addKernels(parts, generateKernels(m_context, parts, m_memory, m_source.options.preciseMath));
        m_result.codegenMs += watch.lapMs();
    }

    void addKernels(const std::vector<ScheduledProgram>& parts, std::vector<GeneratedKernel> kernels) {
        m_result.isReversed = parts[0].isReversed();
        describe(parts, m_report);
        for (GeneratedKernel& kernel : kernels) {
            KernelLaunch launch{static_cast<int>(m_report.kernels.size()), std::move(kernel.parameters)};
            launch.tensorMaps = std::move(kernel.tensorMaps);
            if (m_result.takesOpenSizes && kernel.blocks.isOpen())
                launch.blocks = kernel.blocks;
            m_result.steps.push_back({m_number, std::move(launch)});
            m_report.kernels.push_back(std::move(kernel.report));
        }
    }

    void countWholeOperands(const Node& node) {
        for (const NodeId operand : node.operands)
            m_result.loadedBytes[m_context.layouts[operand].base] += tensorBytes(m_context, operand);
    }

    TensorRef viewOf(NodeId id) const {
        const Layout& layout = m_context.layouts[id];
        return {m_buffers.at(layout.base), m_graph[id].type, m_graph[id].shape, layout.viewStrides, layout.viewOffset};
    }

    TensorRef matrixOf(NodeId id) const {
        TensorRef matrix = viewOf(id);
        matrix.strides = matrixStrides(matrix.sizes, matrix.strides).value();
        matrix.sizes = matrixSizes(matrix.sizes);
        return matrix;
    }

    const SegmentedGraph& m_source;
    const Context m_context;
    const Graph& m_graph;
    int m_number;
    CompiledSegment& m_result;
    SegmentReport& m_report;
    std::map<NodeId, int> m_buffers;
    KernelMemory m_memory;
};

/// Whether `previous` has just gone through tensors that `segment` reads, and of which L2 can hold only the end.
bool followsLargeTensor(const Context& context, const Segment& previous, const Segment& segment) {
    int64_t bytes = 0;
    for (const NodeId id : segment.reads)
        if (std::ranges::binary_search(previous.reads, id) || std::ranges::binary_search(previous.writes, id))
            bytes += tensorBytes(context, id);
    return 2 * bytes > context.target.cacheBytes;
}

CompiledSegment compileAsChosen(const SegmentedGraph& graph, int number, const ScheduleOptions& options) {
    const Segment& segment = graph.segmentation.segments.at(number);
    CompiledSegment result{.options = options,
                           .report = {.ops = segment.ops, .reads = segment.reads, .writes = segment.writes}};
    std::visit(SegmentCompiler(graph, number, result), segment.work);
    if (graph.open && !result.takesOpenSizes)
        fixSizesOf(graph, segment,
                   fmt::format("has a {} kernel that is written for exact sizes", result.report.scheduler));
    for (const std::string& remark : segment.remarks)
        result.report.why += " " + remark;

    const Context context = graph.context();
    for (auto& [id, bytes] : result.loadedBytes) {
        bytes = std::min(bytes, tensorBytes(context, id));
        result.report.bytes += bytes;
    }
    for (const NodeId id : segment.writes)
        result.report.bytes += storedBytes(context, id);
    return result;
}

/// Returns the segment as the cost model would have it, with the options that give it, if those are not the rules'.
std::optional<CompiledSegment> compileCheaper(const SegmentedGraph& graph, int number, const CompiledSegment& byRule) {
    try {
        const std::optional<ScheduleOptions> options =
            findCheaperSchedule(graph.context(), graph.segmentation.segments[number].programs(), byRule.options,
                                byRule.report, byRule.demands[0]);
        if (!options)
            return std::nullopt;
        CompiledSegment cheaper = compileAsChosen(graph, number, *options);
        if (!launchFaultOf(cheaper.report, graph.options.target).empty())
            return std::nullopt;
        return cheaper;
    } catch (const Error&) {
        // Not every value of a knob gives a kernel that can be written.
        return std::nullopt;
    }
}

} // namespace

int64_t storedBytes(const Context& context, NodeId id) {
    const Node& node = context.graph[id];
    const int64_t whole = tensorBytes(context, id);
    return node.kind == Kind::Scatter
               ? std::min(whole, elementCount(context.graph[node.operands[2]].shape) * bytesOf(node.type))
               : whole;
}

CompiledSegment compileSegment(const SegmentedGraph& graph, int number, const ScheduleOptions& options) {
    // An open kernel serves many sizes, and a price holds for one.
    if (graph.open || !options.scheduler.empty() ||
        !std::holds_alternative<GeneratedWork>(graph.segmentation.segments.at(number).work))
        return compileAsChosen(graph, number, options);
    CompiledSegment result = compileAsChosen(graph, number, {.reversed = options.reversed});
    const std::string ruleScheduler = result.report.scheduler;
    Stopwatch watch;
    std::optional<CompiledSegment> cheaper = compileCheaper(graph, number, result);
    // Where the cost model's choice has spilled, the rules' own first schedule is the next to try.
    if (const int spills = options.spills - (cheaper ? 1 : 0); spills > 0)
        result = compileAsChosen(graph, number, {.spills = spills, .reversed = options.reversed});
    else if (cheaper && options.spills == 0)
        result = std::move(*cheaper);
    result.scheduleMs += watch.lapMs();
    // Overrides change the schedule that the Report shows without them, so they come on top of the cost model's choice.
    if (!options.overrides.empty()) {
        ScheduleOptions both = result.options;
        for (const auto& [knob, value] : options.overrides) {
            if (both.overrides.contains(knob))
                both.reason.clear();
            both.overrides[knob] = value;
        }
        result = compileAsChosen(graph, number, both);
    }
    std::vector<std::string>& others = result.report.otherSchedulers;
    if (!result.options.scheduler.empty() && std::ranges::count(others, ruleScheduler) == 0)
        others.push_back(ruleScheduler);
    result.options = options;
    return result;
}

std::vector<CompiledSegment> compileSegments(const SegmentedGraph& graph) {
    const std::vector<Segment>& segments = graph.segmentation.segments;
    std::vector<CompiledSegment> compiled;
    compiled.reserve(segments.size());
    for (int number = 0; number < std::ssize(segments); ++number) {
        ScheduleOptions options;
        options.reversed = number > 0 && !compiled.back().isReversed &&
                           followsLargeTensor(graph.context(), segments[number - 1], segments[number]);
        if (const auto spills = graph.options.spills.find(number); spills != graph.options.spills.end())
            options.spills = spills->second;
        if (const auto overrides = graph.options.overrides.find(number); overrides != graph.options.overrides.end())
            options.overrides = overrides->second;
        if (const auto chosen = graph.options.schedulers.find(number); chosen != graph.options.schedulers.end())
            options.scheduler = chosen->second;
        compiled.push_back(compileSegment(graph, number, options));
    }
    return compiled;
}

} // namespace fuselens
