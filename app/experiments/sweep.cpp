#include "app/experiments/sweep.h"

#include "app/job/sharing.h"
#include "engine/report/findings.h"
#include "engine/report/json.h"
#include "engine/report/kernel_names.h"
#include "engine/report/statistics.h"
#include "engine/report/wording.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

namespace fuselens {
namespace {

/// Over a narrower range of values, a tenth of noise in a time would move its exponent by more than 0.15.
constexpr double leastRangeOfFit = 2;

std::string distinct(const FusionReport& fusion, const std::function<std::string(const SegmentReport&)>& textOf) {
    std::set<std::string> texts;
    for (const SegmentReport& segment : fusion.segments)
        texts.insert(textOf(segment));
    texts.erase("");
    return joined({texts.begin(), texts.end()}, ", ");
}

class Sweeper {
public:
    Sweeper(Workbench& bench, const Report& origin, int fusion, const Variation& variation)
        : m_bench(bench), m_origin(origin), m_fusion(fusion), m_variation(variation),
          m_varier(origin.fusions.at(fusion), origin.scriptText, variation),
          m_sweep{.script = std::filesystem::path(origin.scriptPath).filename(),
                  .fusion = origin.fusions[fusion].source.definition.name,
                  .varied = variation.name,
                  .notes = m_varier.notes(),
                  .variesSchedule = m_varier.subject() == Varier::Subject::Schedule} {
        // A kernel that an earlier point left in the cache would make this one's compile look free.
        bench.job.request.useCache = bench.job.request.useCache && m_sweep.variesSchedule;
        if (m_sweep.variesSchedule)
            bench.job.request.against.clear();
        if (m_varier.subject() == Varier::Subject::Variable && bench.job.script.empty())
            throw Error(ErrorKind::BadInput,
                        fmt::format("varying {} needs the script itself; from a Report, vary an axis, dtype or a "
                                    "schedule's field",
                                    variation.name));
    }

    JobResult measure(const std::string& value) {
        std::optional<double> readMs;
        Case source;
        try {
            if (m_varier.subject() != Varier::Subject::Variable) {
                source = m_varier.caseAt(value);
            } else {
                JobResult reading = m_bench.read({m_variation.name + "=" + value});
                if (reading.cancelled || !reading.failures.empty())
                    return {.failures = reading.failures, .cancelled = reading.cancelled};
                const FusionReport& read = chosenFusionOf(reading.report);
                readMs = read.hostMs.at("read");
                source = m_varier.withChoices(read.source);
                m_sweep.fusion = source.definition.name;
                m_sources.insert(stableHash(toJson(source)));
            }
        } catch (const Error& error) {
            return {.failures = {{error.kind(), error.what(), error.line()}}};
        }
        JobResult result = profile(source);
        if (readMs && !result.report.fusions.empty())
            result.report.fusions[0].hostMs["read"] = *readMs;
        return result;
    }

    void add(const std::string& value, const JobResult& result) {
        SweepPoint& point = m_sweep.points.emplace_back(SweepPoint{value});
        char* end = nullptr;
        if (const double number = std::strtod(value.c_str(), &end); *end == '\0' && std::isfinite(number))
            point.number = number;
        if (!result.failures.empty()) {
            point.failure = result.failures.front();
            point.failure->message = withoutFolders(point.failure->message);
        }
        m_sweep.environment.insert(result.report.environment.begin(), result.report.environment.end());
        if (result.report.fusions.empty() || !isPlanned(result.report.fusions[0]))
            return;
        describePlan(result.report.fusions[0], point);
        addKernelFigures(result.report.fusions[0]);
        if (const std::optional<double> floor = floorUs(result.report.fusions[0]); floor && point.number)
            m_floors.emplace_back(*point.number, *floor);
        if (!m_sweep.variesSchedule)
            addHostTimes(result.report.fusions[0]);
    }

