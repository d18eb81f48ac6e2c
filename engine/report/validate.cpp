#include "engine/report/validate.h"

#include "engine/platform/error.h"
#include "engine/report/compilers.h"
#include "engine/report/limits.h"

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

/// The count is in floating point, which cannot overflow and is exact up to far beyond the limit.
void validateCount(double elements, std::string_view holder) {
    if (elements < 0)
        throw Error(ErrorKind::BadInput, fmt::format("{} has a negative size", holder));
    if (!(elements <= maxElements))
        throw Error(ErrorKind::BadInput,
                    fmt::format("{} has too many elements: the limit is 2^{}", holder, maxElementsPower));
}

/// An empty tensor's other axes count too, since strides multiply them.
void validateSizes(const Shape& sizes, std::string_view holder) {
    double elements = 1;
    for (const int64_t size : sizes) {
        validateCount(size, holder);
        elements *= std::max<int64_t>(size, 1);
    }
    validateCount(elements, holder);
}

void validateView(const InputRecipe& input, std::string_view holder) {
    validateSizes(input.sizes, holder);
    double reach = std::fabs(input.offset);
    for (size_t axis = 0; axis < input.sizes.size(); ++axis)
        reach += std::fabs(input.strides[axis]) * std::max<int64_t>(input.sizes[axis] - 1, 0);
    validateCount(reach, fmt::format("the storage of {}", holder));
}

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

void validateSamples(const std::vector<double>& samples, std::string_view timingKey) {
    if (!std::ranges::all_of(samples, [](double sample) { return std::isfinite(sample) && sample >= 0; }))
        throw Error(ErrorKind::BadInput, fmt::format("a time of {} is negative or not finite", timingKey));
}

void validateCompilation(const Compilation& compilation, const Numbered& ops) {
    const Numbered segments{"segment", compilation.segments.size()};
    for (const SegmentReport& segment : compilation.segments) {
        for (const std::vector<int>* list : {&segment.ops, &segment.reads, &segment.writes})
            ops.check(*list, "a segment");
        for (const KernelReport& kernel : segment.kernels)
            validateKernel(kernel, ops);
    }
    for (const CutReport& cut : compilation.cuts) {
        segments.check({cut.from, cut.to}, "a cut");
        ops.check(cut.values, "a cut");
        ops.check(cut.blamed, "a cut");
    }
    if (compilation.check)
        segments.checkIfSet(compilation.check->firstBadSegment, "the check");
}

void validateCosts(const FusionReport& fusion, const Numbered& ops) {
    for (const Finding& finding : fusion.plannedFindings) {
        ops.check(finding.ops, "a finding");
        Numbered{"segment", fusion.segments.size()}.checkIfSet(finding.segment, "a finding");
        validateSamples({finding.gainUs}, "a finding");
    }
    const auto validateCost = [](const Cost& cost) {
        validateSamples({cost.estimatedUs.value_or(0), cost.floorUs.value_or(0)}, "an estimate");
    };
    validateCost(fusion.cost);
    for (const SegmentReport& segment : fusion.segments)
        validateCost(segment.cost);
    if (const auto& peak = fusion.peak;
        peak && !(peak->bytesPerUs > 0 && peak->flopsPerUs > 0 && peak->tf32FlopsPerUs > 0 &&
                  peak->tensorFlopsPerUs > 0 && peak->multiprocessors > 0))
        throw Error(ErrorKind::BadInput, "a peak rate is not positive");
}

} // namespace

void validate(const ModelReport& model, size_t fusionCount) {
    const Numbered fusions{"fusion", fusionCount};
    constexpr std::string_view holder = "a call of the step";
    for (const LeftOp& left : model.leftToPytorch)
        for (const PyTorchWork& variant : left.variants)
            validateSizes(variant.shape, left.op);
    for (size_t position = 0; position < model.calls.size(); ++position) {
        const StepCall& call = model.calls[position];
        if (call.fusion.has_value() == call.left.has_value())
            throw Error(ErrorKind::BadInput, "a call of the step must name either a fusion or an op left to PyTorch");
        fusions.checkIfSet(call.fusion, holder);
        if (call.left) {
            Numbered{"op left to PyTorch", model.leftToPytorch.size()}.check(*call.left, holder);
            Numbered{"variant", model.leftToPytorch[*call.left].variants.size()}.check(call.variant, holder);
        }
        for (const StepEdge& edge : call.reads)
            Numbered{"earlier call", position}.check(edge.from, holder);
        validateSamples({call.startUs.value_or(0), call.kernelUs.value_or(0), call.idleUs.value_or(0)}, holder);
    }
    validateSamples({model.recordedUs.value_or(0)}, "the step");
}

void validate(const Case& source) {
    const Numbered storages{"storage", source.storages.size()};
    for (size_t i = 0; i < source.inputs.size(); ++i) {
        const InputRecipe& input = source.inputs[i];
        if (!input.scalar)
            storages.check(input.storage, fmt::format("input {}", i));
        if (input.sizes.size() != input.strides.size())
            throw Error(ErrorKind::BadInput, fmt::format("input {} has {} sizes but {} strides", i, input.sizes.size(),
                                                         input.strides.size()));
        validateView(input, fmt::format("input {}", i));
    }
    for (const StorageRecipe& storage : source.storages)
        validateCount(storage.count, "the storage of an input");
}

void validate(const FusionReport& fusion) {
    validate(fusion.source);
    const Numbered ops{"op", fusion.ops.size()};
    const Numbered inputs{"input", fusion.source.inputs.size()};
    for (size_t id = 0; id < fusion.ops.size(); ++id)
        Numbered{"earlier op", id}.check(fusion.ops[id].operands, "an op");
    for (const OutputReport& output : fusion.outputs) {
        ops.check(output.op, "an output");
        inputs.checkIfSet(output.viewOfInput, "an output");
    }
    validateCompilation(fusion, ops);
    validateCosts(fusion, ops);
    for (const auto& [compiler, other] : fusion.others) {
        if (compiler.empty() || compiler == ownCompiler || compilerOfTiming(compiler) != compiler)
            throw Error(ErrorKind::BadInput, fmt::format("\"{}\" cannot be the name of another compiler", compiler));
        try {
            validateCompilation(other, ops);
        } catch (const Error& error) {
            throw Error(error.kind(), fmt::format("for {}, {}", compiler, error.what()));
        }
    }
    for (const auto& [key, timing] : fusion.timings) {
        const Numbered segments{"segment", compilationOf(fusion, compilerOfTiming(key)).segments.size()};
        validateSamples(timing.samplesUs, key);
        for (const ActivityTiming& activity : timing.activities) {
            segments.checkIfSet(activity.segment, "a timing");
            validateSamples(activity.samplesUs, key);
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
    if (report.model)
        validate(*report.model, report.fusions.size());
}

} // namespace fuselens
