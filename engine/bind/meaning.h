// What each call means: a rule that checks it and gives its results' types and shapes, and a lowering to Graph nodes.
// Each family of ops has a file in engine/bind/ops, with an op's two halves side by side.
#pragma once

#include "engine/bind/call.h"
#include "engine/bind/lowering.h"

namespace fuselens {

using Values = std::vector<ValueInfo>;
using Lowered = std::vector<Parts>;

struct Meaning {
    /// Makes every check, and reads every scalar that `lower` will.
    Values (*infer)(Call& call);
    /// Not called when the results are all constants, or all empty tensors that are not inputs.
    Lowered (*lower)(Call& call, Lowering& lowering);
};

using Meanings = std::unordered_map<std::string_view, Meaning>;

/// For a name in the table of signatures.
const Meaning& meaningOf(std::string_view op);

Meanings declarationMeanings();
Meanings elementwiseMeanings();
Meanings viewMeanings();
Meanings resizeMeanings();
Meanings factoryMeanings();
Meanings reductionMeanings();
Meanings statisticsMeanings();
Meanings indexingMeanings();
Meanings orderMeanings();
Meanings productMeanings();
Meanings attentionMeanings();

} // namespace fuselens