    SweepResult finish() {
        for (Series& series : m_sweep.series) {
            series.values.resize(m_sweep.points.size());
            std::vector<std::pair<double, double>> points;
            for (size_t i = 0; i < series.values.size(); ++i)
                if (series.values[i] && m_sweep.points[i].number)
                    points.emplace_back(*m_sweep.points[i].number, *series.values[i]);
            if (!m_sweep.variesSchedule && series.quantity != Quantity::Registers)
                series.exponent = growthExponent(std::move(points));
            if (series.quantity == Quantity::KernelTime)
                series.workExponent = std::max(growthExponent(m_floors).value_or(1), 1.0);
        }
        if (!m_sweep.variesSchedule && m_floors.size() > 1 && !spansEnough())
            m_sweep.notes.push_back(fmt::format("No exponents are fitted, since the largest value is under {:g} times "
                                                "the smallest.",
                                                leastRangeOfFit));
        if (m_definitionVaries && m_varier.subject() == Varier::Subject::Size)
            m_sweep.notes.push_back(
                fmt::format("The definition fixes {}, so each value has kernels of its own.", m_variation.name));
        if (m_sources.size() == 1 && std::ranges::count(m_sweep.points, true, &SweepPoint::isPlanned) > 1)
            m_sweep.notes.push_back(fmt::format("The fusion is the same at every value of {}.", m_variation.name));
        if (!m_bench.whyNoGpu.empty())
            m_sweep.notes.push_back(fmt::format("Kernel times are estimates: {}.", m_bench.whyNoGpu));
        if (m_bench.isCancelled())
            m_sweep.notes.emplace_back("It was cancelled before its last point.");
        return std::move(m_sweep);
    }

private:
    bool spansEnough() const {
        const auto [smallest, largest] = std::ranges::minmax(m_floors);
        return largest.first >= leastRangeOfFit * smallest.first;
    }

    /// A loop that made a fusion for each value of the variable now makes only one.
    const FusionReport& chosenFusionOf(const Report& read) const {
        if (read.fusions.size() != 1 && m_fusion >= std::ssize(read.fusions))
            throw Error(ErrorKind::BadInput, "the script no longer makes that fusion");
        return read.fusions[read.fusions.size() == 1 ? 0 : m_fusion];
    }

    JobResult profile(const Case& source) {
        // Only a Definition that stays the same from point to point can keep its kernels.
        std::string definition = toJson(Case{.definition = source.definition});
        const bool isSame = !m_sweep.variesSchedule && definition == m_lastDefinition;
        m_bench.job.request.otherInputs = isSame ? m_lastInputs : std::vector<InputRecipe>();
        m_definitionVaries = m_definitionVaries || (!m_lastDefinition.empty() && definition != m_lastDefinition);
        m_lastDefinition = std::move(definition);
        m_lastInputs = source.inputs;
        JobResult result = m_bench.tryOnGpu(m_origin, {source}, Request::Action::Profile);
        m_bench.job.request.otherInputs.clear();
        if (result.cancelled || !result.failures.empty() || m_sweep.variesSchedule)
            return result;
        // Another process can only add to a time, so of a few short plannings the quickest is the truest.
        constexpr double steadyMs = 50;
        const int replannings = result.report.fusions.at(0).hostMs["segment"] < steadyMs ? 2 : 0;
        const bool compiles = std::exchange(m_bench.job.request.compile, false);
        for (int i = 0; i < replannings; ++i) {
            const JobResult again = m_bench.run(m_origin, {source}, Request::Action::Inspect);
            for (const auto& [phase, ms] : again.report.fusions.at(0).hostMs)
                if (auto& known = result.report.fusions.at(0).hostMs; known.contains(phase))
                    known[phase] = std::min(known[phase], ms);
        }
        m_bench.job.request.compile = compiles;
        return result;
    }

    void describePlan(const FusionReport& fusion, SweepPoint& point) {
        point.isPlanned = true;
        point.launches = fusion.launches;
        point.schedulers = distinct(fusion, [](const SegmentReport& segment) { return segment.scheduler; });
        point.vectorWidths = distinct(fusion, [](const SegmentReport& segment) {
            return segment.schedule.contains("vector_width") ? segment.schedule.at("vector_width") : "";
        });
        if (fusion.check)
            point.verdict = fusion.check->verdict;
        if (m_last && m_last->schedulers != point.schedulers)
            point.change = "scheduler";
        if (m_last && m_last->vectorWidths != point.vectorWidths)
            point.change += point.change.empty() ? "vector width" : " and vector width";
        point.recompileReason = m_last ? fusion.recompileReason : "";
        if (point.change.empty() && !point.recompileReason.empty())
            point.change = "kernel";
        m_last = point;
    }

    void addKernelFigures(const FusionReport& fusion) {
        for (const std::string& timingKey : timingKeysOf(fusion))
            addValue({nameOfCompiler(timingKey)}, *medianUs(fusion, timingKey));
        if (const std::optional<TimeFigure> time = timeOfFusion(fusion); time && time->isEstimate) {
            addValue({"estimate", Quantity::KernelTime, true}, time->us);
            if (const std::optional<double> floor = floorUs(fusion))
                addValue({"floor", Quantity::KernelTime, true}, *floor);
        }
        int64_t bytes = 0;
        std::optional<int> registers;
        for (const SegmentReport& segment : fusion.segments) {
            bytes += segment.bytes;
            for (const KernelReport& kernel : segment.kernels)
                registers = std::max(registers, kernel.registers);
        }
        addValue({"bytes moved", Quantity::Bytes}, static_cast<double>(bytes));
        addValue({"bytes needed", Quantity::Bytes}, static_cast<double>(fusion.compulsoryBytes));
        if (registers)
            addValue({"registers", Quantity::Registers}, *registers);
    }

