#include "engine/compiler/second_pass.h"

#include "engine/schedulers/footprint.h"

#include <algorithm>
#include <bitset>

namespace fuselens {
namespace {

/// Only this many of the large inputs are followed, which keeps the walk linear.
constexpr size_t maxFollowedInputs = 64;
/// An input below this fraction of what the chip holds costs next to nothing to read again.
constexpr int negligibleFraction = 32;

using InputSet = std::bitset<maxFollowedInputs>;

struct Sources {
    InputSet elements; ///< The node needs these inputs element by element.
    InputSet reduced;  ///< It needs a reduction over too much of these to hold.
};

/// The share of a reduction's terms that are under way at once when memory is read in order. That is one row where
/// the innermost axis is reduced, and otherwise all that lies within the outermost reduced axis.
double shareUnderWay(const Context& context, const Node& reduction) {
    const Shape& shape = context.graph[reduction.operands[0]].shape;
    Axes order = context.layouts[reduction.operands[0]].order;
    std::erase_if(order, [&](int axis) { return shape[axis] <= 1; });
    const auto isReduced = [&](int axis) { return std::ranges::count(reduction.axes, axis) > 0; };
    double share = 1;
    for (const int axis : order) {
        if (isReduced(axis) && !isReduced(order.back()))
            break;
        share /= isReduced(axis) ? 1 : static_cast<double>(shape[axis]);
    }
    return share;
}

} // namespace

double secondPassBytes(const Context& context) {
    const Graph& graph = context.graph;
    const auto capacity = static_cast<double>(context.target.sharedPerSm * context.target.multiprocessors);
    std::vector<double> inputBytes;
    const auto bytesOfAll = [&](const InputSet& inputs) {
        double bytes = 0;
        for (size_t i = 0; i < inputBytes.size(); ++i)
            bytes += inputs[i] ? inputBytes[i] : 0;
        return bytes;
    };
    std::vector<Sources> sources(graph.size());
    InputSet readAgain;
    for (NodeId id = 0; id < graph.size(); ++id) {
        const Node& node = graph[id];
        Sources& own = sources[id];
        for (const NodeId operand : node.operands) {
            own.elements |= sources[operand].elements;
            own.reduced |= sources[operand].reduced;
        }
        readAgain |= own.elements & own.reduced;
        if (node.kind == Kind::Input) {
            const auto bytes = static_cast<double>(tensorBytes(context, id));
            if (negligibleFraction * bytes >= capacity && inputBytes.size() < maxFollowedInputs) {
                own.elements.set(inputBytes.size());
                inputBytes.push_back(bytes);
            }
        } else if (node.kind == Kind::Reduce && own.elements.any()) {
            if (bytesOfAll(own.elements) * shareUnderWay(context, node) > capacity)
                own.reduced |= own.elements;
            own.elements.reset();
        } else if (node.kind == Kind::Matmul || node.kind == Kind::Gather) {
            own.elements.reset(); // These take a part or a mixture of their operands, and not each element once.
        }
    }
    return bytesOfAll(readAgain);
}

} // namespace fuselens
