#include "engine/schedulers/vectorise.h"

#include "engine/schedulers/footprint.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <limits>
#include <numeric>

namespace fuselens {
namespace {

/// One Philox call gives this many random numbers.
constexpr int philoxWidth = 4;

class Vectoriser {
public:
    Vectoriser(const Context& context, const Program& program, Lanes lanes)
        : m_context(context), m_algebra(context.algebra), m_result{.lanes = lanes, .program = program} {
        const IterationSpace& space = program.space;
        const Size extent = lanes.alongRows ? space.sizes.rows : space.sizes.columns;
        m_axis = lanes.alongRows ? onRow : onColumn;
        m_variable = lanes.alongRows ? space.row : space.column;
        const int64_t latestStart = lanes.shifted() ? lanes.shift - std::gcd(knownFactor(extent), lanes.shift) : 0;
        m_result.reach = latestStart + extent;
        m_result.openVectors = ceilDiv(m_result.reach, lanes.width);
        m_result.vectors = ceilDiv(latestStart + (lanes.alongRows ? space.rows : space.columns), lanes.width);
        m_result.ragged = knownFactor(extent) % lanes.width != 0;
        m_lane = m_algebra.variable("lane", lanes.width, m_axis | onLane);
        m_replacement = m_algebra.add(m_lane, m_algebra.variable("vector", m_result.openVectors, m_axis), lanes.width);
        if (lanes.shifted())
            m_replacement =
                m_algebra.add(m_replacement, m_algebra.mod(m_algebra.scale(space.row, extent), lanes.shift), -1);
    }

    Vectorised run() {
        for (Value& value : m_result.program.values) {
            Access access;
            bool varies = value.kind == Value::Kind::RowReduce && m_result.lanes.alongRows;
            if (value.kind != Value::Kind::RowReduce && value.kind != Value::Kind::ColumnReduce) {
                varies = std::ranges::any_of(value.operands, [&](ValueId id) { return m_result.varies[id]; });
                if (value.dependence & m_axis)
                    varies = rewrite(value, varies, access);
            }
            m_result.varies.push_back(varies);
            m_result.loads.push_back(std::move(access));
        }
        for (TensorStore& store : m_result.program.stores) {
            Access access;
            if (store.level == Level::Element || (store.level == Level::Row && m_result.lanes.alongRows))
                access = classify(store.offset, store.node, false, "");
            m_result.stores.push_back(std::move(access));
        }
        return std::move(m_result);
    }

private:
    bool hasLane(Index index) const { return m_algebra[index].dependence & onLane; }

    /// With shifted lanes, an index that keeps its lane reads better in terms of the column.
    Index perLane(Index original, Index substituted) const { return m_result.lanes.shifted() ? original : substituted; }

    /// Returns whether the value varies.
    bool rewrite(Value& value, bool operandsVary, Access& access) {
        const Value original{.index = value.index, .guard = value.guard};
        bool guardVaries = false;
        for (Index& condition : value.guard) {
            const Index substituted = m_algebra.substitute(condition, m_variable, m_replacement);
            // x ≥ 0 exactly when x div w ≥ 0, which has no lane if the boundary falls between vectors.
            const Index whole =
                hasLane(substituted) ? m_algebra.floorDiv(substituted, m_result.lanes.width) : substituted;
            guardVaries |= hasLane(whole);
            condition = hasLane(whole) ? perLane(condition, substituted) : whole;
        }
        if (value.kind == Value::Kind::Load || value.kind == Value::Kind::Random) {
            const std::string_view obstacle = operandsVary  ? "each element is gathered from a place of its own"
                                              : guardVaries ? "a pad or a cat begins or ends inside a vector"
                                                            : "";
            access = classify(value.index, value.node, value.kind == Value::Kind::Random, obstacle);
            if (value.kind == Value::Kind::Load && access.form == Access::Form::Scattered && !operandsVary)
                loadInRuns(original, value, access);
            return access.form != Access::Form::Invariant;
        }
        if (value.kind == Value::Kind::Select && guardVaries)
            access.runs = runsOf(original);
        const Index substituted = m_algebra.substitute(value.index, m_variable, m_replacement);
        value.index = hasLane(substituted) ? perLane(value.index, substituted) : substituted;
        return operandsVary || guardVaries || hasLane(substituted);
    }

