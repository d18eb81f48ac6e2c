// Finds out whether a Definition does the same at every batch size, and binds it so that one Plan can serve them all.
// The batch is the first leading size that the script declares as −1.
#pragma once

#include "engine/bind/bind.h"

namespace fuselens {

/// An axis of one element broadcasts, and so means something else.
constexpr int64_t smallestOpenBatch = 2;

/// The inputs whose leading axis may be the batch: it is declared as −1, and has the batch's size.
std::vector<int> batchCandidates(const Definition& definition, std::span<const InputDescription> inputs);

struct OpenGraph {
    Graph graph;
    int64_t batch = 0;       ///< The prime at which it is bound; see engine/ir/batch.h.
    std::vector<int> inputs; ///< These inputs have the batch as their leading axis.
};

/// `bound` is the Graph of these very inputs. The batch is made large enough for some tensor to have `minElements`,
/// since a schedule for many rows serves a few far better than the reverse.
std::optional<OpenGraph> bindWithOpenBatch(const Definition& definition, std::span<const InputDescription> inputs,
                                           const Graph& bound, int64_t minElements);

} // namespace fuselens
