#include "engine/bind/op_rules.h"

namespace fuselens {

const OpRules& rulesOf(std::string_view op) {
    static const RuleTable all = [] {
        RuleTable merged;
        for (const auto family :
             {declarationRules, elementwiseRules, viewRules, resizeRules, factoryRules, reductionRules, statisticsRules,
              indexingRules, orderRules, productRules, attentionRules})
            merged.merge(family());
        return merged;
    }();
    return all.at(op);
}

} // namespace fuselens
