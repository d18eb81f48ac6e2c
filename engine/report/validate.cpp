#include "engine/report/validate.h"

#include "engine/ir/error.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace fuselens {
namespace {

/// The things of one kind that an index may name.
struct Numbered {
    std::string_view noun;
    size_t count = 0;

    void check(int64_t index, std::string_view holder) const {
        if (index < 0 || static_cast<size_t>(index) >= count)
            throw Error(ErrorKind::BadInput,
                        fmt::format("{} refers to {} {}, but there are {}", holder, noun, index, count));
    }
    void check(const std::vector<int>& indices, std::string_view holder) const {
        for (const int index : indices)
            check(index, holder);
    }
    void checkIfSet(std::optional<int> index, std::string_view holder) const {
        if (index)
            check(*index, holder);
    }
};

void validateKernel(const KernelReport& kernel, const Numbered& ops) {
    const std::string holder = "kernel " + kernel.name;
    // Lines count from 1, and the last need not end with a newline.
    const Numbered lines{"source line", static_cast<size_t>(std::ranges::count(kernel.source, '\n')) + 2};
    lines.check(kernel.helperLines, holder);
    for (const AccessReport& access : kernel.accesses)
        ops.check(access.op, holder);
    for (const SourceSpan& span : kernel.spans) {
        ops.check(span.op, holder);
        lines.check(span.first, holder);
        lines.check(span.last, holder);
    }
}

void validateSamples(const std::vector<double>& samples, std::string_view contender) {
    if (!std::ranges::all_of(samples, [](double sample) { return std::isfinite(sample) && sample >= 0; }))
        throw Error(ErrorKind::BadInput, fmt::format("a time of {} is negative or not finite", contender));
}

} // namespace

void validate(const Case& source) {
    const Numbered storages{"storage", source.storages.size()};
    for (size_t i = 0; i < source.inputs.size(); ++i) {
        const InputRecipe& input = source.inputs[i];
        if (!input.scalar)
            storages.check(input.storage, fmt::format("input {}", i));
        if (input.sizes.size() != input.strides.size())
            throw Error(ErrorKind::BadInput, fmt::format("input {} has {} sizes but {} strides", i, input.sizes.size(),
                                                         input.strides.size()));
    }
}

void validate(const FusionReport& fusion) {
    validate(fusion.source);
    const Numbered ops{"op", fusion.ops.size()};
    const Numbered segments{"segment", fusion.segments.size()};
    const Numbered inputs{"input", fusion.source.inputs.size()};
    for (size_t id = 0; id < fusion.ops.size(); ++id)
        Numbered{"earlier op", id}.check(fusion.ops[id].operands, "an op");
    for (const OutputReport& output : fusion.outputs) {
        ops.check(output.op, "an output");
        inputs.checkIfSet(output.viewOfInput, "an output");
    }
    for (const SegmentReport& segment : fusion.segments) {
        for (const std::vector<int>* list : {&segment.ops, &segment.reads, &segment.writes})
            ops.check(*list, "a segment");
        for (const KernelReport& kernel : segment.kernels)
            validateKernel(kernel, ops);
    }
    for (const CutReport& cut : fusion.cuts) {
        segments.check({cut.from, cut.to}, "a cut");
        ops.check(cut.values, "a cut");
        ops.check(cut.blamed, "a cut");
    }
    if (fusion.check)
        segments.checkIfSet(fusion.check->firstBadSegment, "the check");
    for (const auto& [contender, timing] : fusion.timings) {
        validateSamples(timing.samplesUs, contender);
        for (const ActivityTiming& activity : timing.activities) {
            segments.checkIfSet(activity.segment, "a timing");
            validateSamples(activity.samplesUs, contender);
        }
    }
}

void validate(const Report& report) {
    for (const FusionReport& fusion : report.fusions) {
        try {
            validate(fusion);
        } catch (const Error& error) {
            throw Error(error.kind(), fmt::format("in the fusion {}, {}", fusion.name, error.what()));
        }
    }
}

} // namespace fuselens
