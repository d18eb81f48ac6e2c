// The findings that span several calls of a PyTorch step, some of them left to PyTorch. Each is told once, on one row,
// and its gain is shared out among the rows that would gain it.
#include "engine/ir/print.h"
#include "engine/report/comparison.h"
#include "engine/report/finding_rules.h"
#include "engine/report/overview_rows.h"
#include "engine/report/product_findings.h"
#include "engine/report/statistics.h"
#include "engine/report/wording.h"

#include <fmt/core.h>

#include <algorithm>

namespace fuselens {
namespace {

/// Fused attention's backward computes the scores again, so it has five products where the written one has four.
constexpr double backwardProductsRatio = 1.25;

/// Books `us` of a row's time to a kind of finding. What the row had not counted as lost comes off its floor.
void bookGain(OverviewRow& row, const std::string& kind, double us) {
    if (!row.timeUs)
        return;
    std::erase_if(row.findings, [&](const Finding& finding) { return finding.kind == kind; });
    const double replacedUs = row.gainsUs[kind];
    double othersUs = 0;
    for (const auto& [other, gainUs] : row.gainsUs)
        othersUs += other == kind || other == "other_compiler" ? 0 : gainUs;
    const double explainedUs = othersUs + (row.gainsUs[kind] = std::min(us, std::max(*row.timeUs - othersUs, 0.0)));
    row.closing.clear();
    if (explainedUs > row.lostUs.value_or(0)) {
        if (row.kind == OverviewRow::Kind::Fusion)
            row.closing = "Work that the step could do without counts as lost here. The graph shows the fusion alone, "
                          "against its own floor.";
        row.lostUs = explainedUs;
        // A kernel that would vanish has no floor to be a multiple of, whatever rounding leaves over.
        constexpr double roundingShare = 1e-9;
        row.floorUs = *row.timeUs - explainedUs > roundingShare * *row.timeUs ? *row.timeUs - explainedUs : 0;
    }
    row.unexplainedUs = std::clamp(row.lostUs.value_or(0) - explainedUs, 0.0, row.unexplainedUs + replacedUs);
}

void addFloatProductsFinding(const Report& report, const PeakRates& peak, std::vector<OverviewBranch>& leaves) {
    Finding finding{.kind = "no_tensor_cores", .actor = Finding::Actor::ModelAuthor};
    OverviewRow* largest = nullptr;
    int64_t calls = 0;
    double flops = 0;
    for (OverviewBranch& leaf : leaves) {
        OverviewRow& row = leaf.row;
        if (row.kind != OverviewRow::Kind::LeftOp || !row.timeUs || !missesTensorCores(*report.model, row, peak))
            continue;
        // An estimate assumes the peak with TF32 as it does without. A small product is bound by latency instead.
        const double reachedUs = row.isEstimate ? 0 : *row.flops / (reachedShareOfPeak * peak.tf32FlopsPerUs);
        const double gainUs = std::min({row.unexplainedUs, *row.timeUs - reachedUs, 2 * *row.flops / peak.flopsPerUs});
        if (gainUs < leastGainShare * *row.timeUs)
            continue;
        bookGain(row, finding.kind, gainUs);
        finding.gainUs += gainUs;
        calls += row.calls;
        flops += *row.flops;
        if (largest == nullptr || gainUs > largest->gainsUs.at(finding.kind))
            largest = &row;
    }
    if (largest == nullptr)
        return;
    if (const std::optional<Location>& at = largest->location; at && report.scriptPath.ends_with(at->file))
        finding.line = at->line;
    finding.text =
        fmt::format("TF32 is off, so {} in PyTorch {} the tensor cores.{}", formatCount(calls, "float32 product"),
                    calls > 1 ? "miss" : "misses", calls > largest->calls ? " This one loses the most." : "");
    finding.evidence = describeFloatWork(flops, peak);
    finding.experiment.title = "Call torch.set_float32_matmul_precision(\"high\"), or use a 16-bit type";
    largest->findings.push_back(std::move(finding));
}

/// Finds attention that is written out with at least one of its products left to PyTorch, and follows its scores
/// through the forward and the backward.
class StoredScores {
public:
    StoredScores(const Report& report, const PeakRates& peak)
        : m_report(report), m_model(*report.model), m_calls(m_model.calls), m_peak(peak), m_readers(m_calls.size()),
          m_scores(m_calls.size()) {
        for (int call = 0; call < std::ssize(m_calls); ++call)
            for (const StepEdge& edge : m_calls[call].reads)
                m_readers[edge.from].emplace_back(call, edge.bytes);
        for (int call = 0; call < std::ssize(m_calls); ++call)
            follow(call);
    }

