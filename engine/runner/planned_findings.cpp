#include "engine/runner/planned_findings.h"

#include "engine/report/experiment_text.h"
#include "engine/report/finding_rules.h"
#include "engine/report/statistics.h"
#include "engine/report/stored_twice.h"
#include "engine/report/wording.h"
#include "engine/runner/tuned_plan.h"
#include "engine/schedulers/vectorise.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

namespace fuselens {
namespace {

/// A fusion is planned again at most this often, and less where all the plans together would pass this many nodes.
constexpr int maxReplans = 8;
constexpr int maxReplannedNodes = 2048;
/// A warp that uses no more than this share of each sector makes an uncoalesced access.
constexpr double poorSectorUse = 0.5;
/// A tensor is large if it has at least this share of the bytes that its segment moves.
constexpr double largeShare = 0.1;
/// Where a compiler can have this share of what another layout gains, the model need not change.
constexpr double enoughOfLayoutGain = 0.67;

/// The axes of a tensor in memory, outermost first.
Axes orderOf(const OpReport& op) {
    Axes order = identityAxes(op.strides.size());
    // An axis of size 1 has no place of its own, so it goes outermost.
    std::ranges::stable_sort(order, std::greater<>(),
                             [&](int axis) { return std::pair(op.shape[axis] == 1, op.strides[axis]); });
    return order;
}

/// Returns the tensor's order with the axis of that stride moved innermost. It is empty if no axis has the stride.
Axes withStrideInnermost(const OpReport& op, int64_t stride) {
    Axes order = orderOf(op);
    const auto found =
        std::ranges::find_if(order, [&](int axis) { return op.shape[axis] > 1 && op.strides[axis] == stride; });
    if (found == order.end() || stride <= 1)
        return {};
    std::rotate(found, found + 1, order.end());
    return order;
}

/// Returns the layout that a model's author would know by name and that has the same innermost axis, if there is one.
Axes asFamiliarLayout(const Axes& order) {
    for (const auto& [name, axes] : namedLayouts(order.size()))
        if (!order.empty() && axes.back() == order.back() && name != "transposed")
            return axes;
    return order;
}

/// Beside channels-last, a row-major image is known as channels-first. Options and tables have only the one name.
std::string inImageTerms(const std::string& layout, size_t rank) {
    return layout == "row-major" && rank > 3 ? "row-major (channels-first)" : layout;
}

/// Moves the innermost axis to just behind the batch, which turns channels-last into channels-first.
Axes withInnermostMovedOut(const OpReport& op) {
    Axes order = orderOf(op);
    if (order.size() < 2)
        return {};
    std::rotate(order.begin() + (order.size() > 2 ? 1 : 0), order.end() - 1, order.end());
    return order;
}

class FindingPlanner {
public:
    FindingPlanner(const FusionToPlan& source, const FusionReport& fusion, const Plan& plan)
        : m_source(source), m_fusion(fusion), m_plan(plan), m_choices(choicesInForce(fusion)),
          m_storedTwice(findStoredTwice(fusion)), m_us(fusion.cost.estimatedUs.value_or(0)),
          m_leastUs(leastGainShare * m_us),
          m_replansLeft(std::min(maxReplans, maxReplannedNodes / std::max(plan.graph.size(), 1))) {}

    std::vector<Finding> run(std::span<const CompiledSegment> segments) {
        // An edited kernel is not the one that the cost model knows.
        if (!m_choices.edits.empty() || m_us - m_fusion.cost.floorUs.value_or(0) < m_leastUs)
            return {};
        std::vector<int> numbers = identityAxes(segments.size());
        std::ranges::stable_sort(numbers, std::greater<>(), [&](int number) { return lostUsOf(number); });
        for (const int number : numbers)
            if (lostUsOf(number) > m_leastUs && !segments[number].demands.empty())
                examineAccesses(number, segments[number].demands[0].accesses);
        examineCuts();
        for (Finding& finding : m_findings)
            finding.compiler = ownCompiler;
        return std::move(m_findings);
    }

private:
    struct Remedy {
        Finding::Experiment experiment;
        double gainUs = 0;
    };

    double lostUsOf(int segment) const {
        const Cost& cost = m_fusion.segments[segment].cost;
        return cost.estimatedUs.value_or(0) - cost.floorUs.value_or(0);
    }

