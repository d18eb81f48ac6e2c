#include "engine/compiler/link.h"

#include "engine/compiler/costs.h"

#include <algorithm>

namespace fuselens {
namespace {

class Linker {
public:
    explicit Linker(const SegmentedGraph& graph)
        : m_laidOut(graph.laidOut), m_context(graph.context()), m_graph(graph.openContext().graph),
          m_layouts(graph.openContext().layouts),
          m_plan{.graph = m_graph, .cuts = graph.segmentation.cuts, .hostMs = graph.hostMs}, m_pricer(m_context),
          m_bufferOf(m_graph.size(), -1) {
        m_plan.hostMs.insert({{"schedule", 0}, {"codegen", 0}});
        placeInputs();
        placeOutputs();
    }

    void add(CompiledSegment segment) {
        m_pricer.price(segment);
        std::vector<int> buffers;
        buffers.reserve(segment.report.reads.size() + segment.report.writes.size() + segment.scratch.size());
        for (const NodeId id : segment.report.reads)
            buffers.push_back(m_bufferOf[id]);
        for (const NodeId id : segment.report.writes) {
            place(id, Buffer::Role::Scratch);
            buffers.push_back(m_bufferOf[id]);
            m_plan.locations[id] = {m_bufferOf[id], m_graph[id].type, m_graph[id].shape, m_layouts[id].strides};
        }
        for (const Buffer& scratch : segment.scratch)
            buffers.push_back(addBuffer(scratch));
        for (Step& step : segment.steps)
            renumberBuffers(m_plan.steps.emplace_back(std::move(step)), buffers);

        for (const auto& [id, bytes] : segment.loadedBytes)
            if (m_graph[id].kind == Kind::Input)
                m_inputBytes[id] += bytes;
        m_plan.hostMs["schedule"] += segment.scheduleMs;
        m_plan.hostMs["codegen"] += segment.codegenMs;
        m_plan.segments.push_back(std::move(segment.report));
    }

    Plan finish() {
        for (const auto& [id, bytes] : m_inputBytes)
            m_plan.compulsoryBytes += std::min(bytes, tensorBytes(m_context, id));
        m_pricer.describeWhole(m_plan);
        return std::move(m_plan);
    }

private:
    int addBuffer(const Buffer& buffer) {
        m_plan.buffers.push_back(buffer);
        return static_cast<int>(m_plan.buffers.size()) - 1;
    }

    Size bytesToHold(NodeId id) const {
        const Node& node = m_graph[id];
        return std::min(symbolicSpan(node.shape, m_layouts[id].strides), symbolicCount(node.shape)) *
               bytesOf(node.type);
    }

    /// Gives a tensor its buffer, which is a new one of this role unless it lies in an input. Returns false if it had
    /// one.
    bool place(NodeId id, Buffer::Role role) {
        if (m_bufferOf[id] >= 0)
            return false;
        if (const NodeId owner = m_laidOut.ownerOf(id); owner != id) {
            place(owner, role);
            m_bufferOf[id] = m_bufferOf[owner];
            return true;
        }
        const int slot = m_laidOut.inputHolding(id);
        m_bufferOf[id] = slot >= 0 ? m_inputBuffers[slot] : addBuffer({.role = role, .bytes = bytesToHold(id)});
        return true;
    }

    void placeInputs() {
        for (int slot = 0; slot < std::ssize(m_graph.inputs); ++slot) {
            const GraphInput& input = m_graph.inputs[slot];
            const Size bytes =
                input.isTensor ? symbolicSpan(input.sizes, input.strides) * bytesOf(input.type) : Size(0);
            m_inputBuffers.push_back(input.isTensor ? addBuffer({Buffer::Role::Input, slot, bytes}) : -1);
        }
        for (NodeId id = 0; id < m_graph.size(); ++id)
            if (m_graph[id].kind == Kind::Input)
                place(id, Buffer::Role::Input);
    }

    void placeOutputs() {
        for (const GraphOutput& output : m_graph.outputs) {
            const Node& node = m_graph[output.node];
            const Layout& layout = m_layouts[output.node];
            if (place(layout.base, Buffer::Role::Output))
                m_plan.compulsoryBytes +=
                    output.overwrites >= 0 ? storedBytes(m_context, layout.base) : tensorBytes(m_context, layout.base);
            const Size offset = isEmpty(node.shape) ? Size(0) : layout.viewOffset;
            m_plan.outputs.push_back({m_bufferOf[layout.base], node.type, node.shape, layout.viewStrides, offset});
        }
    }

    const LaidOutGraph& m_laidOut;
    const Context m_context; ///< It has the hints of any open sizes, and serves to count bytes.
    const Graph& m_graph;
    const Layouts& m_layouts;
    Plan m_plan;
    SegmentPricer m_pricer;
    std::vector<int> m_bufferOf;     ///< It is indexed by node, and is −1 for those that have no buffer yet.
    std::vector<int> m_inputBuffers; ///< It is indexed by slot.
    std::map<NodeId, int64_t> m_inputBytes;
};

} // namespace

Plan link(const SegmentedGraph& graph, std::vector<CompiledSegment> segments) {
    Linker linker(graph);
    for (CompiledSegment& segment : segments)
        linker.add(std::move(segment));
    return linker.finish();
}

} // namespace fuselens
