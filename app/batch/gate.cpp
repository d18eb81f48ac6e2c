#include "app/batch/gate.h"

#include "app/diff/changes.h"
#include "app/diff/significance.h"
#include "engine/report/statistics.h"
#include "engine/report/wording.h"

#include <fmt/core.h>

namespace fuselens {
namespace {

/// The chance that noise alone makes any case of a batch significant; Bonferroni's rule divides it among them.
constexpr double falseAlarmChance = 0.05;
/// Each further measurement costs a new runner process, and only a suspect pays it.
constexpr int remeasurements = 2;
/// A host phase must also grow by this much, which a scheduler's hiccup on a shared CI machine seldom does.
constexpr double hostMarginMs = 250;
/// Reading starts a process and an interpreter, so it feels a busy machine or a cold disk far more.
constexpr double readMarginMs = 2000;

enum class Confirmation { Held, Vanished, Unmeasurable };

/// `isSlow` answers nothing when a measurement lacks the figure.
Confirmation confirm(const Remeasure& remeasure, const std::function<std::optional<bool>(const Digest&)>& isSlow) {
    for (int round = 0; round < remeasurements; ++round) {
        const std::optional<Digest> again = remeasure(round);
        const std::optional<bool> slow = again ? isSlow(*again) : std::nullopt;
        if (slow != true)
            return slow ? Confirmation::Vanished : Confirmation::Unmeasurable;
    }
    return Confirmation::Held;
}

/// Records the suspicion as a finding or as a note. Returns true if it held.
bool settle(CaseRecord& record, Confirmation confirmation, const std::string& suspicion) {
    switch (confirmation) {
    case Confirmation::Held:
        record.findings.push_back(suspicion + ", and two further measurements confirm it");
        return true;
    case Confirmation::Vanished: record.notes.push_back(suspicion + ", but not when measured again"); return false;
    case Confirmation::Unmeasurable: break;
    }
    record.findings.push_back(suspicion + ", and it failed when measured again");
    record.status = CaseStatus::Failed;
    return false;
}

/// Returns an empty string if the time can be compared with the baseline's, which must have one.
std::string whyTimesDoNotCompare(const Digest& baseline, const Digest& now, double allowedChance) {
    if (now.samplesUs.empty())
        return "the baseline has a time, but there is no GPU to measure this run on. To make only the exact checks, "
               "pass --no-gpu";
    if (baseline.fact("device") != now.fact("device"))
        return fmt::format("they are from different devices ({}, was {}). Keep a baseline for each kind of GPU, or "
                           "pass --no-gpu",
                           now.fact("device"), baseline.fact("device"));
    if (minPValue(baseline.samplesUs.size(), now.samplesUs.size()) > allowedChance)
        return "there are too few samples for any change to be significant. Raise --samples";
    return "";
}

void gateTime(CaseRecord& record, const Digest& baseline, const Digest& now, const GateRules& rules,
              const Remeasure& remeasure) {
    const std::string lead = "times were not compared: ";
    if (baseline.samplesUs.empty() && !now.samplesUs.empty())
        record.notes.push_back(lead + "the baseline has none");
    if (baseline.samplesUs.empty() || now.launches == 0)
        return;
    if (!rules.expectsTimes) {
        record.notes.push_back(lead + "this run has none");
        return;
    }
    const double allowedChance = falseAlarmChance / static_cast<double>(rules.comparisons);
    if (const std::string obstacle = whyTimesDoNotCompare(baseline, now, allowedChance); !obstacle.empty()) {
        record.findings.push_back(lead + obstacle);
        // A case that has regressed keeps that status, which says more.
        record.status = record.findings.size() == 1 ? CaseStatus::Failed : CaseStatus::Regressed;
        return;
    }
    const double baselineUs = median(baseline.samplesUs);
    record.baselineUs = baselineUs;
    const auto isSlow = [&](const Digest& measured) -> std::optional<bool> {
        if (measured.samplesUs.empty())
            return std::nullopt;
        return median(measured.samplesUs) > baselineUs * (1 + rules.timeThreshold) &&
               mannWhitneyPValue(baseline.samplesUs, measured.samplesUs) <= allowedChance;
    };
    if (!*isSlow(now) || !settle(record, confirm(remeasure, isSlow), timeChange(baselineUs, median(now.samplesUs))))
        return;
    std::vector<std::string> causes = otherChanges(baseline, now);
    if (baseline.copyUs && now.copyUs && baseline.compulsoryBytes == now.compulsoryBytes &&
        *now.copyUs > *baseline.copyUs * (1 + rules.timeThreshold))
        causes.push_back(fmt::format("the copy is slower too, at {}, so suspect the GPU's clocks or its other users",
                                     timeChange(*baseline.copyUs, *now.copyUs)));
    record.findings.back() += ": " + joined(causes, "; ");
}

void gateHostPhases(CaseRecord& record, const Digest& baseline, const Digest& now, const GateRules& rules,
                    const Remeasure& remeasure) {
    if (baseline.fact("cpu") != now.fact("cpu")) {
        record.notes.emplace_back("host times were not compared: they are from different processors");
        return;
    }
    for (const auto& entry : baseline.hostMs) {
        const std::string& phase = entry.first;
        const double marginMs = phase == "read" ? readMarginMs : hostMarginMs;
        const double limitMs = std::max(entry.second * (1 + rules.hostThreshold), entry.second + marginMs);
        const auto isSlow = [&](const Digest& measured) -> std::optional<bool> {
            // Compiling is comparable only where the caches left as much to do.
            return measured.hostMs.contains(phase) && measured.hostMs.at(phase) > limitMs &&
                   (phase != "compile" || measured.compiles == baseline.compiles);
        };
        if (!*isSlow(now))
            continue;
        const std::string suspicion = fmt::format("the host's {} phase takes {}", phase,
                                                  timeChange(entry.second * 1000, now.hostMs.at(phase) * 1000));
        if (settle(record, confirm(remeasure, isSlow), suspicion))
            record.findings.back() += ": " + joined(otherChanges(baseline, now), "; ");
    }
}

void addExactChanges(CaseRecord& record, const ExactChanges& exact, const Digest& baseline, const Digest& now) {
    record.findings.insert(record.findings.end(), exact.worse.begin(), exact.worse.end());
    if (const auto environment = environmentChanges(baseline, now); !exact.worse.empty() && !environment.empty())
        record.findings.push_back("the environment differs: " + joined(environment, "; "));
    for (const std::string& improvement : exact.better)
        record.notes.push_back("better: " + improvement);
}

/// nvFuser is held to the same rules as Fuselens, against its own part of the baseline.
void gateNvfuser(CaseRecord& record, const Digest& baseline, const Digest& now, const GateRules& rules,
                 const Remeasure& remeasure) {
    const std::string compiler = "nvfuser";
    const Digest* const before = baseline.other(compiler);
    const Digest* const after = now.other(compiler);
    if ((before == nullptr) != (after == nullptr))
        record.notes.emplace_back(before == nullptr
                                      ? "nvFuser was not compared: the baseline lacks it"
                                      : "nvFuser was not compared: that needs a GPU and --against nvfuser");
    if (before == nullptr || after == nullptr)
        return;
    CaseRecord own;
    addExactChanges(own, otherCompilersChanges(*before, *after), *before, *after);
    const Remeasure remeasureNvfuser = [&](int round) {
        const std::optional<Digest> again = remeasure(round);
        return again && again->other(compiler) != nullptr ? std::optional(*again->other(compiler)) : std::nullopt;
    };
    if (before->failure.empty() && after->failure.empty()) {
        gateTime(own, *before, *after, rules, remeasureNvfuser);
        gateHostPhases(own, *before, *after, rules, remeasureNvfuser);
    }
    for (const std::string& finding : own.findings)
        record.findings.push_back("nvFuser: " + finding);
    for (const std::string& note : own.notes)
        record.notes.push_back("nvFuser: " + note);
    if (own.status == CaseStatus::Failed)
        record.status = CaseStatus::Failed;
}

} // namespace

void applyGate(CaseRecord& record, const Digest& baseline, const Digest& now, const GateRules& rules,
               const Remeasure& remeasure) {
    addExactChanges(record, exactChanges(baseline, now), baseline, now);
    if (baseline.spillBytes.has_value() != now.spillBytes.has_value() && baseline.distinctKernels > 0 &&
        now.distinctKernels > 0)
        record.notes.push_back(
            fmt::format("spills were not compared: {} was not compiled", now.spillBytes ? "the baseline" : "this run"));
    gateTime(record, baseline, now, rules, remeasure);
    gateHostPhases(record, baseline, now, rules, remeasure);
    gateNvfuser(record, baseline, now, rules, remeasure);
    if (!record.findings.empty() && record.status != CaseStatus::Failed)
        record.status = CaseStatus::Regressed;
}

} // namespace fuselens
