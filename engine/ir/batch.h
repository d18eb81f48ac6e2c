// A Graph whose batch is left open is bound at a prime size that divides none of its other sizes. Whatever is then a
// multiple of that prime grows with the batch, and nothing else does.
#pragma once

#include "engine/ir/graph.h"

namespace fuselens {

/// Whether a size grows with the batch. None does where `batch` is 0, which means that no batch is open.
inline bool growsWith(int64_t batch, int64_t size) {
    return batch > 0 && size > 0 && size % batch == 0;
}

/// Only a leading axis can hold the batch.
inline bool growsWith(int64_t batch, const Shape& sizes) {
    return !sizes.empty() && growsWith(batch, sizes[0]);
}

Shape withBatch(Shape sizes, int64_t from, int64_t to);
Graph withBatch(const Graph& graph, int64_t from, int64_t to);

} // namespace fuselens