    /// Returns nothing if the choices are refused or miss their aim, or if there is no time left to plan them.
    std::optional<double> gainOf(const WhatIf& choices, bool mustSaveSegment = false) {
        if (m_replansLeft-- <= 0)
            return std::nullopt;
        std::optional<PlannedFusion> planned = planCandidate(m_source, choices);
        if (!planned || (mustSaveSegment && planned->segments.size() >= m_fusion.segments.size()))
            return std::nullopt;
        return m_us - link(planned->segmented, std::move(planned->segments)).cost.estimatedUs.value_or(0);
    }

    /// Plans the experiments in turn, until one gains `enoughUs`, and returns the best.
    Remedy bestOf(std::vector<Finding::Experiment> experiments, double enoughUs) {
        Remedy best;
        for (Finding::Experiment& experiment : experiments)
            if (best.gainUs < enoughUs)
                if (const double gainUs = gainOf(experiment.whatIf).value_or(0); gainUs > best.gainUs)
                    best = {std::move(experiment), gainUs};
        return best;
    }

    Finding::Experiment experimentWith(const WhatIf& more) const {
        return {Finding::Action::WhatIf, "Try " + describeChanges(m_source.definition, more),
                combined(m_choices, more)};
    }

    bool isInput(int op) const { return m_plan.graph[op].kind == Kind::Input; }

    void examineAccesses(int segment, const std::vector<AccessDemand>& accesses) {
        // Where an output is stored twice, that is what makes the layouts differ.
        for (const StoredTwice& stored : m_storedTwice)
            if (std::ranges::binary_search(m_fusion.segments[segment].writes, m_fusion.outputs[stored.output].op))
                return;
        // Another layout of an input gains in every segment that reads it.
        for (const Finding& earlier : m_findings)
            if (earlier.kind == "mixed_layouts" &&
                std::ranges::binary_search(m_fusion.segments[segment].reads, earlier.ops[0]))
                return;
        std::optional<Finding> uncoalesced = findUncoalesced(segment, accesses);
        std::optional<Finding> mixed = findMixedLayouts(segment, accesses);
        const bool hasRemedy = uncoalesced && uncoalesced->experiment.action != Finding::Action::Advice;
        if (mixed && !(hasRemedy && uncoalesced->gainUs >= enoughOfLayoutGain * mixed->gainUs))
            m_findings.push_back(std::move(*mixed));
        else if (uncoalesced)
            m_findings.push_back(std::move(*uncoalesced));
    }

    std::optional<Finding> findUncoalesced(int segment, const std::vector<AccessDemand>& demands) {
        const AccessReport* worst = nullptr;
        double wastedUs = 0;
        for (const KernelReport& kernel : m_fusion.segments[segment].kernels) {
            for (const AccessReport& access : kernel.accesses) {
                wastedUs += access.wastedUs.value_or(0);
                if (access.sectorUse.value_or(1) <= poorSectorUse &&
                    (worst == nullptr || access.wastedUs > worst->wastedUs))
                    worst = &access;
            }
        }
        if (worst == nullptr || wastedUs < m_leastUs || worst->wastedUs.value_or(0) < largeShare * wastedUs)
            return std::nullopt;
        const OpReport& op = m_fusion.ops[worst->op];
        const std::string name = nameOfOp(m_fusion, worst->op);
        const AccessDemand& demand = *std::ranges::find_if(demands, [&](const AccessDemand& access) {
            return access.node == worst->op && access.isStore == worst->isStore && access.sectorUse == worst->sectorUse;
        });
        Finding finding{
            .kind = "uncoalesced", .gainUs = wastedUs, .line = op.line, .segment = segment, .ops = {worst->op}};
        const std::string use =
            fmt::format("{:.0f} of every {}", std::max(*worst->sectorUse * sectorBytes, 1.0), sectorBytes);
        const char* const verb = worst->isStore ? "write" : "read";
        finding.text =
            demand.isGathered
                ? fmt::format("Threads gather {} from places of their own, using {} bytes.", name, use)
                : fmt::format("Threads {} {} {} bytes apart, using {}.", verb, name, demand.threadStrideBytes, use);
        finding.evidence = fmt::format(
            "In segment {}, a warp uses {:.0f}% of each sector of {}, which is {} and {}. The access is {}.", segment,
            100 * *worst->sectorUse, name, typeOfOp(m_fusion, worst->op), worst->layout, formatVector(*worst));

        const Axes order = op.value && !demand.isGathered ? withStrideInnermost(op, demand.vectorStride) : Axes();
        if (!worst->isStore && !isInput(worst->op) && !order.empty()) {
            Remedy remedy = bestOf(
                {{Finding::Action::WhatIf, "Store it as it is read", combined(m_choices, temporariesAsRead(demands))}},
                wastedUs);
            if (remedy.gainUs > m_leastUs) {
                finding.kind = "transposed_temporary";
                finding.text = fmt::format("{} is written {} and read {}, so threads read it {} bytes apart.", name,
                                           worst->layout, nameOfLayout(order), demand.threadStrideBytes);
                finding.gainUs = remedy.gainUs;
                finding.experiment = std::move(remedy.experiment);
                return finding;
            }
        }
        Remedy remedy = bestOf(remediesFor(segment, *worst, order), enoughOfLayoutGain * wastedUs);
        finding.experiment = {
            Finding::Action::Advice,
            "Change the tensor's layout or shape, since no schedule or copy that was planned is faster"};
        finding.actor = Finding::Actor::ModelAuthor;
        if (remedy.gainUs > m_leastUs) {
            finding.gainUs = remedy.gainUs;
            finding.experiment = std::move(remedy.experiment);
            finding.actor = Finding::Actor::Compiler;
        }
        return finding;
    }

