#include "engine/segmenter/group_order.h"

#include "engine/ir/shape.h"

#include <algorithm>
#include <utility>

namespace fuselens {
namespace {

/// One search may follow this many edges. That trades a missed merge in a tangled graph for linear time.
constexpr int maxEdges = 2048;

} // namespace

GroupOrder::GroupOrder(int groups) : m_ranks(identityAxes(groups)), m_successors(groups), m_predecessors(groups) {}

void GroupOrder::addEdge(int from, int to) {
    m_successors[from].insert(to);
    m_predecessors[to].insert(from);
}

std::vector<int> GroupOrder::search(int start, int end, const std::vector<std::set<int>>& edges, Gap& gap) const {
    std::set<int> found;
    int budget = maxEdges;
    for (std::vector<int> pending{start}; !pending.empty();) {
        const int group = pending.back();
        pending.pop_back();
        for (const int next : edges[group]) {
            gap.tooWide = --budget < 0;
            if (next == end && group != start)
                gap.obstacle = group;
            if (gap.tooWide || gap.obstacle)
                return {};
            if (m_ranks[next] > m_ranks[gap.first] && m_ranks[next] < m_ranks[gap.second] && found.insert(next).second)
                pending.push_back(next);
        }
    }
    std::vector<int> sorted(found.begin(), found.end());
    std::ranges::sort(sorted, {}, [&](int group) { return m_ranks[group]; });
    return sorted;
}

GroupOrder::Gap GroupOrder::gapBetween(int a, int b) const {
    Gap gap{.first = m_ranks[a] < m_ranks[b] ? a : b, .second = m_ranks[a] < m_ranks[b] ? b : a};
    gap.after = search(gap.first, gap.second, m_successors, gap);
    if (!gap.obstacle && !gap.tooWide)
        gap.before = search(gap.second, gap.first, m_predecessors, gap);
    return gap;
}

void GroupOrder::merge(const Gap& gap, int kept) {
    std::vector<int> ranks{m_ranks[gap.first], m_ranks[gap.second]};
    for (const auto* side : {&gap.before, &gap.after})
        for (const int group : *side)
            ranks.push_back(m_ranks[group]);
    std::ranges::sort(ranks);
    // Those before only move down and those after only up, so no edge to the outside turns round.
    for (size_t i = 0; i < gap.before.size(); ++i)
        m_ranks[gap.before[i]] = ranks[i];
    m_ranks[kept] = ranks[gap.before.size()];
    for (size_t i = 0; i < gap.after.size(); ++i)
        m_ranks[gap.after[i]] = ranks[gap.before.size() + 2 + i];

    const int gone = kept == gap.first ? gap.second : gap.first;
    for (const int next : std::exchange(m_successors[gone], {})) {
        m_predecessors[next].erase(gone);
        if (next != kept)
            addEdge(kept, next);
    }
    for (const int previous : std::exchange(m_predecessors[gone], {})) {
        m_successors[previous].erase(gone);
        if (previous != kept)
            addEdge(previous, kept);
    }
}

} // namespace fuselens
