#include "engine/report/standings.h"

#include "engine/report/comparison.h"
#include "engine/report/statistics.h"
#include "engine/report/wording.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <set>

namespace fuselens {
namespace {

/// Lists, for each line from 1, the innermost Python function whose body holds it. It goes by indentation alone.
std::vector<std::string> functionsOfLines(std::string_view scriptText) {
    constexpr std::string_view keyword = "def ";
    std::vector<std::string> functions(1);
    std::vector<std::pair<size_t, std::string>> open;
    for (const std::string& line : splitLines(scriptText)) {
        const size_t indent = line.find_first_not_of(" \t\r");
        // A closing bracket may end a signature of several lines.
        const bool isStatement = indent != std::string::npos && line[indent] != '#' && line[indent] != ')';
        while (isStatement && !open.empty() && open.back().first >= indent)
            open.pop_back();
        functions.push_back(open.empty() ? "" : open.back().second);
        if (isStatement && line.compare(indent, keyword.size(), keyword) == 0)
            open.emplace_back(indent, line.substr(indent + keyword.size(), line.find('(') - indent - keyword.size()));
    }
    return functions;
}

/// Returns the last part of the innermost module that holds all the ops, if that lies inside the fusion's own module.
std::string moduleOfOps(const FusionReport& fusion, const std::vector<int>& ops) {
    std::optional<std::string> common;
    for (const int op : ops) {
        const std::string path = (fusion.ops[op].location ? fusion.ops[op].location->module : "") + '.';
        if (!common)
            common = path;
        const auto shared = std::ranges::mismatch(*common, path).in1 - common->begin();
        common->resize(shared == 0 ? 0 : common->rfind('.', shared - 1) + 1);
    }
    const std::string& outer = fusion.source.role.module;
    if (!common || common->size() <= outer.size() + 1)
        return "";
    common->pop_back();
    // A number alone, as a Sequential gives its layers, says nothing of what they do.
    const std::string last = common->substr(common->rfind('.') + 1);
    return last.find_first_not_of("0123456789") == std::string::npos ? "" : last;
}

/// Returns the function that holds all the ops, unless it also declares the fusion's inputs and so is no helper.
std::string helperOfOps(const FusionReport& fusion, const std::vector<int>& ops,
                        const std::vector<std::string>& functions) {
    const auto functionOf = [&](const OpReport& op) {
        return op.line > 0 && op.line < std::ssize(functions) ? functions[op.line] : "";
    };
    const auto input = std::ranges::find(fusion.ops, "input", &OpReport::name);
    if (ops.empty() || input == fusion.ops.end() || fusion.ops[ops.front()].location || functionOf(*input).empty())
        return "";
    const std::string helper = functionOf(fusion.ops[ops.front()]);
    const bool holdsAll = std::ranges::all_of(ops, [&](int op) { return functionOf(fusion.ops[op]) == helper; });
    return holdsAll && helper != functionOf(*input) ? helper : "";
}

std::string nameOfOpless(const SegmentReport& segment) {
    if (!segment.kernels.empty())
        return shortKernelName(segment.kernels.front().name);
    return segment.libraryCall.empty() ? labelOfScheduler(segment.scheduler) : segment.libraryCall;
}

/// Adds its mark to each name that several segments have, if the marks differ among them.
void tellTwinsApart(std::vector<Standing>& standings, const std::vector<std::string>& marks) {
    std::map<std::string, std::set<std::string>> marksOfName;
    for (size_t i = 0; i < standings.size(); ++i)
        marksOfName[standings[i].name].insert(marks[i]);
    for (size_t i = 0; i < standings.size(); ++i)
        if (marksOfName.at(standings[i].name).size() > 1)
            standings[i].name += marks[i];
}

void nameSegments(std::vector<Standing>& standings, const FusionReport& fusion,
                  const std::vector<SegmentReport>& segments, std::string_view scriptText) {
    const OpPatterns patterns(fusion);
    const std::vector<std::string> functions = functionsOfLines(scriptText);
    std::vector<std::string> shapes;
    std::vector<std::string> lines;
    for (size_t i = 0; i < segments.size(); ++i) {
        std::vector<int> ops = segments[i].ops;
        std::erase_if(ops, [&](int op) { return !computes(fusion.ops[op]); });
        std::string& name = standings[i].name = moduleOfOps(fusion, ops);
        if (name.empty())
            name = helperOfOps(fusion, ops, functions);
        if (name.empty())
            name = segments[i].ops.empty() ? nameOfOpless(segments[i]) : patterns.nameOf(ops);
        const int tensor = mainTensorOf(fusion, {&segments[i], 1});
        shapes.push_back(tensor < 0 ? "" : " " + formatExtents(fusion.ops[tensor].shape));
        const int line = ops.empty() ? 0 : fusion.ops[ops.back()].line;
        lines.push_back(line > 0 ? fmt::format(", line {}", line) : "");
    }
    tellTwinsApart(standings, shapes);
    tellTwinsApart(standings, lines);
}

/// Weighs the segments for their shares of the floor: by their own floors, or else by bytes, or else by time.
std::vector<double> floorWeights(const std::vector<SegmentReport>& segments, const std::vector<Standing>& standings) {
    const bool hasFloors =
        std::ranges::all_of(segments, [](const SegmentReport& each) { return each.cost.floorUs > 0; });
    const bool hasBytes = std::ranges::all_of(segments, [](const SegmentReport& each) { return each.bytes > 0; });
    std::vector<double> weights;
    weights.reserve(segments.size());
    for (size_t i = 0; i < segments.size(); ++i)
        weights.push_back(hasFloors  ? *segments[i].cost.floorUs
                          : hasBytes ? static_cast<double>(segments[i].bytes)
                                     : standings[i].time.value_or(TimeFigure()).us);
    return weights;
}

void shareOutLoss(std::vector<Standing>& standings, const std::vector<double>& weights, double floor, double lostUs) {
    const double totalWeight = std::accumulate(weights.begin(), weights.end(), 0.0);
    double totalExcess = 0;
    double slowestUs = 0;
    for (size_t i = 0; i < standings.size() && totalWeight > 0; ++i)
        if (const std::optional<TimeFigure>& time = standings[i].time) {
            standings[i].lostUs = std::max(time->us - floor * weights[i] / totalWeight, 0.0);
            totalExcess += *standings[i].lostUs;
            slowestUs = std::max(slowestUs, time->us);
        }
    // A segment that beats its share, as one that reads from L2 may, makes up for some of the others' excess.
    for (Standing& standing : standings) {
        if (standing.lostUs && totalExcess > lostUs)
            *standing.lostUs *= lostUs / totalExcess;
        standing.loss = gradeLoss(standing.lostUs, slowestUs);
    }
}

} // namespace

std::vector<Standing> standingsOf(const FusionReport& fusion, const std::string& compiler,
                                  std::string_view scriptText) {
    const std::vector<SegmentReport>& segments = compilationOf(fusion, compiler).segments;
    std::vector<Standing> standings(segments.size());
    nameSegments(standings, fusion, segments, scriptText);
    for (int segment = 0; segment < std::ssize(segments); ++segment) {
        standings[segment].time = timeOfSegment(fusion, segment, compiler);
        standings[segment].rate = flopRateOf(fusion, compiler, segment);
    }
    if (const std::optional<TimeFigure> lost = timeLost(fusion, compiler))
        shareOutLoss(standings, floorWeights(segments, standings), floorUs(fusion).value_or(0), lost->us);
    return standings;
}

Loss gradeLoss(std::optional<double> lostUs, double timeUs) {
    constexpr std::array<std::pair<double, Loss>, 3> grades = {
        {{0.6, Loss::Most}, {0.3, Loss::Much}, {0.1, Loss::Some}}};
    if (!lostUs)
        return Loss::Unknown;
    for (const auto& [share, loss] : grades)
        if (*lostUs > share * timeUs)
            return loss;
    return Loss::Little;
}

std::string_view labelOfLoss(Loss loss) {
    constexpr std::array<std::string_view, 5> labels = {"time lost is not known", "loses under 10%", "loses 10–30%",
                                                        "loses 30–60%", "loses over 60%"};
    return labels.at(static_cast<size_t>(loss));
}

double peakFlopsPerUs(const PeakRates& peak, DType type, bool usesTf32) {
    if (bytesOf(type) <= 2)
        return peak.tensorFlopsPerUs;
    return usesTf32 ? peak.tf32FlopsPerUs : peak.flopsPerUs;
}

FlopRate flopRateOf(const PeakRates& peak, DType type, double flops, double us) {
    const double rate = flops / us;
    return {rate, rate / peakFlopsPerUs(peak, type, rate > peak.flopsPerUs)};
}

std::optional<FlopRate> flopRateOf(const FusionReport& fusion, const std::string& compiler, int segment) {
    const SegmentReport& report = compilationOf(fusion, compiler).segments[segment];
    const auto product = std::ranges::find_if(report.ops, [&](int id) {
        const OpReport& op = fusion.ops[id];
        // In Fuselens's own attention the scores come first, and only they have the matrices as operands.
        return !op.operands.empty() && (op.name == "matmul" || op.name == "scores" || op.name.starts_with("attention"));
    });
    if (product == report.ops.end() || !fusion.peak || !(report.cost.flops > 0))
        return std::nullopt;
    const double us = timeOfSegment(fusion, segment, compiler).value_or(TimeFigure()).us;
    const DType type = fusion.ops[fusion.ops[*product].operands.front()].dtype;
    return us > 0 ? std::optional(flopRateOf(*fusion.peak, type, *report.cost.flops, us)) : std::nullopt;
}

int mainTensorOf(const FusionReport& fusion, std::span<const SegmentReport> segments) {
    int main = -1;
    int64_t mostBytes = -1;
    for (const SegmentReport& segment : segments)
        for (const std::vector<int>* ops : {&segment.writes, &segment.reads})
            for (const int op : *ops)
                if (const int64_t bytes = bytesMovedOf(fusion, segment, op); bytes > mostBytes) {
                    main = op;
                    mostBytes = bytes;
                }
    return main;
}

} // namespace fuselens