    /// Temporaries often come in pairs, such as a table of cosines and one of sines, so all change together.
    WhatIf temporariesAsRead(const std::vector<AccessDemand>& accesses) const {
        WhatIf changes;
        for (const AccessDemand& access : accesses) {
            const OpReport& op = m_fusion.ops[access.node];
            if (access.isStore || access.isGathered || access.sectorUse > poorSectorUse || isInput(access.node) ||
                !op.value)
                continue;
            if (Axes order = withStrideInnermost(op, access.vectorStride); !order.empty())
                changes = combined(std::move(changes), {.layouts = {{*op.value, std::move(order)}}});
        }
        return changes;
    }

    std::vector<Finding::Experiment> remediesFor(int segment, const AccessReport& access, const Axes& order) const {
        std::vector<Finding::Experiment> experiments;
        if (std::optional<Finding::Experiment> undo = undoSchedule(m_fusion, segment))
            experiments.push_back(std::move(*undo));
        else if (const WhatIf& own = m_fusion.source.whatIf; !own.empty())
            experiments.push_back({Finding::Action::WhatIf,
                                   fmt::format("Undo the what-if ({})", describeChanges(m_source.definition, own))});
        const OpReport& op = m_fusion.ops[access.op];
        if (!access.isStore && !order.empty())
            experiments.push_back({Finding::Action::WhatIf,
                                   fmt::format("Transpose {} first", nameOfOp(m_fusion, access.op)),
                                   combined(m_choices, {.layouts = {{*op.value, order, true}}})});
        for (const std::string& scheduler : m_fusion.segments[segment].otherSchedulers)
            experiments.push_back(experimentWith({.schedulers = {{segment, scheduler}}}));
        return experiments;
    }

    /// Either side of a segment's large tensors can take the other's layout, as far as it consists of inputs.
    std::optional<Finding> findMixedLayouts(int segment, const std::vector<AccessDemand>& accesses) {
        const SegmentReport& report = m_fusion.segments[segment];
        std::array<std::vector<int>, 2> sides; // The first holds the tensors that are contiguous along the vectors.
        std::array<WhatIf, 2> changes;
        for (const AccessDemand& access : accesses) {
            const OpReport& op = m_fusion.ops[access.node];
            const bool isCrosswise = access.vectorStride > 1;
            if (access.isGathered || access.vectorStride == 0 || op.shape.size() < 2 ||
                op.strides.size() != op.shape.size() ||
                static_cast<double>(storageSpan(op.shape, op.strides) * bytesOf(op.dtype)) <
                    largeShare * static_cast<double>(report.bytes) ||
                std::ranges::count(sides[0], access.node) + std::ranges::count(sides[1], access.node) > 0)
                continue;
            sides[isCrosswise].push_back(access.node);
            const Axes order = isCrosswise ? withStrideInnermost(op, access.vectorStride) : withInnermostMovedOut(op);
            if (isInput(access.node) && op.value && !order.empty())
                changes[isCrosswise].layouts.push_back({*op.value, asFamiliarLayout(order)});
        }
        if (sides[0].empty() || sides[1].empty())
            return std::nullopt;
        // The side with fewer tensors is tried first. A segment's other choices may not suit the new layouts.
        const WhatIf base = undoSchedule(m_fusion, segment).value_or(Finding::Experiment{.whatIf = m_choices}).whatIf;
        std::optional<Finding> best;
        const bool first = sides[1].size() <= sides[0].size();
        for (const bool side : {first, !first}) {
            if (changes[side].empty() || (best && best->gainUs > enoughOfLayoutGain * lostUsOf(segment)))
                continue;
            const WhatIf choices = combined(base, changes[side]);
            if (const double gainUs = gainOf(choices).value_or(0); gainUs > (best ? best->gainUs : m_leastUs)) {
                best = describeMixedLayouts(segment, sides[side], sides[!side], changes[side]);
                best->gainUs = gainUs;
                if (m_us - gainUs < m_fusion.cost.floorUs.value_or(0) - m_leastUs)
                    best->evidence +=
                        fmt::format(" The other layout also lowers the floor, and is estimated at {} in all.",
                                    formatTime(m_us - gainUs));
                best->experiment.whatIf = choices;
            }
        }
        return best;
    }

