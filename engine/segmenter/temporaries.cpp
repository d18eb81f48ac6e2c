#include "engine/segmenter/temporaries.h"

#include "engine/schedulers/footprint.h"

#include <algorithm>

namespace fuselens {
namespace {

/// A reader that goes through a temporary this many times outweighs a transpose in the kernel that writes it.
constexpr int64_t minRereads = 4;

/// The tensors that generated kernels write, and that nothing else reads and no output lies in. Nobody has
/// chosen their layout.
std::set<NodeId> findFreeTemporaries(const Segmentation& segmentation, const LaidOutGraph& laidOut) {
    std::set<NodeId> temporaries;
    for (const Segment& segment : segmentation.segments) {
        if (!segment.programs().empty())
            temporaries.insert(segment.writes.begin(), segment.writes.end());
        else
            for (const NodeId id : segment.reads)
                temporaries.erase(id);
    }
    for (const NodeId id : laidOut.outputBases)
        temporaries.erase(id);
    std::erase_if(temporaries, [&](NodeId id) {
        return laidOut.graph[id].kind == Kind::Boundary && !laidOut.graph[id].axes.empty();
    });
    return temporaries;
}

/// For each temporary, the strides with which neighbouring threads read it again and again.
std::map<NodeId, std::set<int64_t>> findReadingStrides(const Context& context, const Segmentation& segmentation,
                                                       const std::set<NodeId>& temporaries) {
    std::map<NodeId, std::set<int64_t>> strides;
    for (const Segment& segment : segmentation.segments) {
        for (const Program& program : segment.programs()) {
            const IterationSpace& space = program.space;
            for (const Value& value : program.values) {
                if (value.kind != Value::Kind::Load || !temporaries.contains(value.node) ||
                    !isPerElement(program, value) ||
                    space.rows * space.columns < minRereads * elementCount(context.graph[value.node].shape))
                    continue;
                if (const int64_t step = stepOf(context.algebra, value.index, space.column); step > 0)
                    strides[value.node].insert(step > 1 && footprintOf(context, program).isColumnMajor ? 1 : step);
            }
        }
    }
    return strides;
}

} // namespace

bool layOutTemporariesForReaders(const Context& context, const Segmentation& segmentation, LaidOutGraph& laidOut) {
    bool changed = false;
    for (const auto& [id, steps] :
         findReadingStrides(context, segmentation, findFreeTemporaries(segmentation, laidOut))) {
        const Shape& shape = laidOut.graph[id].shape;
        Layout& layout = laidOut.layouts[id];
        const int64_t step = *steps.begin();
        const auto wanted = std::ranges::find_if(
            layout.order, [&](int axis) { return shape[axis] > 1 && layout.strides[axis] == step; });
        if (steps.size() > 1 || step == 1 || wanted == layout.order.end())
            continue;
        std::rotate(wanted, wanted + 1, layout.order.end());
        layout.strides = denseStrides(shape, layout.order);
        changed = true;
    }
    return changed;
}

} // namespace fuselens
