#include "engine/bind/meaning.h"

namespace fuselens {

const Meaning& meaningOf(std::string_view op) {
    static const Meanings all = [] {
        Meanings merged;
        for (const auto family : {declarationMeanings, elementwiseMeanings, viewMeanings, resizeMeanings,
                                  factoryMeanings, reductionMeanings, statisticsMeanings, indexingMeanings,
                                  orderMeanings, productMeanings, attentionMeanings})
            merged.merge(family());
        return merged;
    }();
    return all.at(op);
}

} // namespace fuselens
