// Attention as scripts write it: by `sdpfa_fwd` and `sdpfa_bwd`, or spelled out.
#pragma once

#include "tests/script/script.h"

#include <functional>

namespace fuselens {

struct AttentionShape {
    DType type = DType::BFloat16;
    Shape batch = {1};
    int64_t queries = 0;
    int64_t keys = 0;
    int64_t width = 32;
    int64_t valueWidth = 0; ///< With 0 it is `width`.
    Shape keyBatch;         ///< If it is empty, the keys and values have `batch`.
    bool isCausal = false;
    double dropout = 0;

    Shape sizes(int64_t rows, int64_t columns) const;
};

/// Holds a script whose first three inputs are the queries, the keys and the values.
struct AttentionScript : Script {
    explicit AttentionScript(const AttentionShape& shape);

    /// The position of each score along its rows, or along its columns.
    ValueRef position(bool isRow);
    /// Returns softmax(function(q kᵀ)) v. `afterSoftmax` may change the weights.
    void spellOut(const std::function<ValueRef(ValueRef scores)>& function,
                  const std::function<ValueRef(ValueRef weights)>& afterSoftmax = {});

    AttentionShape shape;
    ValueRef query;
    ValueRef key;
    ValueRef value;
};

/// Returns the output and the log-sum-exp.
Script forwardScript(const AttentionShape& shape);
/// Runs the forward pass, and returns the three gradients.
Script backwardScript(const AttentionShape& shape);

} // namespace fuselens
