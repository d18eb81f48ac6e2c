#include "app/diff/report_diff.h"

#include "app/diff/changes.h"
#include "app/diff/matching.h"
#include "app/diff/significance.h"
#include "app/diff/step_diff.h"
#include "engine/report/comparison.h"
#include "engine/report/experiment_text.h"
#include "engine/report/statistics.h"
#include "engine/report/wording.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

namespace fuselens {
namespace {

using Lines = std::vector<std::string>;
/// Labels and values, in the order to show them.
using Figures = std::vector<std::pair<std::string, std::string>>;

std::vector<FigureDiff> diffFigures(const Figures& before, const Figures& after) {
    std::vector<FigureDiff> figures;
    std::map<std::string, size_t> positions;
    for (const auto& [side, text] : {std::pair{&before, &FigureDiff::before}, std::pair{&after, &FigureDiff::after}}) {
        for (const auto& [label, value] : *side) {
            const auto [position, isNew] = positions.try_emplace(label, figures.size());
            (isNew ? figures.emplace_back(FigureDiff{label}) : figures[position->second]).*text = value;
        }
    }
    return figures;
}

std::vector<LineDiff> rowsOf(const std::vector<Match>& matches, const Lines& before, const Lines& after) {
    std::vector<LineDiff> rows;
    rows.reserve(matches.size());
    for (const Match& match : matches)
        rows.push_back({match, match.before ? before[*match.before] : "", match.after ? after[*match.after] : ""});
    return rows;
}

bool allSame(const auto& rows) {
    return std::ranges::all_of(rows, [](const auto& row) { return row.match.change == Change::Same; });
}

/// Returns each op's line of IR without the names of its values, which an edit may change or renumber.
Lines opKeys(const FusionReport& fusion) {
    Lines keys;
    for (int id = 0; id < std::ssize(fusion.ops); ++id) {
        const OpReport& op = fusion.ops[id];
        std::set<std::string, std::less<>> names = {nameOfOp(fusion, id), fmt::format("t{}", id)};
        for (const int operand : op.operands)
            names.insert({nameOfOp(fusion, operand), fmt::format("t{}", operand)});
        std::string& key = keys.emplace_back(op.name);
        for (std::string_view rest = op.text; !rest.empty();) {
            const std::string_view word = rest.substr(0, std::max<size_t>(rest.find_first_of(" ,:()"), 1));
            key += names.contains(word) ? "" : word;
            rest.remove_prefix(word.size());
        }
    }
    return keys;
}

std::vector<LineDiff> diffOps(const FusionReport& before, const FusionReport& after) {
    const auto lines = [](const FusionReport& fusion) {
        Lines result(fusion.ops.size());
        std::ranges::transform(fusion.ops, result.begin(), &OpReport::text);
        return result;
    };
    std::vector<Match> matches = align(opKeys(before), opKeys(after));
    // An op that reads alike but now takes other operands has changed too.
    std::vector<int> renumbered(before.ops.size(), -1);
    for (Match& match : matches) {
        if (!match.before || !match.after)
            continue;
        renumbered[*match.before] = *match.after;
        if (!std::ranges::equal(before.ops[*match.before].operands, after.ops[*match.after].operands, {},
                                [&](int operand) { return renumbered[operand]; }))
            match.change = Change::Changed;
    }
    return rowsOf(matches, lines(before), lines(after));
}

Lines codeOf(const SegmentReport& segment) {
    Lines lines = splitLines(segment.libraryCall);
    for (const KernelReport& kernel : segment.kernels)
        std::ranges::move(splitLines(bodyOf(kernel)), std::back_inserter(lines));
    return lines;
}

Figures figuresOf(const SegmentReport& segment) {
    Figures figures = {{"scheduler", labelOfScheduler(segment.scheduler)}};
    if (segment.bytes != notKnown)
        figures.emplace_back("bytes", formatBytes(segment.bytes));
    for (const auto& [field, value] : segment.schedule)
        figures.emplace_back("schedule: " + (field == "registers" ? "register cap" : field), value);
    for (size_t i = 0; i < segment.kernels.size(); ++i) {
        const KernelReport& kernel = segment.kernels[i];
        const std::string prefix = i == 0 ? "" : fmt::format("kernel {}: ", i);
        if (kernel.grid != notKnownDim3)
            figures.insert(figures.end(),
                           {{prefix + "grid", formatDim3(kernel.grid)}, {prefix + "block", formatDim3(kernel.block)}});
        if (kernel.cluster != notKnown)
            figures.emplace_back(prefix + "cluster", std::to_string(kernel.cluster));
        if (kernel.sharedBytes != notKnown)
            figures.emplace_back(prefix + "shared memory", formatBytes(kernel.sharedBytes));
        if (kernel.registers)
            figures.emplace_back(prefix + "registers", std::to_string(*kernel.registers));
        if (kernel.spillBytes)
            figures.emplace_back(prefix + "spills", formatBytes(*kernel.spillBytes));
    }
    return figures;
}

SegmentDiff diffSegment(const Match& match, const FusionReport& before, const FusionReport& after,
                        const std::string& compiler) {
    const std::vector<SegmentReport>& olds = compilationOf(before, compiler).segments;
    const std::vector<SegmentReport>& news = compilationOf(after, compiler).segments;
    const Lines oldCode = match.before ? codeOf(olds[*match.before]) : Lines();
    const Lines newCode = match.after ? codeOf(news[*match.after]) : Lines();
    // Kernels that differ only in the script's names are the same.
    const auto digestOfKernel = [](const KernelReport& kernel) { return digestOfCode(kernel); };
    const bool isSameCode =
        match.before && match.after && oldCode.size() == newCode.size() &&
        olds[*match.before].libraryCall == news[*match.after].libraryCall &&
        std::ranges::equal(olds[*match.before].kernels, news[*match.after].kernels, {}, digestOfKernel, digestOfKernel);
    SegmentDiff diff{match,
                     diffFigures(match.before ? figuresOf(olds[*match.before]) : Figures(),
                                 match.after ? figuresOf(news[*match.after]) : Figures()),
                     rowsOf(align(oldCode, isSameCode ? oldCode : newCode), oldCode, newCode), compiler};
    if (match.before && match.after) {
        const bool same = isSameCode && std::ranges::none_of(diff.figures, &FigureDiff::differs);
        diff.match.change = same ? Change::Same : Change::Changed;
    }
    const auto timeOf = [&](const FusionReport& fusion, std::optional<int> segment) {
        const std::optional<double> time = segment ? segmentUs(fusion, *segment, compiler) : std::nullopt;
        return time ? formatTime(*time) : "";
    };
    if (FigureDiff time{"time", timeOf(before, match.before), timeOf(after, match.after)};
        !time.before.empty() || !time.after.empty())
        diff.figures.push_back(std::move(time));
    return diff;
}

Lines segmentKeys(const FusionReport& fusion, const std::string& compiler) {
    Lines keys;
    for (const SegmentReport& segment : compilationOf(fusion, compiler).segments) {
        keys.push_back(segment.scheduler);
        for (const int op : segment.ops)
            keys.back() += ' ' + fusion.ops[op].name;
    }
    return keys;
}

/// `own` starts the labels of the figures that are Fuselens's.
Figures figuresOf(const FusionReport& fusion, const Digest& digest, const std::string& own) {
    Figures figures;
    size_t ops = 0; // This is the sum of the counts that the segments show.
    for (const SegmentReport& segment : fusion.segments)
        ops += std::ranges::count_if(segment.ops, [&](int op) { return !isLeaf(fusion.ops[op]); });
    if (isPlanned(fusion))
        figures = {{own + "ops", std::to_string(ops)},
                   {own + "segments", std::to_string(fusion.segments.size())},
                   {own + "launches", std::to_string(fusion.launches)},
                   {own + "distinct kernels", std::to_string(fusion.distinctKernels)},
                   {"inputs and outputs", formatBytes(fusion.compulsoryBytes)},
                   {own + "across cuts", formatBytes(bytesAcrossCuts(fusion))}};
    if (fusion.check)
        figures.emplace_back(own + "verdict", nameOf(fusion.check->verdict));
    for (const auto& [compiler, other] : fusion.others) {
        const std::string name = nameOfCompiler(compiler);
        if (!other.version.empty())
            figures.emplace_back(name + ": version", other.version);
        figures.emplace_back(name + ": segments", std::to_string(other.segments.size()));
        if (other.launches != notKnown)
            figures.emplace_back(name + ": launches", std::to_string(other.launches));
        // A trace gives segments but not the cuts between them.
        const bool knowsCuts = other.failure.empty() && (other.segments.size() == 1 || !other.cuts.empty() ||
                                                         other.origin != OtherCompilation::Origin::Imported);
        if (const int64_t bytes = digest.other(compiler)->cutBytes; knowsCuts && bytes != notKnown)
            figures.emplace_back(name + ": across cuts", formatBytes(bytes));
        if (other.check)
            figures.emplace_back(name + ": verdict", nameOf(other.check->verdict));
    }
    for (const std::string& contender : timingKeysOf(fusion))
        figures.emplace_back(nameOfCompiler(contender), formatTime(*medianUs(fusion, contender)));
    if (fusion.cost.estimatedUs && !medianUs(fusion) && fusion.source.whatIf.edits.empty())
        figures.emplace_back(own + "estimated time", "~" + formatTime(*fusion.cost.estimatedUs));
    return figures;
}

Figures layoutsOf(const FusionReport& fusion) {
    Figures figures;
    for (int id = 0; id < std::ssize(fusion.ops); ++id)
        if (const OpReport& op = fusion.ops[id]; !op.strides.empty() && !op.variable.empty())
            figures.emplace_back("layout of " + nameOfOp(fusion, id), nameOfLayout(op.shape, op.strides));
    return figures;
}

Figures hostPhasesOf(const FusionReport& fusion) {
    Figures figures;
    for (const auto& [phase, milliseconds] : phasesInOrder(fusion.hostMs))
        figures.emplace_back(phase, formatTime(milliseconds * 1000));
    return figures;
}

void remarkOnTimes(const FusionReport& before, const FusionReport& after, bool sameDevice, FusionDiff& diff) {
    for (const std::string& contender : timingKeysOf(after)) {
        if (medianUs(before, contender).value_or(0) <= 0)
            continue;
        const std::vector<double>& old = before.timings.at(contender).samplesUs;
        const std::vector<double>& now = after.timings.at(contender).samplesUs;
        FigureDiff& time = *std::ranges::find(diff.figures, nameOfCompiler(contender), &FigureDiff::label);
        time.isNoise = sameDevice && isWithinNoise(old, now);
        time.remark = sameDevice ? fmt::format("{:+.1f}%{}", (median(now) / median(old) - 1) * 100,
                                               time.isNoise ? ", within noise" : "")
                                 : "different devices: not compared";
    }
}

ScriptDigests digestsByKey(const Report& report, const Lines& keys) {
    ScriptDigests digests;
    for (size_t i = 0; i < keys.size(); ++i)
        digests[keys[i]] = digestOf(report.fusions[i], report.environment);
    return digests;
}

void compareOtherCompiler(const Digest& old, const Digest& now, FusionDiff& diff) {
    const auto add = [&](std::vector<std::string>& to, const std::vector<std::string>& sentences) {
        for (const std::string& sentence : sentences)
            to.push_back(nameOfCompiler(now.compiler) + ": " + sentence);
    };
    const ExactChanges changes = otherCompilersChanges(old, now);
    add(diff.worse, changes.worse);
    add(diff.better, changes.better);
    // A compiler that failed left no code to compare.
    if (old.failure.empty() && now.failure.empty())
        add(diff.remarks, otherChanges(old, now));
    else if (!old.failure.empty() && !now.failure.empty())
        add(diff.remarks, {"it was not compared, since it fails on both sides: " + now.failure});
    else
        add(diff.remarks, environmentChanges(old, now));
}

/// Returns the other compilers that both sides have. To lose one is worse, or a gate on it would pass unchecked.
std::vector<std::string> compareOtherCompilers(const Digest& old, const Digest& now, FusionDiff& diff) {
    std::vector<std::string> shared;
    for (const Digest& other : now.others) {
        if (const Digest* const earlier = old.other(other.compiler)) {
            compareOtherCompiler(*earlier, other, diff);
            shared.push_back(other.compiler);
        } else {
            diff.remarks.push_back(nameOfCompiler(other.compiler) +
                                   ": it was not compared, since the earlier side lacks it");
        }
    }
    for (const Digest& other : old.others)
        if (now.other(other.compiler) == nullptr)
            diff.worse.push_back(nameOfCompiler(other.compiler) +
                                 ": it was not compared, since the later side lacks it");
    return shared;
}

/// A fusion that has no partner is worse only if it does not work.
Lines faultsOfAdded(const FusionReport& fusion) {
    if (isWrong(fusion))
        return {fmt::format("it is new, and its result is {}", nameOf(fusion.check->verdict))};
    if (!isPlanned(fusion) && !isOnlyDump(fusion))
        return {"it is new, and could not be planned"};
    return {};
}

void compare(const FusionReport& before, const Digest& old, const FusionReport& after, const Digest& now,
             FusionDiff& diff) {
    if (isPlanned(before) && isPlanned(after)) {
        ExactChanges changes = exactChanges(old, now);
        diff.worse = std::move(changes.worse);
        diff.better = std::move(changes.better);
        diff.remarks = otherChanges(old, now);
        // What has been given as the cause of a change is not said again.
        std::erase_if(diff.remarks, [&](const std::string& remark) {
            return std::ranges::any_of(diff.worse, [&](const std::string& change) { return change.ends_with(remark); });
        });
    } else if (isPlanned(before)) {
        diff.worse.emplace_back("it could no longer be planned");
    }
    if (isWrong(after) && !isWrong(before))
        diff.worse.push_back(fmt::format("the result is {}", nameOf(after.check->verdict)));
    // Beside another compiler's sentences and figures, Fuselens's must say whose they are too.
    const bool hasRival = !old.others.empty() || !now.others.empty();
    const std::string own = hasRival ? nameOfCompiler(ownCompiler) + ": " : "";
    for (Lines* sentences : {&diff.worse, &diff.better, &diff.remarks})
        for (std::string& sentence : *sentences)
            sentence.insert(0, own);
    diff.figures = diffFigures(figuresOf(before, old, own), figuresOf(after, now, own));
    // A layout is worth a row only where it has changed.
    for (FigureDiff& layout : diffFigures(layoutsOf(before), layoutsOf(after)))
        if (layout.differs() && !layout.before.empty() && !layout.after.empty())
            diff.figures.push_back(std::move(layout));
    remarkOnTimes(before, after, old.fact("device") == now.fact("device"), diff);
    diff.hostPhases = diffFigures(hostPhasesOf(before), hostPhasesOf(after));
    diff.ops = diffOps(before, after);
    std::vector<std::string> compilers = compareOtherCompilers(old, now, diff);
    const bool hasLostCompiler = compilers.size() < old.others.size();
    compilers.insert(compilers.begin(), ownCompiler);
    for (const std::string& compiler : compilers)
        for (const Match& match : align(segmentKeys(before, compiler), segmentKeys(after, compiler)))
            diff.segments.emplace_back(diffSegment(match, before, after, compiler)).hasRival = hasRival;
    const bool isSame = allSame(diff.ops) && allSame(diff.segments) && !hasLostCompiler;
    diff.match.change = isSame ? Change::Same : Change::Changed;
}

} // namespace

bool FusionDiff::isUnchanged() const {
    const auto isSame = [](const FigureDiff& figure) { return !figure.differs() || figure.isNoise; };
    return match.change == Change::Same && worse.empty() && better.empty() && std::ranges::all_of(figures, isSame);
}

ReportDiff diffReports(const Report& before, const Report& after) {
    ReportDiff diff{diffFigures({before.environment.begin(), before.environment.end()},
                                {after.environment.begin(), after.environment.end()})};
    diff.step = compareSteps(before, after);
    diff.isEditedModel = isEditedModel(before, after);
    const Lines oldKeys = fusionKeys(before);
    const Lines newKeys = fusionKeys(after);
    const ScriptDigests olds = digestsByKey(before, oldKeys);
    const ScriptDigests news = digestsByKey(after, newKeys);
    const std::map<std::string, std::string> partners = matchFusions(olds, news);
    std::vector<int> leftOver;
    for (int i = static_cast<int>(oldKeys.size()) - 1; i >= 0; --i)
        if (std::ranges::none_of(partners, [&](const auto& pair) { return pair.second == oldKeys[i]; }))
            leftOver.push_back(i);
    for (int i = 0; i < std::ssize(newKeys); ++i) {
        FusionDiff& fusion = diff.fusions.emplace_back(FusionDiff{newKeys[i], {Change::Added, std::nullopt, i}});
        if (const auto partner = partners.find(newKeys[i]); partner != partners.end()) {
            fusion.match.before = static_cast<int>(std::ranges::find(oldKeys, partner->second) - oldKeys.begin());
        } else if (!leftOver.empty() && !diff.isEditedModel) {
            fusion.match.before = leftOver.back();
            leftOver.pop_back();
        } else {
            fusion.worse = faultsOfAdded(after.fusions[i]);
            continue;
        }
        const std::string& oldKey = oldKeys[*fusion.match.before];
        if (oldKey != newKeys[i])
            fusion.name = oldKey + " → " + newKeys[i];
        compare(before.fusions[*fusion.match.before], olds.at(oldKey), after.fusions[i], news.at(newKeys[i]), fusion);
    }
    for (auto old = leftOver.rbegin(); old != leftOver.rend(); ++old)
        diff.fusions.push_back({oldKeys[*old], {Change::Removed, *old, std::nullopt}});
    return diff;
}

} // namespace fuselens
