#include "engine/report/product_findings.h"

#include "engine/report/finding_rules.h"
#include "engine/report/statistics.h"
#include "engine/report/wording.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <set>

namespace fuselens {
namespace {

/// Products in TF32, and fused attention, reach about this share of the tensor cores' peak.
constexpr double reachedShareOfPeak = 0.5;
/// Where a Report has no peak rates, a product is taken to gain this share of its time from the tensor cores.
constexpr double usualGainShare = 0.5;

struct LibraryProduct {
    int op = 0;
    int segment = 0;
    double flops = 0;
};

std::vector<LibraryProduct> libraryProductsOf(const FusionReport& fusion) {
    std::vector<LibraryProduct> products;
    for (int number = 0; number < std::ssize(fusion.segments); ++number) {
        const SegmentReport& segment = fusion.segments[number];
        if (segment.libraryCall.empty() && segment.scheduler.find("matmul") == std::string::npos)
            continue;
        for (const int id : segment.ops) {
            const OpReport& op = fusion.ops[id];
            if (op.name != "matmul" || op.operands.size() < 2 || fusion.ops[op.operands[0]].shape.empty())
                continue;
            const auto terms = static_cast<double>(fusion.ops[op.operands[0]].shape.back());
            products.push_back(
                {id, number, std::accumulate(op.shape.begin(), op.shape.end(), 2 * terms, std::multiplies<>())});
        }
    }
    return products;
}

double usOfSegment(const FusionReport& fusion, int segment) {
    return timeOfSegment(fusion, segment).value_or(TimeFigure()).us;
}

std::optional<Finding> findFloatProducts(const FusionReport& fusion, const std::vector<LibraryProduct>& products) {
    WhatIf choices = choicesInForce(fusion);
    const std::optional<PeakRates>& peak = fusion.peak;
    if (choices.allowsTf32 || (peak && peak->tf32FlopsPerUs <= peak->flopsPerUs))
        return std::nullopt;
    Finding finding{.kind = "no_tensor_cores", .actor = Finding::Actor::ModelAuthor};
    double flops = 0;
    double largest = 0;
    for (const LibraryProduct& product : products) {
        if (fusion.ops[product.op].dtype != DType::Float)
            continue;
        const double us = usOfSegment(fusion, product.segment);
        const double floorUs = fusion.segments[product.segment].cost.floorUs.value_or(0);
        const double tf32Us = peak ? std::max(floorUs, product.flops / (reachedShareOfPeak * peak->tf32FlopsPerUs))
                                   : us * (1 - usualGainShare);
        // A small product is bound by latency, and gains no more than its arithmetic takes.
        const double gainUs = peak ? std::min(us - tf32Us, 2 * product.flops / peak->flopsPerUs) : us - tf32Us;
        finding.gainUs += std::max(gainUs, 0.0);
        finding.ops.push_back(product.op);
        flops += product.flops;
        if (product.flops > largest) {
            largest = product.flops;
            finding.segment = product.segment;
            finding.line = fusion.ops[product.op].line;
        }
    }
    if (finding.ops.empty())
        return std::nullopt;
    finding.text =
        listOps(fusion, finding.ops) +
        (finding.ops.size() > 1 ? " are float32 products, so they miss" : " is a float32 product, so it misses") +
        " the tensor cores.";
    finding.evidence = fmt::format("{:.3g} GFLOP", flops / 1e9);
    finding.evidence +=
        peak ? fmt::format(", at a peak of {:.0f} TFLOP/s against {:.0f} in TF32, which keeps 10 bits of each operand.",
                           peak->flopsPerUs / 1e6, peak->tf32FlopsPerUs / 1e6)
             : " run on the FMA units.";
    choices.allowsTf32 = true;
    finding.experiment = {Finding::Action::WhatIf, "Allow TF32", std::move(choices)};
    return finding;
}

/// For each op, the product whose result it follows from, and whether an exponential lies in between.
struct ScoreSource {
    int product = -1;
    bool isExponential = false;
};

std::vector<ScoreSource> scoreSourcesOf(const FusionReport& fusion) {
    std::vector<ScoreSource> sources(fusion.ops.size());
    for (int id = 0; id < std::ssize(fusion.ops); ++id) {
        const OpReport& op = fusion.ops[id];
        for (const int operand : op.operands)
            if (std::pair(sources[operand].product, sources[operand].isExponential) >
                std::pair(sources[id].product, sources[id].isExponential))
                sources[id] = sources[operand];
        sources[id].isExponential |= op.name == "exp" || op.name == "exp2";
        if (op.name == "matmul")
            sources[id] = {id};
    }
    return sources;
}

/// Attention is a product whose result, with an exponential taken, is the left operand of a second product that is much
/// smaller. It counts only where the second product's batch is the first's, which tells it from an activation.
std::optional<Finding> findStoredScores(const FusionReport& fusion, const std::vector<LibraryProduct>& products) {
    if (products.size() < 2)
        return std::nullopt;
    const std::vector<ScoreSource> sources = scoreSourcesOf(fusion);
    Finding finding{.kind = "stored_scores"};
    WhatIf choices = choicesInForce(fusion);
    for (const LibraryProduct& second : products) {
        const int weights = fusion.ops[second.op].operands[0];
        const auto first = std::ranges::find(products, sources[weights].product, &LibraryProduct::op);
        if (first == products.end() || !sources[weights].isExponential || fusion.ops[second.op].shape.size() < 3 ||
            fusion.ops[weights].shape != fusion.ops[first->op].shape)
            continue;
        std::set<int> segments = {first->segment, second.segment};
        for (int number = first->segment; number < second.segment; ++number)
            if (std::ranges::any_of(fusion.segments[number].writes,
                                    [&](int op) { return sources[op].product == first->op; }))
                segments.insert(number);
        double us = 0;
        for (const int segment : segments)
            us += usOfSegment(fusion, segment);
        finding.gainUs +=
            fusion.peak
                ? std::max(us - (first->flops + second.flops) / (reachedShareOfPeak * fusion.peak->tensorFlopsPerUs),
                           0.0)
                : us * usualGainShare;
        finding.ops.push_back(first->op);
        std::erase_if(choices.implementations,
                      [&](const ImplementationChoice& choice) { return choice.value == fusion.ops[second.op].value; });
        if (finding.ops.size() > 1)
            continue;
        finding.segment = first->segment;
        finding.line = fusion.ops[first->op].line;
        finding.evidence =
            fmt::format("{} is {}, of {}, and attention takes {} segments.", nameOfOp(fusion, first->op),
                        typeOfOp(fusion, first->op), formatBytes(bytesOfOps(fusion, {first->op})), segments.size());
    }
    if (finding.ops.empty())
        return std::nullopt;
    finding.text =
        fmt::format("Attention stores its scores, {}, and then their softmax. A fused kernel keeps both on chip.",
                    listOps(fusion, finding.ops));
    // Today's planner fuses attention wherever it can, so only a choice or an older Report leaves anything to try.
    if (choices != choicesInForce(fusion) || !fusion.peak) {
        finding.experiment = {Finding::Action::WhatIf, "Fuse attention", std::move(choices)};
    } else {
        finding.actor = Finding::Actor::ModelAuthor;
        finding.experiment = {
            Finding::Action::Advice,
            "Use a 16-bit type, and return neither the scores nor their softmax, so that attention can fuse"};
    }
    return finding;
}

} // namespace

std::vector<Finding> findingsOnProducts(const FusionReport& fusion) {
    const std::vector<LibraryProduct> products = libraryProductsOf(fusion);
    std::vector<Finding> findings;
    for (const auto find : {findFloatProducts, findStoredScores})
        if (std::optional<Finding> finding = find(fusion, products))
            findings.push_back(std::move(*finding));
    return findings;
}

} // namespace fuselens
