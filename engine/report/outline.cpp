#include "engine/report/outline.h"

#include "engine/platform/error.h"
#include "engine/report/compilers.h"

namespace fuselens {

FusionReport outlineOf(const FusionReport& fusion) {
    FusionReport outline{.name = fusion.name,
                         .source = {.definition = fusion.source.definition, .inputs = fusion.source.inputs},
                         .ops = fusion.ops,
                         .timings = fusion.timings};
    for (const auto& [compiler, other] : fusion.others)
        outline.others.try_emplace(compiler);
    return outline;
}

void adoptOthers(FusionReport& fusion, FusionReport answer) {
    ensure(answer.others.empty() || answer.ops.size() == fusion.ops.size(), "all compilers refer to the same ops");
    for (auto& [compiler, other] : answer.others) {
        fusion.others[compiler] = std::move(other);
        const std::string key = timingKeyOf(compiler);
        if (const auto timing = answer.timings.find(key); timing != answer.timings.end())
            fusion.timings[key] = std::move(timing->second);
        for (const auto& [call, phases] : answer.callUs)
            if (call.starts_with(key + "_"))
                fusion.callUs[call] = phases;
    }
}

} // namespace fuselens
