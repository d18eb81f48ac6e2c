// The dependencies between groups of tasks, kept acyclic while groups merge. Ranks are a topological order, repaired
// locally after each merge as Pearce and Kelly do, so a search never leaves the ranks between its two ends.
#pragma once

#include <optional>
#include <set>
#include <vector>

namespace fuselens {

class GroupOrder {
public:
    /// Groups start in topological order.
    explicit GroupOrder(int groups);
    void addEdge(int from, int to);

    /// What lies between two groups, and would have to move for them to become one.
    struct Gap {
        int first = 0; ///< This one has the lower rank.
        int second = 0;
        std::vector<int> before; ///< `second` needs these.
        std::vector<int> after;  ///< These need `first`.
        /// This group needs `first`, and `second` needs it, so those two cannot merge.
        std::optional<int> obstacle;
        bool tooWide = false; ///< The search gave up.
    };
    Gap gapBetween(int a, int b) const;
    /// Joins the gap's two ends as `kept`, which is one of them.
    void merge(const Gap& gap, int kept);

    int rank(int group) const { return m_ranks[group]; }
    const std::set<int>& predecessors(int group) const { return m_predecessors[group]; }

private:
    std::vector<int> search(int start, int end, const std::vector<std::set<int>>& edges, Gap& gap) const;

    std::vector<int> m_ranks;
    std::vector<std::set<int>> m_successors;
    std::vector<std::set<int>> m_predecessors;
};

} // namespace fuselens