    /// Says who can choose the layouts of the fusion's inputs. No line of a model reaches those of its backward pass.
    Finding::Actor actorOfInputs() const {
        return m_fusion.source.role.pass == "backward" ? Finding::Actor::Compiler : Finding::Actor::ModelAuthor;
    }

    Finding describeMixedLayouts(int segment, std::vector<int> odd, std::vector<int> others,
                                 const WhatIf& change) const {
        const auto isComputed = [&](int op) { return !isInput(op); };
        std::erase_if(odd, [&](int op) {
            return !isInput(op) ||
                   std::ranges::count(change.layouts, m_fusion.ops[op].value, &LayoutChoice::value) == 0;
        });
        if (!std::ranges::all_of(others, isComputed))
            std::erase_if(others, isComputed);
        const SegmentReport& report = m_fusion.segments[segment];
        const auto describe = [&](int op) {
            const OpReport& tensor = m_fusion.ops[op];
            return fmt::format("{} is {} with strides [{}]", nameOfOp(m_fusion, op), typeOfOp(m_fusion, op),
                               fmt::join(tensor.strides, ", "));
        };
        const auto layoutOf = [&](int op) {
            const OpReport& tensor = m_fusion.ops[op];
            return inImageTerms(nameOfLayout(tensor.shape, tensor.strides), tensor.shape.size());
        };
        const auto subject = [&](const std::vector<int>& ops) {
            return listOps(m_fusion, ops) + (ops.size() > 1 ? " are" : " is");
        };
        const Axes& order = change.layouts[0].order;
        const std::string wanted = inImageTerms(nameOfLayout(order), order.size());
        const bool isOneChange = std::ranges::count(change.layouts, order, &LayoutChoice::order) == std::ssize(odd);
        // Tensors of different shapes may be row-major both, and still run along different axes of the kernel.
        const std::string contrast =
            m_fusion.ops[odd[0]].shape.size() == m_fusion.ops[others[0]].shape.size() &&
                    layoutOf(odd[0]) != layoutOf(others[0])
                ? fmt::format("{} {}, but {} {}.", subject(odd), layoutOf(odd[0]), subject(others), layoutOf(others[0]))
                : fmt::format("{} {}, but would have to be {} to match {}.", subject(odd), layoutOf(odd[0]), wanted,
                              listOps(m_fusion, others));
        const bool hasTile = report.scheduler == "transpose" || report.schedule.contains("staged");
        return {.kind = "mixed_layouts",
                .text = contrast + (hasTile ? " One layout must pass through a tile in shared memory."
                                            : " Some accesses are therefore uncoalesced."),
                .evidence = fmt::format("In segment {}, {}, and {}.", segment, describe(odd[0]), describe(others[0])),
                .line = m_fusion.ops[odd[0]].line,
                .actor = actorOfInputs(),
                .segment = segment,
                .ops = odd,
                .experiment = {Finding::Action::WhatIf,
                               "Pass " + (isOneChange ? listOps(m_fusion, odd) + " as " + wanted
                                                      : describeChanges(m_source.definition, change))}};
    }

    /// The bytes that both sides of a cut read from memory.
    double sharedBytesOf(const CutReport& cut) const {
        const std::vector<int>& earlier = m_fusion.segments[cut.from].reads;
        double bytes = 0;
        for (const KernelReport& kernel : m_fusion.segments[cut.to].kernels)
            for (const AccessReport& access : kernel.accesses)
                if (!access.isStore && std::ranges::binary_search(earlier, access.op))
                    bytes += static_cast<double>(access.bytes.value_or(0));
        return bytes;
    }