    std::optional<LaneRuns> runsOf(const Value& value) const {
        if (m_result.lanes.width == 1 || m_result.lanes.shifted())
            return std::nullopt;
        return findLaneRuns(m_algebra, value, m_variable, m_algebra.add(m_replacement, m_lane, -1),
                            m_result.lanes.width);
    }

    /// Replaces the scattered lanes of a load by runs, where `original`, its form before substitution, has any.
    void loadInRuns(const Value& original, Value& load, Access& access) {
        access.runs = runsOf(original);
        if (!access.movesPieces() || m_result.ragged)
            return;
        const Layout& layout = m_context.layouts[load.node];
        const Node& tensor = m_context.graph[load.node];
        access.width = std::clamp(layout.alignment / bytesOf(tensor.type), 1, access.runs->granularity);

        // Where the lanes outside the guard lie in the tensor too, fewer instructions may load them all.
        const int lanes = m_result.lanes.width;
        const LaneRun& run = access.runs->runs[0];
        if (access.runs->runs.size() > 1 || m_result.lanes.alongRows ||
            !m_algebra.isAlwaysBelow(run.offset.start, spanOf(load.node) - lanes + 1))
            return;
        Index offset = original.index;
        Access whole = classify(offset, load.node, false, "");
        if (whole.form != Access::Form::Vector || whole.width <= access.width)
            return;
        load.index = offset;
        load.guard.clear();
        for (const auto& [start, step] : run.guard) // The vector is still skipped where no lane is inside.
            load.guard.push_back(m_algebra.shift(start, step > 0 ? lanes - 1 : 0));
        whole.runs = std::move(access.runs);
        access = std::move(whole);
    }

    /// The tensor's span is open wherever the Program may be.
    Size spanOf(NodeId tensor) const {
        const LaidOutGraph* open = m_context.open;
        return open != nullptr ? symbolicSpan(open->graph[tensor].shape, open->layouts[tensor].strides)
                               : symbolicSpan(m_context.graph[tensor].shape, m_context.layouts[tensor].strides);
    }

    /// Says why lanes at this offset form no vector.
    std::string describeStride(Index offset) const {
        const int64_t stride = stepOf(m_algebra, offset, m_lane);
        return std::abs(stride) > 1 ? fmt::format("it has a stride of {} elements", stride)
                                    : "its elements do not form whole, contiguous vectors";
    }

    Access classify(Index& index, NodeId tensor, bool isRandom, std::string_view obstacle) {
        const int lanes = m_result.lanes.width;
        const Node& node = m_context.graph[tensor];
        const Layout& layout = m_context.layouts[tensor];
        const Index substituted = m_algebra.substitute(index, m_variable, m_replacement);
        const Index base = m_algebra.add(substituted, m_lane, -1);
        if (obstacle.empty() && lanes > 1 && !hasLane(substituted)) {
            index = substituted;
            return {Access::Form::Invariant, 1, "neighbouring elements use the same value"};
        }
        const int aligned = static_cast<int>(std::gcd<int64_t>(m_algebra.commonFactor(base), lanes));
        if (!obstacle.empty() || hasLane(base) || (isRandom && aligned < philoxWidth) || spanOf(tensor) < lanes) {
            index = perLane(index, substituted);
            return {Access::Form::Scattered, 1, obstacle.empty() ? describeStride(substituted) : std::string(obstacle)};
        }

        index = base;
        const int bytes = bytesOf(node.type);
        const int width = std::min(aligned, std::max(layout.alignment / bytes, 1));
        std::string limit = "16 bytes is the widest access";
        if (width * bytes < widestAccessBytes && width == lanes)
            limit = fmt::format("the kernel's vector width is {}, chosen for all of its tensors together", lanes);
        else if (width * bytes < widestAccessBytes && width == aligned)
            limit = fmt::format("its offsets are multiples of no more than {}", aligned);
        else if (width * bytes < widestAccessBytes)
            limit = fmt::format("the tensor's address is aligned to only {} bytes", layout.alignment);
        return {Access::Form::Vector, width, std::move(limit)};
    }

