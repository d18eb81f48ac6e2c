#include "engine/report/overview_rows.h"

#include "engine/platform/error.h"
#include "engine/report/statistics.h"
#include "engine/report/wording.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <numeric>

namespace fuselens {
namespace {

using RowKind = OverviewRow::Kind;

void addFigure(std::optional<double>& total, std::optional<double> part) {
    if (part)
        total = total.value_or(0) + *part;
}

std::optional<double> ifCounted(int64_t count) {
    return count >= 0 ? std::optional(static_cast<double>(count)) : std::nullopt;
}

std::string tensorOf(const FusionReport& fusion, std::span<const SegmentReport> segments) {
    const int op = mainTensorOf(fusion, segments);
    return op < 0 ? "" : formatShortTensor(fusion.ops[op].dtype, fusion.ops[op].shape);
}

/// Groups a fusion's segments, so that those of repeated layers share a row.
std::vector<std::vector<int>> groupsOfSegments(const std::vector<SegmentReport>& segments) {
    std::map<size_t, std::vector<int>> bySignature;
    for (int segment = 0; segment < std::ssize(segments); ++segment)
        bySignature[segments.size() < minFoldedTwins ? 0 : signatureOf(segments[segment])].push_back(segment);
    std::vector<std::vector<int>> groups;
    for (const auto& [signature, equal] : bySignature)
        if (equal.size() >= minFoldedTwins)
            groups.push_back(equal);
        else
            for (const int segment : equal)
                groups.push_back({segment});
    std::ranges::sort(groups);
    return groups;
}

OverviewRow segmentRow(const FusionReport& fusion, const OverviewRow& owner, const std::vector<Standing>& standings,
                       const std::vector<int>& group) {
    const Compilation& compilation = compilationOf(fusion, leadingCompilerOf(fusion));
    const SegmentReport& first = compilation.segments[group.front()];
    OverviewRow row = {.kind = RowKind::Segment,
                       .name = standings[group.front()].name,
                       .subtitle = titleOfSegment(compilation, group.front()),
                       .key = std::to_string(group.front()),
                       .fusion = owner.fusion,
                       .segments = group,
                       .tensor = tensorOf(fusion, {&first, 1}),
                       .calls = std::ssize(group),
                       .rate = standings[group.front()].rate};
    if (group.size() > 1) {
        row.name = row.name.substr(0, row.name.find(", line "));
        row.subtitle = fmt::format("{} equal segments: {}", group.size(), labelOfScheduler(first.scheduler));
    }
    for (const int index : group) {
        const SegmentReport& segment = compilation.segments[index];
        if (const std::optional<TimeFigure>& time = standings[index].time) {
            addFigure(row.timeUs, time->us);
            row.isEstimate = row.isEstimate || time->isEstimate;
        }
        addFigure(row.lostUs, standings[index].lostUs);
        addFigure(row.launches, ifCounted(std::ssize(segment.kernels) + (segment.libraryCall.empty() ? 0 : 1)));
        addFigure(row.bytes, ifCounted(segment.bytes));
        addFigure(row.flops, segment.cost.flops);
    }
    if (row.timeUs && row.lostUs)
        row.floorUs = *row.timeUs - *row.lostUs;
    for (const Finding& finding : owner.findings)
        if (finding.segment && std::ranges::binary_search(group, *finding.segment))
            row.gainsUs[finding.kind] += finding.gainUs;
    return row;
}

void addFusionFigures(OverviewRow& row, const FusionReport& fusion, const std::string& compiler) {
    const Compilation& compilation = compilationOf(fusion, compiler);
    row.tensor = tensorOf(fusion, compilation.segments);
    if (const std::optional<TimeFigure> time = timeOfFusion(fusion, compiler)) {
        row.timeUs = time->us;
        row.isEstimate = time->isEstimate;
    }
    if (const std::optional<TimeFigure> lost = timeLost(fusion, compiler)) {
        row.lostUs = lost->us;
        row.floorUs = floorUs(fusion);
    }
    for (const std::string& key : timingKeysOf(fusion))
        if (key != timingKeyOf(compiler) && key != "copy" && wasTimedHere(fusion, key))
            row.othersUs[key] = *medianUs(fusion, key);
    row.launches = ifCounted(compilation.launches);
    row.bytes = isPlanned(fusion) ? ifCounted(fusion.compulsoryBytes) : std::nullopt;
    row.flops = fusion.cost.flops;
    if (const auto warm = fusion.callUs.find("steady_state"); warm != fusion.callUs.end())
        for (const auto& [phase, us] : warm->second)
            addFigure(row.hostUs, us);
    row.findings = rankFindings(fusion, compiler);
    row.unexplainedUs = unexplainedUs(fusion, row.findings, compiler);
    row.closing = closingSentence(fusion, row.findings, compiler);
    for (const Finding& finding : row.findings)
        row.gainsUs[finding.kind] += finding.gainUs;
    if (compilation.check)
        row.verdict = compilation.check->verdict;
}

std::string failureIn(const ScriptReport& script, int fusion) {
    const auto found = script.failures.find(fusion);
    return found == script.failures.end() ? "" : found->second;
}

std::string stemOf(const ScriptReport& script) {
    const std::filesystem::path path = script.name;
    return path.extension() == ".py" ? std::filesystem::path(path).replace_extension() : path;
}

OverviewBranch scriptBranch(const ScriptReport& script, Overview::Grouping grouping, bool isRoot) {
    const Report& report = *script.report;
    const std::vector<std::string> keys = fusionKeys(report);
    OverviewBranch branch = {{.kind = RowKind::Script}};
    if (report.model && !report.model->calls.empty() && !script.onlyFusion) {
        branch = stepBranch(script, grouping);
        // A dump is no part of the step, so its row has no figures to rank among the step's.
        for (int fusion = 0; fusion < std::ssize(keys); ++fusion)
            if (isOnlyDump(report.fusions[fusion]))
                branch.children.push_back({{.kind = RowKind::Fusion,
                                            .name = keys[fusion],
                                            .subtitle = fusionBranch(script, fusion, keys[fusion], false).row.subtitle,
                                            .key = keys[fusion],
                                            .fusion = fusion,
                                            .calls = 1}});
    } else if (keys.size() == 1 || script.onlyFusion) {
        const int fusion = script.onlyFusion.value_or(0);
        branch = fusionBranch(script, fusion, keys.at(fusion), isRoot);
    } else {
        for (int fusion = 0; fusion < std::ssize(keys); ++fusion)
            branch.children.push_back(fusionBranch(script, fusion, keys[fusion], false));
        sumChildren(branch);
        branch.row.subtitle = keys.empty() ? "" : formatCount(std::ssize(keys), "fusion");
    }
    // The file's name says more than "nvfuser_fusion", so a script's only fusion takes it.
    const bool namesFusion = script.onlyFusion && keys.size() > 1;
    branch.row.name = stemOf(script) + (namesFusion ? "::" + keys.at(*script.onlyFusion) : "");
    branch.row.key = script.name;
    branch.row.isPending = script.isPending;
    if (branch.row.failure.empty())
        branch.row.failure = failureIn(script, ScriptReport::wholeScript);
    return branch;
}

int addRows(Overview& overview, OverviewBranch& branch, int parent, int script) {
    const int index = static_cast<int>(overview.rows.size());
    OverviewRow& row = overview.rows.emplace_back(std::move(branch.row));
    row.script = script = std::max(script, row.script);
    row.parent = parent;
    if (parent >= 0) {
        row.depth = overview.rows[parent].depth + 1;
        row.key = overview.rows[parent].key + '\n' + row.key;
    }
    for (const int call : branch.stepCalls) {
        std::vector<int>& rows = overview.rowsOfCalls[script];
        rows.resize(overview.scripts[script].report->model->calls.size());
        rows[call] = index;
    }
    std::ranges::stable_sort(branch.children, std::greater<>(),
                             [](const OverviewBranch& child) { return rankOf(child.row); });
    for (OverviewBranch& child : branch.children) {
        const int added = addRows(overview, child, index, script);
        overview.rows[index].children.push_back(added);
    }
    return index;
}

void scaleBranch(OverviewBranch& branch, int64_t calls, double timeScale, double lostScale) {
    OverviewRow& row = branch.row;
    const auto scale = [](std::optional<double>& figure, double factor) {
        figure = figure ? std::optional(*figure * factor) : std::nullopt;
    };
    const auto count = static_cast<double>(calls);
    row.calls *= calls;
    scale(row.timeUs, timeScale);
    scale(row.lostUs, lostScale);
    for (std::optional<double>* figure : {&row.floorUs, &row.launches, &row.bytes, &row.flops, &row.hostUs})
        scale(*figure, count);
    for (auto& [key, us] : row.othersUs)
        us *= count;
    // A recording may show less time lost than the findings expected, but it gives no reason to expect more of them.
    const double gainScale = std::min(count, lostScale);
    row.unexplainedUs *= gainScale;
    for (Finding& finding : row.findings)
        finding.gainUs *= gainScale;
    for (auto& [kind, us] : row.gainsUs)
        us *= gainScale;
    for (OverviewBranch& child : branch.children)
        scaleBranch(child, calls, timeScale, lostScale);
}

} // namespace

OverviewBranch fusionBranch(const ScriptReport& script, int fusion, const std::string& key, bool withLoneSegment) {
    const FusionReport& report = script.report->fusions[fusion];
    const std::string compiler = leadingCompilerOf(report);
    OverviewBranch branch = {{.kind = RowKind::Fusion,
                              .name = key,
                              .key = key,
                              .fusion = fusion,
                              .calls = 1,
                              .failure = failureIn(script, fusion)}};
    if (compilersOf(report).empty())
        return branch;
    addFusionFigures(branch.row, report, compiler);
    std::vector<int> ops(report.ops.size());
    std::iota(ops.begin(), ops.end(), 0);
    const std::vector<SegmentReport>& segments = compilationOf(report, compiler).segments;
    if (compiler != ownCompiler)
        branch.row.subtitle = labelOfCompiler(compiler) + "'s kernels";
    else
        branch.row.subtitle = segments.empty() ? "no kernel" : OpPatterns(report).nameOf(ops);
    if (segments.size() == 1)
        branch.row.rate = flopRateOf(report, compiler, 0);
    if (segments.size() > 1 || withLoneSegment) {
        const std::vector<Standing> standings = standingsOf(report, compiler, script.report->scriptText);
        for (const std::vector<int>& group : groupsOfSegments(segments))
            branch.children.push_back({segmentRow(report, branch.row, standings, group)});
    }
    return branch;
}

void repeatBranch(OverviewBranch& branch, int64_t calls, std::optional<double> recordedUs) {
    const auto count = static_cast<double>(calls);
    OverviewRow& row = branch.row;
    if (!recordedUs)
        return scaleBranch(branch, calls, count, count);
    const std::optional<double> floor = row.floorUs;
    const double expectedUs = row.lostUs.value_or(0);
    const double lostUs = std::max(*recordedUs - count * floor.value_or(0), 0.0);
    scaleBranch(branch, calls, row.timeUs > 0 ? *recordedUs / *row.timeUs : 0,
                row.lostUs > 0 ? lostUs / *row.lostUs : 0);
    row.unexplainedUs = floor ? lostUs - (std::min(lostUs, count * expectedUs) - row.unexplainedUs) : 0;
    row.closing.clear();
    row.timeUs = recordedUs;
    row.lostUs = floor ? std::optional(lostUs) : std::nullopt;
    row.isEstimate = false;
}

void sumChildren(OverviewBranch& group) {
    OverviewRow& total = group.row;
    std::map<std::string, int> timedBeside;
    int timed = 0;
    bool isAllChecked = true;
    for (const OverviewBranch& child : group.children) {
        const OverviewRow& row = child.row;
        for (const auto figure : {&OverviewRow::timeUs, &OverviewRow::lostUs, &OverviewRow::launches,
                                  &OverviewRow::bytes, &OverviewRow::flops, &OverviewRow::hostUs})
            addFigure(total.*figure, row.*figure);
        // A part that beats its floor, as one that reads from L2 may, must not make the total exceed the time.
        addFigure(total.floorUs, row.floorUs && !(row.timeUs && row.timeUs < row.floorUs) ? row.floorUs : row.timeUs);
        total.unexplainedUs += row.unexplainedUs;
        // A fusion with no kernel is never timed, and takes nothing from a measured total.
        total.isEstimate = total.isEstimate || (row.isEstimate && row.timeUs > 0);
        total.isPending = total.isPending || row.isPending;
        total.verdict = std::max(total.verdict, row.verdict);
        isAllChecked = isAllChecked && (row.verdict || row.kind == RowKind::LeftOp || row.kind == RowKind::Idle ||
                                        (row.isGroup() && !row.launches && row.failure.empty()));
        for (const auto& [kind, us] : row.gainsUs)
            total.gainsUs[kind] += us;
        timed += row.timeUs > 0 ? 1 : 0;
        for (const auto& [key, us] : row.othersUs) {
            total.othersUs[key] += us;
            timedBeside[key] += row.timeUs > 0 ? 1 : 0;
        }
    }
    if (!total.lostUs)
        total.floorUs.reset();
    // Another compiler's total would flatter it, if it left out a part. So would a verdict.
    std::erase_if(total.othersUs, [&](const auto& other) { return timedBeside[other.first] < timed; });
    if (!isAllChecked && total.verdict && isRight(*total.verdict))
        total.verdict.reset();
}

std::tuple<bool, double, double> rankOf(const OverviewRow& row) {
    const bool isBad = !row.failure.empty() || (row.verdict && !isRight(*row.verdict));
    return {isBad, row.lostUs.value_or(0), row.timeUs.value_or(0)};
}

int Overview::find(std::string_view key) const {
    const auto found = std::ranges::find(rows, key, &OverviewRow::key);
    return found == rows.end() ? -1 : static_cast<int>(found - rows.begin());
}

int Overview::rowOf(int script, int fusion) const {
    int best = -1;
    for (int index = 0; index < std::ssize(rows); ++index) {
        const OverviewRow& row = rows[index];
        const bool isFusion = row.kind == RowKind::Fusion && row.fusion == fusion;
        if (row.script == script &&
            (best < 0 || (isFusion && (rows[best].kind != RowKind::Fusion || rankOf(row) > rankOf(rows[best])))))
            best = index;
    }
    return best;
}

bool Overview::isWithin(int row, int ancestor) const {
    while (row > ancestor)
        row = rows[row].parent;
    return row == ancestor;
}

std::vector<int> Overview::rowsUnder(int top) const {
    std::vector<int> under = {top};
    for (int row = top + 1; row < std::ssize(rows) && rows[row].depth > rows[top].depth; ++row)
        under.push_back(row);
    return under;
}

int Overview::worstFusionUnder(int top) const {
    const auto rank = [&](int row) {
        return std::pair(rows[row].failure.empty(),
                         rankOf(rows[row])); // A fusion that failed may have nothing to show.
    };
    int worst = -1;
    for (const int row : rowsUnder(top))
        if (rows[row].kind == RowKind::Fusion && (worst < 0 || rank(row) > rank(worst)))
            worst = row;
    return worst;
}

Overview overviewOf(std::vector<ScriptReport> scripts, const std::string& title, Overview::Grouping grouping) {
    ensure(!scripts.empty(), "an Overview has a script");
    Overview overview = {std::move(scripts)};
    const int count = static_cast<int>(overview.scripts.size());
    OverviewBranch root = {{.name = title.empty() ? "all" : title, .subtitle = formatCount(count, "script")}};
    for (int script = 0; script < count; ++script)
        root.children.emplace_back(scriptBranch(overview.scripts[script], grouping, count == 1)).row.script = script;
    sumChildren(root);
    addRows(overview, count == 1 ? root.children.front() : root, -1, -1);
    return overview;
}

std::string pathOfRow(const Overview& overview, int row, int top) {
    std::vector<std::string> names;
    for (; row > top; row = overview.rows[row].parent)
        names.insert(names.begin(), overview.rows[row].name);
    return joined(names, " › ");
}

std::string leadingCompilerOf(const FusionReport& fusion) {
    const std::vector<std::string> compilers = compilersOf(fusion);
    return compilers.empty() ? ownCompiler : compilers.front();
}

} // namespace fuselens
