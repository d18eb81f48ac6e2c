#include "engine/codegen/lane_run_text.h"

#include <fmt/ranges.h>

namespace fuselens {
namespace {

constexpr std::string_view allLanes = "~0u";

class LaneRunWriter {
public:
    LaneRunWriter(KernelText& kernel, const Vectorised& vectorised, ValueId id)
        : m_kernel(kernel), m_runs(vectorised.loads[id].runs.value()), m_node(vectorised.program[id].node), m_id(id),
          m_width(vectorised.lanes.width) {
        if (m_runs.runs.size() > 1)
            m_firstRun = define("unsigned", "firstRun", lanesBelow(m_runs.firstLength));
    }

    std::string insideMask() {
        const std::string first = maskOf(m_runs.runs.front());
        const std::string second = maskOf(m_runs.runs.back());
        if (first == second)
            return first == allLanes ? first : define("unsigned", "inside", first);
        const std::string ofFirst = define("unsigned", "insideFirst", first);
        const std::string ofSecond = define("unsigned", "insideSecond", second);
        return define("unsigned", "inside", fmt::format("joinRuns({}, {}, {})", m_firstRun, ofFirst, ofSecond));
    }

    std::string arguments(bool isRagged) {
        const std::string first = define("Index", "firstOffset", m_kernel.indexText(m_runs.runs.front().offset.start));
        const std::string second =
            m_runs.runs.size() == 1
                ? first
                : define("Index", "secondOffset", m_kernel.indexText(m_runs.runs.back().offset.start));
        const std::string inside = insideMask();
        return fmt::format("{}, {}, {}, {}, {}{}", m_kernel.tensor(m_node, false), first, second, m_firstRun, inside,
                           isRagged ? " & mask" : "");
    }

private:
    std::string define(std::string_view type, std::string_view stem, const std::string& expression) {
        std::string name = fmt::format("{}{}", stem, m_id);
        m_kernel.out.line("const {} {} = {};", type, name, expression);
        m_kernel.out.credit(m_node);
        return name;
    }

    std::string lanesBelow(Index count) {
        return fmt::format("lanesBelow<{}, Index>({})", m_width, m_kernel.indexText(count));
    }

    /// The lanes in which a run's guard would hold, if the run filled the vector.
    std::string maskOf(const LaneRun& run) {
        IndexAlgebra& algebra = m_kernel.context.algebra;
        std::vector<std::string> bounds;
        Guard ofWholeRun;
        for (const auto& [start, step] : run.guard) {
            if (step == 0)
                ofWholeRun.push_back(start);
            else if (step > 0)
                bounds.push_back("~" + lanesBelow(algebra.scale(start, -1)));
            else
                bounds.push_back(lanesBelow(algebra.shift(start, 1)));
        }
        const std::string within = bounds.empty() ? std::string(allLanes) : fmt::format("{}", fmt::join(bounds, " & "));
        const std::string holds = m_kernel.guardText(ofWholeRun);
        return holds.empty() ? within : fmt::format("{} ? {} : 0", holds, within);
    }

    KernelText& m_kernel;
    const LaneRuns& m_runs;
    NodeId m_node;
    ValueId m_id;
    int m_width;
    std::string m_firstRun{allLanes};
};

} // namespace

std::string insideMaskText(KernelText& kernel, const Vectorised& vectorised, ValueId id) {
    return LaneRunWriter(kernel, vectorised, id).insideMask();
}

std::string runArgumentsText(KernelText& kernel, const Vectorised& vectorised, ValueId id) {
    return LaneRunWriter(kernel, vectorised, id).arguments(vectorised.ragged);
}

} // namespace fuselens