    const Context& m_context;
    IndexAlgebra& m_algebra;
    Vectorised m_result;
    Dependence m_axis = 0;
    Index m_variable;
    Index m_lane;
    Index m_replacement;
};

/// Estimates an access's instructions per element. A warp also pays for each sector that it touches. A load pays a
/// little, since L1 serves it, and a store pays in full, since it goes on to L2.
double costOf(const Access& access, int lanes, int warpSectors, int bytes, bool isStore) {
    constexpr double accessCost = 2; // One instruction finds the address, and one moves the data.
    constexpr int sectorsPerLoadCost = 4;
    if (access.form == Access::Form::Invariant)
        return accessCost / lanes;
    const double sectors = std::min(sectorBytes, warpSectors);
    if (access.form == Access::Form::Scattered && access.runs) {
        // A run finds its address once. Its loads then differ by constants, and follow each other through L1.
        const double loads = access.movesPieces() ? 1.0 / access.width : 0;
        return accessCost * static_cast<double>(access.runs->runs.size()) / lanes +
               loads * (accessCost + sectors / sectorsPerLoadCost) / 2;
    }
    // L2 is slower still to fill a sector in pieces of less than a quarter.
    const bool isPiecemeal = access.width < lanes && access.width * bytes < sectorBytes / 4;
    return (accessCost + (!isStore      ? sectors / sectorsPerLoadCost
                          : isPiecemeal ? 2 * sectors
                                        : sectors)) /
           access.width;
}

double costOf(const Context& context, const Program& program, const Vectorised& candidate, const AccessWeight& weight) {
    const int lanes = candidate.lanes.width;
    const Index axis = candidate.lanes.alongRows ? program.space.row : program.space.column;
    constexpr double vectorCost = 4;  // A vector's own index and bounds take this, and twice as much with a mask.
    constexpr double philoxCost = 40; // An element pays this for a Philox call of its own.
    double cost = (candidate.ragged ? 2 * vectorCost : vectorCost) / lanes;
    for (size_t id = 0; id < program.values.size(); ++id) {
        const Value& value = program.values[id];
        if (value.kind == Value::Kind::Load) {
            // Where neighbouring elements mostly share a value, a warp touches few sectors at any width.
            const bool isShared = (context.algebra[value.index].dependence & onPosition) == 0 &&
                                  stepOf(context.algebra, value.index, axis) == 0;
            const int bytes = bytesOf(value.type);
            cost += weight(value.index, value.dependence) *
                    costOf(candidate.loads[id], lanes, isShared ? 1 : lanes * bytes, bytes, false);
        } else if (value.kind == Value::Kind::Random && candidate.loads[id].form == Access::Form::Scattered) {
            cost += philoxCost;
        }
    }
    for (size_t i = 0; i < program.stores.size(); ++i) {
        const TensorStore& store = program.stores[i];
        const int bytes = bytesOf(context.graph[store.node].type);
        if (store.level == Level::Element)
            cost += weight(store.offset, context.algebra[store.offset].dependence) *
                    costOf(candidate.stores[i], lanes, lanes * bytes, bytes, true);
    }
    const int64_t extent = candidate.lanes.alongRows ? program.space.rows : program.space.columns;
    return cost * static_cast<double>(candidate.vectors * lanes) / static_cast<double>(extent);
}

} // namespace

Vectorised vectorise(const Context& context, const Program& program, Lanes lanes) {
    return Vectoriser(context, program, lanes).run();
}

Vectorised chooseLanes(const Context& context, const Program& program, Lanes limits, const AccessWeight& weight) {
    const int64_t extent = limits.alongRows ? program.space.rows : program.space.columns;
    constexpr int minShiftedVectors = 8; // A shorter row would waste too many lanes at its ends.
    Vectorised best;
    double lowest = std::numeric_limits<double>::infinity();
    for (int width = static_cast<int>(std::bit_floor<uint64_t>(std::clamp<int64_t>(limits.width, 1, extent)));
         width >= 1; width /= 2) {
        for (const bool shifted : {false, true}) {
            if (shifted && (!limits.shifted() || extent % width == 0 || program.space.rows == 1 ||
                            extent < minShiftedVectors * width))
                continue;
            Vectorised candidate = vectorise(context, program, {width, limits.alongRows, shifted ? width : 0});
            if (const double cost = costOf(context, program, candidate, weight); cost < lowest) {
                lowest = cost;
                best = std::move(candidate);
            }
        }
    }
    return best;
}

} // namespace fuselens
