#include "engine/report/product_findings.h"

#include "engine/report/finding_rules.h"
#include "engine/report/statistics.h"
#include "engine/report/wording.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

namespace fuselens {
namespace {

/// Where a Report has no peak rates, a product is taken to gain this share of its time from the tensor cores.
constexpr double usualGainShare = 0.5;

struct Product {
    int op = 0;
    int segment = 0;
    double flops = 0;
};

std::vector<Product> productsOf(const FusionReport& fusion) {
    std::vector<Product> products;
    for (int number = 0; number < std::ssize(fusion.segments); ++number) {
        const SegmentReport& segment = fusion.segments[number];
        if (!computesProduct(segment))
            continue;
        for (const int id : segment.ops) {
            const OpReport& op = fusion.ops[id];
            if (op.name != "matmul" || op.operands.size() < 2 || fusion.ops[op.operands[0]].shape.empty())
                continue;
            const auto terms = static_cast<double>(fusion.ops[op.operands[0]].shape.back());
            products.push_back({id, number, 2 * terms * elementsOf(op)});
        }
    }
    return products;
}

double usOfSegment(const FusionReport& fusion, int segment) {
    return timeOfSegment(fusion, segment).value_or(TimeFigure()).us;
}

std::optional<Finding> findFloatProducts(const FusionReport& fusion, const std::vector<Product>& products) {
    WhatIf choices = choicesInForce(fusion);
    const std::optional<PeakRates>& peak = fusion.peak;
    if (choices.allowsTf32 || (peak && peak->tf32FlopsPerUs <= peak->flopsPerUs))
        return std::nullopt;
    Finding finding{.kind = "no_tensor_cores", .actor = Finding::Actor::ModelAuthor};
    double flops = 0;
    double largest = 0;
    for (const Product& product : products) {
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
    finding.evidence = describeFloatWork(flops, peak);
    choices.allowsTf32 = true;
    finding.experiment = {Finding::Action::WhatIf, "Allow TF32", std::move(choices)};
    return finding;
}

/// For each op, the latest product whose result it follows from, and how much of a softmax lies in between.
struct ScoreSource {
    enum class Stage { Scores, Exponentials, Normalised };
    int product = -1;
    Stage stage = Stage::Scores;
    auto operator<=>(const ScoreSource&) const = default;
};

std::vector<ScoreSource> scoreSourcesOf(const FusionReport& fusion) {
    using Stage = ScoreSource::Stage;
    std::vector<ScoreSource> sources(fusion.ops.size());
    for (int id = 0; id < std::ssize(fusion.ops); ++id) {
        const OpReport& op = fusion.ops[id];
        ScoreSource& source = sources[id];
        for (const int operand : op.operands)
            source = std::max(source, sources[operand]);
        if (op.name == "matmul")
            source = {id};
        else if (op.name == "sum_exp" || (op.name == "sum" && source.stage == Stage::Exponentials))
            source.stage = Stage::Normalised;
        else if (op.name == "exp" || op.name == "exp2")
            source.stage = std::max(source.stage, Stage::Exponentials);
    }
    return sources;
}

/// The segments of one attention that is written out, and its first stored tensor.
struct WrittenAttention {
    int stored = 0;
    std::set<int> segments;
};

/// Attention is a softmax that is the left operand of a batched product. The scores are another product's result. In a
/// PyTorch model they may be an input, since that product may be left to PyTorch.
std::optional<WrittenAttention> attentionEndingIn(const FusionReport& fusion, const Product& second,
                                                  const std::vector<Product>& products,
                                                  const std::vector<ScoreSource>& sources) {
    const OpReport& result = fusion.ops[second.op];
    const int weights = result.operands[0];
    const ScoreSource& source = sources[weights];
    if (source.stage != ScoreSource::Stage::Normalised || result.shape.size() < 3)
        return std::nullopt;
    const double elements = elementsOf(fusion.ops[weights]);
    const auto first = std::ranges::find(products, source.product, &Product::op);
    const bool hasFirst = first != products.end() && elementsOf(fusion.ops[first->op]) == elements;
    if (!hasFirst && (source.product >= 0 || fusion.source.pytorchCalls.empty() || elementsOf(result) >= elements))
        return std::nullopt;
    // The walk back from the weights passes only tensors of their size, so it stays within this attention.
    std::set<int> chain = {weights};
    for (auto next = chain.end(); next != chain.begin();) {
        const int id = *--next;
        for (const int operand : fusion.ops[id].operands)
            if (id != source.product && elementsOf(fusion.ops[operand]) == elements)
                chain.insert(operand);
    }
    WrittenAttention attention{hasFirst ? first->op : *chain.begin(), {second.segment}};
    for (int number = hasFirst ? first->segment : 0; number < second.segment; ++number)
        if (std::ranges::any_of(fusion.segments[number].writes, [&](int op) { return chain.contains(op); }))
            attention.segments.insert(number);
    return attention;
}

std::optional<Finding> findStoredScores(const FusionReport& fusion, const std::vector<Product>& products) {
    if (products.empty())
        return std::nullopt;
    const std::vector<ScoreSource> sources = scoreSourcesOf(fusion);
    Finding finding{.kind = "stored_scores"};
    WhatIf choices = choicesInForce(fusion);
    for (const Product& second : products) {
        const std::optional<WrittenAttention> attention = attentionEndingIn(fusion, second, products, sources);
        if (!attention)
            continue;
        double us = 0;
        for (const int segment : attention->segments)
            us += usOfSegment(fusion, segment);
        // The first product has as many FLOPs as the second, where keys and values are equally wide.
        finding.gainUs +=
            fusion.peak ? std::max(us - 2 * second.flops / (reachedShareOfPeak * fusion.peak->tensorFlopsPerUs), 0.0)
                        : us * usualGainShare;
        finding.ops.push_back(attention->stored);
        std::erase_if(choices.implementations,
                      [&](const ImplementationChoice& choice) { return choice.value == fusion.ops[second.op].value; });
        if (finding.ops.size() > 1)
            continue;
        const OpReport& stored = fusion.ops[attention->stored];
        finding.segment = *attention->segments.begin();
        finding.line = stored.operands.empty() ? fusion.ops[second.op].line : stored.line;
        finding.evidence =
            fmt::format("{} is {}, of {}, and attention takes {} here.", nameOfOp(fusion, attention->stored),
                        typeOfOp(fusion, attention->stored), formatBytes(bytesOfOps(fusion, {attention->stored})),
                        formatCount(std::ssize(attention->segments), "segment"));
    }
    if (finding.ops.empty())
        return std::nullopt;
    finding.text =
        fmt::format("Attention stores its scores ({}), and then their softmax. A fused kernel keeps both on chip.",
                    listOps(fusion, finding.ops));
    // Today's planner fuses attention wherever it can, so only a choice or an older Report leaves anything to try.
    if (choices != choicesInForce(fusion) || !fusion.peak) {
        finding.experiment = {Finding::Action::WhatIf, "Fuse attention", std::move(choices)};
    } else {
        finding.actor = Finding::Actor::ModelAuthor;
        finding.experiment = {
            Finding::Action::Advice,
            fusion.source.pytorchCalls.empty()
                ? "Use a 16-bit type, and return neither the scores nor their softmax, so that attention can fuse"
                : std::string(adviceOnWrittenAttention)};
    }
    return finding;
}

} // namespace

std::string describeFloatWork(double flops, const std::optional<PeakRates>& peak) {
    if (!peak)
        return formatFlops(flops) + " run on the FMA units.";
    return fmt::format("{}, at a peak of {:.0f} TFLOP/s against {:.0f} in TF32, which keeps 10 bits of each operand.",
                       formatFlops(flops), peak->flopsPerUs / 1e6, peak->tf32FlopsPerUs / 1e6);
}

bool computesProduct(const SegmentReport& segment) {
    return !segment.libraryCall.empty() || segment.scheduler == "tensor core" || segment.scheduler == "matmul";
}

std::vector<Finding> findingsOnProducts(const FusionReport& fusion) {
    const std::vector<Product> products = productsOf(fusion);
    std::vector<Finding> findings;
    for (const auto find : {findFloatProducts, findStoredScores})
        if (std::optional<Finding> finding = find(fusion, products))
            findings.push_back(std::move(*finding));
    return findings;
}

} // namespace fuselens
