// What each call means: a rule that checks it and gives its results' types and shapes, and a lowering to Graph nodes.
// Each family of ops has a file in engine/bind/ops, with an op's two halves side by side.
#pragma once

#include "engine/bind/call.h"
#include "engine/bind/lowering.h"

namespace fuselens {

using Values = std::vector<ValueInfo>;
using Lowered = std::vector<Parts>;

struct OpRules {
    /// Makes every check, and reads every scalar that `lower` will.
    Values (*infer)(Call& call);
    /// It is not called when the results are all constants, or all empty tensors that are not inputs.
    Lowered (*lower)(Call& call, Lowering& lowering);
};

using RuleTable = std::unordered_map<std::string_view, OpRules>;

/// The name must be in the table of signatures.
const OpRules& rulesOf(std::string_view op);

RuleTable declarationRules();
RuleTable elementwiseRules();
RuleTable viewRules();
RuleTable resizeRules();
RuleTable factoryRules();
RuleTable reductionRules();
RuleTable statisticsRules();
RuleTable indexingRules();
RuleTable orderRules();
RuleTable productRules();
RuleTable attentionRules();

} // namespace fuselens