    void addHostTimes(const FusionReport& fusion) {
        double planning = 0;
        for (const auto& [phase, ms] : phasesInOrder(fusion.hostMs)) {
            addValue({phase, Quantity::HostTime}, ms * 1e3);
            planning += phase == "read" || phase == "compile" ? 0 : ms * 1e3;
        }
        addValue({"planning", Quantity::HostTime}, planning);
        constexpr std::pair<const char*, const char*> calls[] = {
            {"steady_state", "call"},
            {"eager_steady_state", "eager call"},
            {"torch_compile_steady_state", "torch.compile call"},
            {"torch_compile_first_call", "torch.compile first call"},
            {"nvfuser_steady_state", "nvFuser call"},
            {"nvfuser_first_call", "nvFuser first call"}};
        for (const auto& [key, name] : calls) {
            if (!fusion.callUs.contains(key))
                continue;
            double total = 0;
            for (const auto& [phase, us] : fusion.callUs.at(key))
                total += us;
            addValue({name, Quantity::HostTime}, total);
        }
    }

    /// Gives the latest point a value in the series of that name, which it starts if need be.
    void addValue(Series named, double value) {
        const auto known = std::ranges::find(m_sweep.series, named.name, &Series::name);
        Series& series = known != m_sweep.series.end() ? *known : m_sweep.series.emplace_back(std::move(named));
        series.values.resize(m_sweep.points.size());
        series.values.back() = value;
    }

    Workbench& m_bench;
    const Report& m_origin;
    int m_fusion;
    const Variation& m_variation;
    Varier m_varier;
    SweepResult m_sweep;
    std::vector<std::pair<double, double>> m_floors; ///< Each point's number, and its floor.
    std::string m_lastDefinition;                    ///< It is the previous point's, as JSON.
    std::vector<InputRecipe> m_lastInputs;
    bool m_definitionVaries = false;  ///< The Definition has changed from one point to the next.
    std::set<std::string> m_sources;  ///< Holds a hash of each Case that was read.
    std::optional<SweepPoint> m_last; ///< This is the last point that could be planned.
};

} // namespace

std::optional<double> growthExponent(std::vector<std::pair<double, double>> points) {
    std::erase_if(points, [](const auto& point) { return !(point.first > 0 && point.second > 0); });
    std::ranges::sort(points, std::greater<>());
    size_t count = std::max<size_t>((points.size() + 1) / 2, 2);
    while (count <= points.size() && points.front().first < leastRangeOfFit * points[count - 1].first)
        ++count;
    if (count > points.size())
        return std::nullopt;
    points.resize(count);
    double meanX = 0;
    double meanY = 0;
    for (auto& [x, y] : points) {
        x = std::log(x);
        y = std::log(y);
        meanX += x / static_cast<double>(count);
        meanY += y / static_cast<double>(count);
    }
    double covariance = 0;
    double variance = 0;
    for (const auto& [x, y] : points) {
        covariance += (x - meanX) * (y - meanY);
        variance += (x - meanX) * (x - meanX);
    }
    const double slope = covariance / variance;
    double residuals = 0;
    for (const auto& [x, y] : points)
        residuals += std::pow(y - meanY - slope * (x - meanX), 2);
    constexpr double maxStandardError = 0.3; // A less certain slope could not tell linear growth from quadratic.
    if (count > 2 && std::sqrt(residuals / static_cast<double>(count - 2) / variance) > maxStandardError)
        return std::nullopt;
    constexpr double smallestShown = 0.005; // A negative exponent nearer to 0 would be printed as -0.00.
    return std::abs(slope) < smallestShown ? 0 : slope;
}

SweepResult runSweep(Workbench& bench, const Report& origin, int fusion, const Variation& variation,
                     const std::function<void(const std::string&, const JobResult&)>& onPoint) {
    Sweeper sweeper(bench, origin, fusion, variation);
    for (const std::string& value : variation.values) {
        const std::string label = variation.name + "=" + value;
        bench.enter(label);
        const JobResult result = sweeper.measure(value);
        if (result.cancelled)
            break;
        sweeper.add(value, result);
        if (onPoint)
            onPoint(label, result);
    }
    SweepResult sweep = sweeper.finish();
    if (!sweep.points.empty() && std::ranges::none_of(sweep.points, &SweepPoint::isPlanned) && sweep.points[0].failure)
        throw Error(sweep.points[0].failure->kind, describe(*sweep.points[0].failure, sweep.script));
    return sweep;
}

} // namespace fuselens
