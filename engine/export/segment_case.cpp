// Cuts one segment out of a Plan's Graph, unbinds it, and gives it back the script's own inputs.
#include "engine/export/unbind.h"

#include "engine/ir/axes.h"
#include "engine/ir/rounding.h"
#include "engine/platform/error.h"
#include "engine/report/wording.h"

#include <fmt/core.h>

#include <algorithm>

namespace fuselens {
namespace {

/// A segment as a Graph of its own. `origins` gets, for each of its inputs, the node that this stands for, or
/// noNode for one that is only overwritten.
Graph graphOfSegment(const Plan& plan, const SegmentReport& segment, std::vector<NodeId>& origins) {
    const Graph& whole = plan.graph;
    const auto isRead = [&](NodeId id) {
        return whole[id].kind == Kind::Input || std::ranges::count(segment.reads, id) > 0;
    };
    std::map<NodeId, NodeId> nodes;
    for (std::vector<NodeId> pending = segment.writes; !pending.empty();) {
        const NodeId id = pending.back();
        pending.pop_back();
        if (nodes.emplace(id, noNode).second && !isRead(id))
            pending.insert(pending.end(), whole[id].operands.begin(), whole[id].operands.end());
    }

    Graph graph;
    for (auto& [id, copy] : nodes) {
        Node node = whole[id];
        if (node.kind == Kind::Input || node.kind == Kind::ScalarInput) {
            GraphInput input = whole.inputs[node.slot];
            input.type = input.isTensor ? input.type : node.type;
            copy = graph.input(input);
        } else if (isRead(id)) {
            copy = graph.input({.type = node.type, .sizes = node.shape, .strides = plan.locations.at(id).strides});
        } else {
            for (NodeId& operand : node.operands)
                operand = nodes.at(operand);
            copy = graph.add(std::move(node));
        }
        origins.resize(graph.inputs.size(), id);
    }
    for (const NodeId id : segment.writes) {
        const TensorRef& place = plan.locations.at(id);
        GraphOutput output{nodes.at(id), whole[id].type, memoryOrderOf(place.strides)};
        if (const Buffer& buffer = plan.buffers[place.buffer]; buffer.role == Buffer::Role::Input) {
            const auto overwritten = std::ranges::find_if(origins, [&](NodeId origin) {
                return origin != noNode && whole[origin].kind == Kind::Input && whole[origin].slot == buffer.slot &&
                       whole[origin].shape == whole[id].shape;
            });
            output.overwrites = static_cast<int>(overwritten - origins.begin());
            if (overwritten == origins.end()) {
                graph.input({.type = whole[id].type, .sizes = whole[id].shape, .strides = place.strides});
                origins.push_back(noNode);
            }
        }
        graph.outputs.push_back(std::move(output));
    }
    return graph;
}

} // namespace

Case caseOfSegment(const Case& source, const Plan& plan, int segment) {
    if (segment < 0 || segment >= std::ssize(plan.segments))
        throw Error(ErrorKind::BadInput, fmt::format("there is no segment {}: the fusion has {}, numbered from 0",
                                                     segment, formatCount(std::ssize(plan.segments), "segment")));
    std::vector<NodeId> origins;
    Case result = unbind(graphOfSegment(plan, plan.segments[segment], origins));
    result.definition.name = fmt::format("nvfuser_segment_{}", segment);
    result.seed = source.seed;
    for (size_t slot = 0; slot < origins.size(); ++slot) {
        if (origins[slot] == noNode)
            continue;
        const Node& origin = plan.graph[origins[slot]];
        if (origin.kind != Kind::Input && origin.kind != Kind::ScalarInput)
            continue;
        InputRecipe& input = result.inputs[slot];
        const InputRecipe& original = source.inputs[origin.slot];
        if (original.scalar) {
            const auto* pair = std::get_if<std::complex<double>>(&*original.scalar);
            input.scalar = convert(!pair              ? *original.scalar
                                   : origin.axis == 1 ? pair->imag()
                                                      : pair->real(),
                                   input.type);
        } else if (original.type == input.type) { // The Graph sees a complex or unsigned tensor as another type.
            input.offset = original.offset;
            result.storages[input.storage] = source.storages[original.storage];
        }
    }
    return result;
}

} // namespace fuselens