    /// Lists the large inputs that a segment reads, each with its innermost axis moved out.
    WhatIf inputsTurnedFor(int segment) const {
        WhatIf turned;
        const SegmentReport& report = m_fusion.segments[segment];
        for (const int id : report.reads) {
            const OpReport& op = m_fusion.ops[id];
            const bool isLarge =
                static_cast<double>(bytesOfOps(m_fusion, {id})) >= largeShare * static_cast<double>(report.bytes);
            if (isInput(id) && isLarge && op.value && op.shape.size() > 2 && op.strides.size() == op.shape.size())
                turned.layouts.push_back({*op.value, asFamiliarLayout(withInnermostMovedOut(op))});
        }
        return turned;
    }

    /// Finds an experiment for a cut that no merge removes. A reduction down the rows may fit one kernel once its terms
    /// lie side by side in memory. Failing that, only the kernels on either side can change.
    void workAroundCut(Finding& finding) {
        const WhatIf turned = inputsTurnedFor(*finding.segment);
        const WhatIf choices = combined(m_choices, turned);
        if (const double gainUs = turned.empty() ? 0 : gainOf(choices, true).value_or(0); gainUs > m_leastUs) {
            finding.gainUs = gainUs;
            finding.actor = actorOfInputs();
            finding.evidence += " With another layout, no cut is needed.";
            finding.experiment = {Finding::Action::WhatIf, "Try " + describeChanges(m_source.definition, turned),
                                  choices};
            return;
        }
        finding.evidence += " None of Fuselens's schedulers can write one kernel for both sides, and tuning may win "
                            "back little of the cut's cost.";
        finding.experiment = {Finding::Action::Tune, "Tune the kernels on either side"};
    }

    void examineCuts() {
        std::vector<const CutReport*> cuts;
        cuts.reserve(m_fusion.cuts.size());
        for (const CutReport& cut : m_fusion.cuts)
            cuts.push_back(&cut);
        std::vector<std::pair<Finding, bool>> findings; // The flag says that the cuts border a product.
        for (const auto& group : groupCuts(m_fusion, cuts, m_fusion)) {
            Finding finding = findingOfCuts(m_fusion, ownCompiler, group);
            double sharedBytes = 0;
            double readersUs = 0;
            std::set<int> readers;
            for (const CutReport* cut : group) {
                sharedBytes += sharedBytesOf(*cut);
                if (readers.insert(cut->to).second)
                    readersUs += m_fusion.segments[cut->to].cost.estimatedUs.value_or(0);
            }
            if (const double sharedUs = sharedBytes / m_plan.peak.bytesPerUs; sharedUs > m_leastUs) {
                // The floor already holds a second pass that the mathematics needs.
                finding.gainUs += sharedUs - m_plan.floor.secondPassUs;
                finding.evidence +=
                    fmt::format(" Both sides read the same {}.", formatBytes(static_cast<int64_t>(sharedBytes)));
            }
            // At best the readers' kernels vanish, and so do the stores that only they needed.
            double storesUs = 0;
            for (const int op : finding.ops)
                if (std::ranges::count(m_fusion.outputs, op, &OutputReport::op) == 0)
                    storesUs += static_cast<double>(bytesOfOps(m_fusion, {op})) / m_plan.peak.bytesPerUs;
            finding.gainUs = std::min(finding.gainUs, readersUs + storesUs);
            if (finding.gainUs > m_leastUs)
                findings.emplace_back(std::move(finding), bordersProduct(m_fusion, *group[0]));
        }
        std::ranges::stable_sort(findings, std::greater<>(), [](const auto& each) { return each.first.gainUs; });
        for (auto& [finding, isAtProduct] : findings) {
            finding.experiment = removeCuts(m_fusion, finding.ops);
            const bool isTried = m_replansLeft > 0;
            const std::optional<double> gainUs = gainOf(finding.experiment.whatIf);
            finding.gainUs = gainUs.value_or(isAtProduct ? 0 : finding.gainUs);
            if (isTried && !gainUs && !isAtProduct)
                workAroundCut(finding);
            if (finding.gainUs > m_leastUs)
                m_findings.push_back(std::move(finding));
        }
    }

    const FusionToPlan& m_source;
    const FusionReport& m_fusion;
    const Plan& m_plan;
    WhatIf m_choices;
    std::vector<StoredTwice> m_storedTwice;
    double m_us;
    double m_leastUs; ///< A smaller gain makes no finding.
    int m_replansLeft;
    std::vector<Finding> m_findings;
};

} // namespace

std::vector<Finding> planFindings(const FusionToPlan& source, const FusionReport& fusion, const Plan& plan,
                                  std::span<const CompiledSegment> segments) {
    return FindingPlanner(source, fusion, plan).run(segments);
}

} // namespace fuselens
