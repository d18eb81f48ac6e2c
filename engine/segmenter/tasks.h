// The segmenter's first, linear pass. Going backwards, it absorbs each node whose users all lie in one task, and leaves
// as roots only the nodes that might have to pass through memory. Views, widening casts and constants belong to no
// task: whoever needs them computes them again. Every task can be lowered by itself.
#pragma once

#include "engine/passes/copies.h"

namespace fuselens {

struct Task {
    NodeId root = noNode;
    Implementation implementation = Implementation::Fused; ///< It is the root's.
    std::vector<NodeId> reads;                             ///< It needs these inputs and roots.
    std::vector<int> readers;                              ///< These tasks need its root.
    int nodes = 0;
    int scalars = 0; ///< It needs this many scalar arguments.
    bool isOutput = false;
    bool runsLast = false; ///< It overwrites an input that others must read first.
    bool isStored = false; ///< It shares no kernel with its readers.

    bool fuses() const { return isGenerated(implementation); }
};

struct Tasks {
    std::vector<Task> tasks; ///< They are in topological order.
    std::vector<int> taskOf; ///< It gives the task of each node that is a root, and −1 for the others.
};

/// Beyond this many nodes, compiling one kernel takes longer than a cut will ever cost.
constexpr int maxNodes = 6000;
/// CUDA allows 4096 bytes of parameters, which is 512 pointers; the rest are left for partial results, their
/// counter and the generator.
constexpr int maxParameters = 476;

struct TaskOptions {
    std::set<NodeId> last;       ///< See Task::runsLast.
    std::set<NodeId> recomputed; ///< These nodes belong to no task, as views do.
    std::set<NodeId> stored;     ///< See Task::isStored.
    bool apart = false;          ///< Every node that computes is a root.
};

Tasks findTasks(const LaidOutGraph& laidOut, const TaskOptions& options);

} // namespace fuselens
