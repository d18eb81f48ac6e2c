#include "engine/compiler/open_segments.h"

#include "engine/codegen/generate.h"
#include "engine/ir/products.h"
#include "engine/lowering/lower.h"
#include "engine/schedulers/open_sizes.h"
#include "engine/schedulers/scheduling.h"

#include <algorithm>

namespace fuselens {
namespace {

/// CUDA allows 4,096 bytes of parameters.
constexpr size_t maxKernelParameters = 512;

/// Lists every open size in the segment's nodes, in their operands, and in the layouts of those.
std::vector<Size> openSizesOf(const LaidOutGraph& open, const Segment& segment) {
    std::set<NodeId> nodes(segment.reads.begin(), segment.reads.end());
    nodes.insert(segment.writes.begin(), segment.writes.end());
    for (const NodeId id : segment.ops) {
        nodes.insert(id);
        nodes.insert(open.graph[id].operands.begin(), open.graph[id].operands.end());
    }
    for (const Program& program : segment.programs())
        if (program.recipe)
            nodes.insert(program.recipe->region.nodes.begin(), program.recipe->region.nodes.end());

    std::vector<Size> sizes;
    for (const NodeId id : nodes) {
        const Layout& layout = open.layouts[id];
        for (const Shape* shape :
             {&open.graph[id].shape, &open.graph[id].offsets, &layout.strides, &layout.viewStrides})
            std::ranges::copy(shape->symbolic(), std::back_inserter(sizes));
        sizes.push_back(layout.viewOffset);
    }
    std::erase_if(sizes, [](Size size) { return !size.isOpen(); });
    return sizes;
}

std::vector<Program> lowerAgain(const Context& context, const Segment& segment) {
    std::vector<Program> programs;
    std::set<const LoweringRecipe*> done;
    for (const Program& hinted : segment.programs()) {
        if (!hinted.recipe)
            return {};
        if (!done.insert(hinted.recipe.get()).second)
            continue;
        LoweringOptions options = hinted.recipe->options;
        if (options.tiles > 0)
            options.tiles = tileCountOf(context.graph, hinted.recipe->region);
        LoweredRegion lowered = lower(context, hinted.recipe->region, options);
        if (lowered.refusal)
            return {};
        std::ranges::move(lowered.programs, std::back_inserter(programs));
    }
    // The hints may have shown that some tensor is never reached, and then the segment does not have it.
    const auto isAtHand = [&](const Value& value) {
        return value.kind != Value::Kind::Load || std::ranges::binary_search(segment.reads, value.node);
    };
    const auto hasItsTensors = [&](const Program& program) { return std::ranges::all_of(program.values, isAtHand); };
    return std::ranges::all_of(programs, hasItsTensors) ? programs : std::vector<Program>();
}

/// Changes each plain count that stands for an open one, by an amount that keeps its alignment.
void changePlainCounts(ScheduledProgram& part) {
    IterationSpace& space = part.program.space;
    const auto change = [](bool isOpen, int64_t& count) { count += isOpen ? maxLanes : 0; };
    for (IterationSpace* copy : {&space, &part.along.program.space}) {
        change(copy->sizes.rows.isOpen(), copy->rows);
        change(copy->sizes.columns.isOpen(), copy->columns);
        change(copy->sizes.groups.isOpen(), copy->groups);
    }
    change(part.along.openVectors.isOpen(), part.along.vectors);
    if (auto* rows = std::get_if<RowSchedule>(&part.schedule)) {
        change(part.openBlocks.has_value(),
               part.program.reduces() && !part.openColumnBlocks ? rows->rowBlocks : rows->columnBlocks);
        change(part.openSteps.has_value(), rows->steps);
        change(space.sizes.rows.isOpen() && rows->loopsOverRows(), rows->gridStrideIterations);
    } else if (auto* tile = std::get_if<TileSchedule>(&part.schedule)) {
        change(space.sizes.rows.isOpen(), tile->rowBlocks);
        change(space.sizes.columns.isOpen(), tile->columnBlocks);
    }
}

struct WrittenKernels {
    std::vector<GeneratedKernel> kernels;
    std::vector<Buffer> scratch;
};

WrittenKernels writeOpenKernels(const SegmentedGraph& graph, const std::vector<ScheduledProgram>& parts,
                                const KernelMemory& memory) {
    WrittenKernels written{.scratch = memory.scratch};
    written.kernels =
        generateKernels(graph.openContext(), parts, {memory.tensors, written.scratch}, graph.options.preciseMath);
    return written;
}

/// A plain count records nothing when code generation prints it. So the kernels are written a second time with other
/// counts, and any such count shows as a difference.
bool servesEverySize(const SegmentedGraph& graph, const WrittenKernels& written, std::vector<ScheduledProgram> parts,
                     const KernelMemory& memory) {
    std::ranges::for_each(parts, changePlainCounts);
    const WrittenKernels other = writeOpenKernels(graph, parts, memory);

    const Target& target = graph.options.target;
    const auto canLaunch = [&](const GeneratedKernel& kernel) {
        return kernel.report.sharedBytes <= target.sharedPerBlock && kernel.report.block[0] <= maxBlockThreads &&
               kernel.parameters.size() <= maxKernelParameters && kernel.tensorMaps.empty();
    };
    const auto isSameKernel = [](const GeneratedKernel& a, const GeneratedKernel& b) {
        return a.report.source == b.report.source && isSame(a.blocks, b.blocks);
    };
    const auto isSameBuffer = [](const Buffer& a, const Buffer& b) { return isSame(a.bytes, b.bytes); };
    return std::ranges::all_of(written.kernels, canLaunch) &&
           std::ranges::equal(written.kernels, other.kernels, isSameKernel) &&
           std::ranges::equal(written.scratch, other.scratch, isSameBuffer);
}

/// Replaces a tensor's sizes with the open ones, unless their hints describe something else.
bool openTensor(TensorRef& tensor, const Shape& sizes, const std::optional<Shape>& strides, Size offset) {
    if (!strides || sizes.hints() != tensor.sizes.hints() || strides->hints() != tensor.strides.hints() ||
        offset.hint() != tensor.offset.hint())
        return false;
    tensor.sizes = sizes;
    tensor.strides = *strides;
    tensor.offset = offset;
    return true;
}

} // namespace

void lowerWithOpenSizes(SegmentedGraph& graph) {
    LaidOutGraph& open = graph.open.value();
    // The segmenter may have chosen other layouts for temporaries.
    for (NodeId id = 0; id < open.graph.size(); ++id) {
        const Layout& chosen = graph.laidOut.layouts[id];
        Layout& layout = open.layouts[id];
        if (chosen.order == layout.order && chosen.strides.hints() == layout.strides.hints())
            continue;
        layout.order = chosen.order;
        layout.strides = denseStrides(open.graph[id].shape, chosen.order);
        if (layout.strides.hints() != chosen.strides.hints()) {
            open.graph[id].shape.numbers();
            layout.strides = chosen.strides;
        }
    }
    graph.options.symbols->setReason("the kernel's indices are simplified with it");
    for (Segment& segment : graph.segmentation.segments)
        if (auto* work = std::get_if<GeneratedWork>(&segment.work); work && !openSizesOf(open, segment).empty())
            work->openPrograms = lowerAgain(graph.openContext(), segment);
}

void fixSizesOf(const SegmentedGraph& graph, const Segment& segment, std::string_view why) {
    const NodeId stored = segment.writes.front();
    graph.options.symbols->setReason(
        fmt::format("the segment that stores {} {}", mention(graph.laidOut.graph, stored), why));
    for (const Size size : openSizesOf(graph.open.value(), segment))
        size.fixed();
}

std::optional<std::vector<ScheduledProgram>>
scheduleWithOpenSizes(const SegmentedGraph& graph, const GeneratedWork& work, const ScheduleOptions& options) {
    if (work.openPrograms.empty())
        return std::nullopt;
    return scheduleOpenKernel(graph.context(), *graph.options.symbols, work.openPrograms, options);
}

std::optional<std::vector<GeneratedKernel>> generateWithOpenSizes(const SegmentedGraph& graph,
                                                                  const std::vector<ScheduledProgram>& parts,
                                                                  const KernelMemory& memory) {
    graph.options.symbols->setReason("the kernel's offsets and grid must fit in 32 bits");
    WrittenKernels written = writeOpenKernels(graph, parts, memory);
    if (!servesEverySize(graph, written, parts, memory))
        return std::nullopt;
    memory.scratch = std::move(written.scratch);
    return std::move(written.kernels);
}

bool openMatmulCall(const SegmentedGraph& graph, NodeId product, MatmulCall& call) {
    const LaidOutGraph& open = graph.open.value();
    graph.options.symbols->setReason("cuBLASLt reads the matrices in place");
    const auto openOperand = [&](TensorRef& matrix, NodeId id) {
        const Shape& shape = open.graph[id].shape;
        const Layout& layout = open.layouts[id];
        return openTensor(matrix, matrixSizes(shape), matrixStrides(shape, layout.viewStrides), layout.viewOffset);
    };
    const Node& node = open.graph[product];
    const Shape result = matrixSizes(node.shape);
    if (call.bias) {
        const NodeId bias = biasOf(open.graph, node);
        const Layout& layout = open.layouts[bias];
        if (!openTensor(*call.bias, open.graph[bias].shape, layout.viewStrides, layout.viewOffset))
            return false;
    }
    return openOperand(call.left, node.operands[0]) && openOperand(call.right, node.operands[1]) &&
           (!call.residual || openOperand(*call.residual, residualOf(open.graph, node))) &&
           openTensor(call.result, result, denseStrides(result), 0);
}

} // namespace fuselens