    void addFinding(std::vector<OverviewBranch>& leaves) const {
        const std::vector<Part> parts = partsOf(leaves);
        double us = 0;
        double gainUs = 0;
        double savedUs = 0; // This leaves out the products that fusing would slow down.
        for (const Part& part : parts) {
            us += part.us;
            gainUs += part.us - part.fusedUs;
            savedUs += std::max(part.us - part.fusedUs, 0.0);
        }
        if (gainUs <= leastGainShare * us)
            return;
        std::map<OverviewRow*, double> shares;
        for (const Part& part : parts) {
            const double share = std::max(part.us - part.fusedUs, 0.0) * gainUs / savedUs;
            shares[&part.leaf->row] += share;
            for (OverviewBranch& child : part.leaf->children)
                if (std::ranges::count(child.row.segments, part.segment) > 0)
                    shares[&child.row] += share;
        }
        for (const auto& [row, share] : shares)
            bookGain(*row, "stored_scores", share);

        // The softmax that loses the most tells the finding.
        OverviewBranch* teller = nullptr;
        const auto gainOf = [](const OverviewBranch& leaf) {
            return leaf.row.gainsUs.contains("stored_scores") ? leaf.row.gainsUs.at("stored_scores") : 0;
        };
        gainUs = 0;
        for (OverviewBranch& leaf : leaves) {
            gainUs += shares.contains(&leaf.row) ? gainOf(leaf) : 0;
            if (m_softmaxes.contains(leaf.stepCalls.front()) && (teller == nullptr || gainOf(leaf) > gainOf(*teller)))
                teller = &leaf;
        }
        if (teller == nullptr)
            return;
        std::vector<Finding>& findings = teller->row.findings;
        findings.insert(findings.begin(), findingOn(teller->stepCalls.front(), us, gainUs));
    }

private:
    /// A product in PyTorch, or a segment of a fusion, that loads or stores scores in one call.
    struct Part {
        OverviewBranch* leaf = nullptr;
        int segment = -1;
        double us = 0;
        double fusedUs = 0; ///< Its products' FLOPs would take this long in fused attention.
    };

    static bool isLike(const OpReport& scores, const Shape& shape) {
        const size_t rank = shape.size();
        return rank >= 3 && std::equal(shape.end() - 2, shape.end(), scores.shape.end() - 2) &&
               elementsOf({.shape = shape}) == elementsOf(scores);
    }

    /// An edge of fewer bytes cannot hold the scores, even in a 16-bit type.
    static bool canHold(int64_t bytes, const OpReport& scores) {
        return static_cast<double>(bytes) >= 2 * elementsOf(scores);
    }

    /// Returns null unless the call is a batched product in PyTorch.
    const PyTorchWork* productOf(int call) const {
        if (!m_calls[call].left)
            return nullptr;
        const LeftOp& left = m_model.leftToPytorch[*m_calls[call].left];
        const bool isBatched = left.op.starts_with("aten.bmm") || left.op.starts_with("aten.baddbmm");
        return isBatched ? &left.variants[m_calls[call].variant] : nullptr;
    }

    bool makesScores(int call, const OpReport& scores) const {
        return productOf(call) != nullptr && isLike(scores, productOf(call)->shape);
    }

    /// Returns the exponentials of a softmax that stands between two products.
    std::optional<int> softmaxIn(int call) const {
        const std::vector<OpReport>& ops = m_report.fusions[*m_calls[call].fusion].ops;
        for (int id = 0; id < std::ssize(ops); ++id) {
            const OpReport& scores = ops[id];
            if ((scores.name != "exp" && scores.name != "exp2") || scores.shape.size() < 3)
                continue;
            const auto takesScores = [&](const std::string& name) {
                return std::ranges::any_of(ops, [&](const OpReport& op) {
                    return op.name == name && !op.operands.empty() && isLike(scores, ops[op.operands[0]].shape);
                });
            };
            const bool hasFirst = std::ranges::any_of(
                ops, [&](const OpReport& op) { return op.name == "matmul" && isLike(scores, op.shape); });
            const bool leavesFirst = std::ranges::any_of(
                m_calls[call].reads, [&](const StepEdge& edge) { return makesScores(edge.from, scores); });
            const bool leavesSecond = std::ranges::any_of(m_readers[call], [&](const auto& reader) {
                return productOf(reader.first) != nullptr && m_calls[reader.first].pass == m_calls[call].pass &&
                       canHold(reader.second, scores);
            });
            if ((takesScores("sum_exp") || takesScores("sum")) &&
                (leavesFirst ? leavesSecond || takesScores("matmul") : hasFirst && leavesSecond))
                return id;
        }
        return std::nullopt;
    }

    void follow(int call) {
        const StepCall& step = m_calls[call];
        const FusionReport* const fusion = step.fusion ? &m_report.fusions[*step.fusion] : nullptr;
        if (fusion == nullptr && productOf(call) == nullptr)
            return;
        for (const StepEdge& edge : step.reads) {
            const OpReport* const scores = m_scores[edge.from];
            if (scores == nullptr || !canHold(edge.bytes, *scores) ||
                (m_calls[edge.from].left && !makesScores(edge.from, *scores)))
                continue;
            const auto isScores = [&](const OpReport& op) { return isLike(*scores, op.shape); };
            if (fusion == nullptr || std::ranges::any_of(fusion->ops, isScores))
                m_scores[call] = scores;
        }
        if (fusion == nullptr)
            return;
        if (const std::optional<int> softmax = step.pass == "backward" ? std::nullopt : softmaxIn(call)) {
            m_softmaxes[call] = *softmax;
            m_scores[call] = &fusion->ops[*softmax];
        }
        for (const StepEdge& edge : step.reads)
            if (m_scores[call] != nullptr && makesScores(edge.from, *m_scores[call]))
                m_scores[edge.from] = m_scores[call];
    }

    /// PyTorch's fused attention in float32 is no faster than the FMA units, whatever the TF32 setting.
    double fusedUs(int call, double flops, DType type) const {
        const double rate = bytesOf(type) <= 2 ? reachedShareOfPeak * m_peak.tensorFlopsPerUs : m_peak.flopsPerUs;
        return (m_calls[call].pass == "backward" ? backwardProductsRatio : 1) * flops / rate;
    }

    void addSegments(OverviewBranch& leaf, int call, double callUs, std::vector<Part>& parts) const {
        const FusionReport& fusion = m_report.fusions[*m_calls[call].fusion];
        // A recorded step has a time for the call, but none for its segments.
        const double fusionUs = timeOfFusion(fusion).value_or(TimeFigure()).us;
        const auto isScores = [&](int op) { return isLike(*m_scores[call], fusion.ops[op].shape); };
        for (int number = 0; number < std::ssize(fusion.segments) && fusionUs > 0; ++number) {
            const SegmentReport& segment = fusion.segments[number];
            if (std::ranges::none_of(segment.reads, isScores) && std::ranges::none_of(segment.writes, isScores))
                continue;
            Part part{&leaf, number, timeOfSegment(fusion, number).value_or(TimeFigure()).us * callUs / fusionUs};
            if (computesProduct(segment) && !segment.reads.empty())
                part.fusedUs = fusedUs(call, segment.cost.flops.value_or(0), fusion.ops[segment.reads[0]].dtype);
            parts.push_back(part);
        }
    }

    std::vector<Part> partsOf(std::vector<OverviewBranch>& leaves) const {
        std::vector<Part> parts;
        for (OverviewBranch& leaf : leaves) {
            for (const int call : leaf.stepCalls) {
                if (m_scores[call] == nullptr || !leaf.row.timeUs)
                    continue;
                const double callUs = *leaf.row.timeUs / static_cast<double>(leaf.stepCalls.size());
                if (const PyTorchWork* const product = productOf(call))
                    parts.push_back({&leaf, -1, callUs,
                                     fusedUs(call, product->flops.value_or(0), product->dtype.value_or(DType::Float))});
                else
                    addSegments(leaf, call, callUs, parts);
            }
        }
        return parts;
    }

    Finding findingOn(int call, double us, double gainUs) const {
        const FusionReport& fusion = m_report.fusions[*m_calls[call].fusion];
        const int softmax = m_softmaxes.at(call);
        bool hasBackward = false;
        for (size_t each = 0; each < m_calls.size(); ++each)
            hasBackward = hasBackward || (m_scores[each] != nullptr && m_calls[each].pass == "backward");
        return {.kind = "stored_scores",
                .text = "Attention stores its scores, and then their softmax. A fused kernel keeps both on chip.",
                .evidence =
                    fmt::format("Here they are {}. Over the whole step, the kernels that load or store scores take "
                                "about {}, products {}included. Fused ones would take about {}.",
                                shapeText(fusion.ops[softmax].shape), formatTime(us),
                                hasBackward ? "and backward " : "", formatTime(us - gainUs)),
                .gainUs = gainUs,
                .line = fusion.ops[softmax].line,
                .actor = Finding::Actor::ModelAuthor,
                .compiler = ownCompiler,
                .segment = closestSegment(fusion, {softmax}),
                .ops = {softmax},
                .experiment = {Finding::Action::Advice, std::string(adviceOnWrittenAttention)}};
    }

    const Report& m_report;
    const ModelReport& m_model;
    const std::vector<StepCall>& m_calls;
    const PeakRates& m_peak;
    std::vector<std::vector<std::pair<int, int64_t>>> m_readers; ///< The later calls that read a call, with the bytes.
    std::vector<const OpReport*> m_scores; ///< For a call that loads or stores scores, an op of their shape.
    std::map<int, int> m_softmaxes;        ///< The op of `softmaxIn`, by call.
};

} // namespace

bool missesTensorCores(const ModelReport& model, const OverviewRow& row, const PeakRates& peak) {
    const PyTorchWork& work = model.leftToPytorch[row.left].variants[row.variant];
    if (!row.name.ends_with("mm") || work.dtype != DType::Float || !(row.flops > 0) || work.source.whatIf.allowsTf32)
        return false;
    // An older Report lacks the setting, but only TF32 can beat the FMA units' peak.
    return peak.tf32FlopsPerUs > peak.flopsPerUs &&
           (!row.timeUs || row.isEstimate || *row.flops <= peak.flopsPerUs * *row.timeUs);
}

void addStepFindings(const Report& report, const PeakRates& peak, std::vector<OverviewBranch>& leaves) {
    StoredScores(report, peak).addFinding(leaves);
    addFloatProductsFinding(report, peak, leaves);
}

} // namespace fuselens
