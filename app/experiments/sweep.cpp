#include "app/experiments/sweep.h"

#include "app/job/sharing.h"
#include "engine/bind/signatures.h"
#include "engine/export/python_text.h"
#include "engine/export/resize.h"
#include "engine/export/retype.h"
#include "engine/report/statistics.h"
#include "engine/report/wording.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

namespace fuselens {
namespace {

constexpr size_t maxPoints = 1000;
/// If doubling would give a range more points than this, it grows by a larger factor.
constexpr int maxDoublings = 10;

[[noreturn]] void refuse(const std::string& reason) {
    throw Error(ErrorKind::BadInput, reason);
}

void appendRange(const std::string& text, std::vector<std::string>& values) {
    const size_t dots = text.find("..");
    const size_t plus = std::min(text.find('+'), text.size());
    const int64_t first = wholeNumber(text.substr(0, dots)).value_or(0);
    const int64_t last = wholeNumber(text.substr(dots + 2, plus - dots - 2)).value_or(0);
    const int64_t step = plus < text.size() ? wholeNumber(text.substr(plus + 1)).value_or(0) : 1;
    if (first < 1 || last < first || step < 1 || std::max(last, step) > int64_t{1} << 48)
        refuse(text + " is not a rising range of positive numbers, such as 64..4096 or 100..200+10");
    const auto factor = static_cast<int64_t>(std::exp2(
        std::max(std::ceil(std::log2(static_cast<double>(last) / static_cast<double>(first)) / maxDoublings), 1.0)));
    for (int64_t value = first; value < last && values.size() <= maxPoints;
         value = plus < text.size() ? value + step : value * factor)
        values.push_back(std::to_string(value));
    values.push_back(std::to_string(last));
}

/// Accepts nvFuser's name for the type, or PyTorch's.
DType floatingTypeNamed(const std::string& name) {
    for (const DType type :
         {DType::Float8E4M3, DType::Float8E5M2, DType::Half, DType::BFloat16, DType::Float, DType::Double})
        if (name == nameOf(type) || "torch." + name == torchName(type))
            return type;
    refuse(name + " is not a floating type, such as Half, BFloat16, Float or Double");
}

/// Returns the size of the axis that `name` means, or nothing if it names no axis.
std::optional<int64_t> sizeNamed(const Case& source, const std::string& name) {
    if (const std::optional<int64_t> size = wholeNumber(name)) {
        if (std::ranges::none_of(source.inputs,
                                 [&](const InputRecipe& input) { return std::ranges::count(input.sizes, *size) > 0; }))
            refuse("no input has an axis of size " + name);
        return size;
    }
    const size_t open = name.find('[');
    if (open == std::string::npos || !name.ends_with(']'))
        return std::nullopt;
    std::vector<std::string> inputs;
    for (const Statement& statement : source.definition.statements)
        if (declaresInput(statement))
            inputs.push_back(nameOfValue(source.definition, statement.results.at(0)));
    const std::string tensor = name.substr(0, open);
    const int64_t slot = wholeNumber(tensor).value_or(std::ranges::find(inputs, tensor) - inputs.begin());
    if (slot < 0 || slot >= std::ssize(source.inputs))
        refuse(fmt::format("{} is not the name or the number of an input; the inputs are {}", tensor,
                           joined(inputs, ", ")));
    const Shape& sizes = source.inputs[slot].sizes;
    const int64_t axis = wholeNumber(name.substr(open + 1, name.size() - open - 2)).value_or(std::ssize(sizes));
    if (axis < -std::ssize(sizes) || axis >= std::ssize(sizes))
        refuse(fmt::format("{} is not an axis of {}", name, formatTensor(source.inputs[slot].type, sizes)));
    return sizes[axis < 0 ? axis + sizes.size() : axis];
}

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
          m_source(origin.fusions.at(fusion).source), m_size(sizeNamed(m_source, variation.name)),
          m_sweep{std::filesystem::path(origin.scriptPath).filename(), m_source.definition.name, variation.name} {
        m_source.whatIf = {};
        // A kernel that an earlier point left in the cache would make this one's compile look free.
        bench.job.request.useCache = false;
        if (m_size && *m_size < 2)
            refuse(fmt::format("{} has size {}, and only an axis of 2 or more can be varied", variation.name, *m_size));
        if (m_size)
            m_sweep.notes.push_back(fmt::format("Every axis of size {} varies with it.", *m_size));
        else if (variation.name == "dtype")
            m_sweep.notes.push_back(fmt::format("The {} inputs vary.", nameOf(mainTypeOf(m_source))));
        else if (bench.job.script.empty())
            refuse(fmt::format("varying {} needs the script itself; from a Report, vary an axis or dtype",
                               variation.name));
        for (const std::string& value : variation.values) {
            if (m_size && wholeNumber(value).value_or(0) < 1)
                refuse(value + " is not a size");
            if (variation.name == "dtype")
                floatingTypeNamed(value);
        }
    }

    JobResult measure(const std::string& value) {
        try {
            if (m_size)
                return profile(resized(m_source, *m_size, *wholeNumber(value)));
            if (m_variation.name == "dtype")
                return profile(retyped(m_source, floatingTypeNamed(value)));
        } catch (const Error& error) {
            return {.failures = {{error.kind(), error.what(), error.line()}}};
        }
        JobResult reading = m_bench.read({m_variation.name + "=" + value});
        if (reading.cancelled || !reading.failures.empty())
            return {.failures = reading.failures, .cancelled = reading.cancelled};
        if (m_fusion >= std::ssize(reading.report.fusions))
            return {.failures = {{ErrorKind::BadInput, "the script no longer makes that fusion"}}};
        const FusionReport& read = reading.report.fusions[m_fusion];
        JobResult result = profile(read.source);
        result.report.fusions.at(0).hostMs["read"] = read.hostMs.at("read");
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
        addTimes(result.report.fusions[0]);
    }

    SweepResult finish() {
        for (Series& series : m_sweep.series) {
            series.us.resize(m_sweep.points.size());
            std::vector<std::pair<double, double>> points;
            for (size_t i = 0; i < series.us.size(); ++i)
                if (series.us[i] && m_sweep.points[i].number)
                    points.emplace_back(*m_sweep.points[i].number, *series.us[i]);
            series.exponent = growthExponent(std::move(points));
        }
        if (!m_bench.whyNoGpu.empty())
            m_sweep.notes.push_back(fmt::format("Only the host was timed: {}.", m_bench.whyNoGpu));
        if (m_bench.isCancelled())
            m_sweep.notes.emplace_back("It was cancelled before its last point.");
        return std::move(m_sweep);
    }

private:
    JobResult profile(const Case& source) {
        JobResult result = m_bench.tryOnGpu(m_origin, {source}, Request::Action::Profile);
        if (result.cancelled || !result.failures.empty())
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
        m_last = point;
    }

    void addTimes(const FusionReport& fusion) {
        for (const std::string& timingKey : timingKeysOf(fusion))
            addTime(nameOfCompiler(timingKey), false, *medianUs(fusion, timingKey));
        double planning = 0;
        for (const auto& [phase, ms] : phasesInOrder(fusion.hostMs)) {
            addTime(phase, true, ms * 1e3);
            planning += phase == "read" || phase == "compile" ? 0 : ms * 1e3;
        }
        addTime("planning", true, planning);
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
            addTime(name, true, total);
        }
    }

    void addTime(const std::string& name, bool isOnHost, double us) {
        const auto known = std::ranges::find(m_sweep.series, name, &Series::name);
        Series& series = known != m_sweep.series.end() ? *known : m_sweep.series.emplace_back(Series{name, isOnHost});
        series.us.resize(m_sweep.points.size());
        series.us.back() = us;
    }

    Workbench& m_bench;
    const Report& m_origin;
    int m_fusion;
    const Variation& m_variation;
    Case m_source;
    std::optional<int64_t> m_size;
    SweepResult m_sweep;
    std::optional<SweepPoint> m_last; ///< This is the last point that could be planned.
};

} // namespace

Variation variationFrom(const std::string& text) {
    const size_t equals = text.find('=');
    if (equals == 0 || equals == std::string::npos)
        refuse(text + " is not NAME=VALUES, such as LAYERS=10..3000, T0[1]=768,1024 or dtype=Half,Float");
    Variation variation{text.substr(0, equals)};
    const std::string list = text.substr(equals + 1) + ",";
    for (size_t start = 0, end = 0; (end = list.find(',', start)) != std::string::npos; start = end + 1) {
        std::string entry = list.substr(start, end - start);
        std::erase(entry, ' ');
        if (entry.empty())
            refuse(text + " has an empty value");
        if (entry.find("..") != std::string::npos)
            appendRange(entry, variation.values);
        else
            variation.values.push_back(entry);
        if (variation.values.size() > maxPoints)
            refuse(fmt::format("{} has more than {} values", text, maxPoints));
    }
    return variation;
}

std::optional<double> growthExponent(std::vector<std::pair<double, double>> points) {
    std::erase_if(points, [](const auto& point) { return !(point.first > 0 && point.second > 0); });
    std::ranges::sort(points, std::greater<>());
    points.resize(std::min(points.size(), std::max<size_t>((points.size() + 1) / 2, 2)));
    if (points.empty() || points.front().first == points.back().first)
        return std::nullopt;
    double centre = 0;
    for (const auto& [x, y] : points)
        centre += std::log(x) / static_cast<double>(points.size());
    double covariance = 0;
    double variance = 0;
    for (const auto& [x, y] : points) {
        covariance += (std::log(x) - centre) * std::log(y);
        variance += (std::log(x) - centre) * (std::log(x) - centre);
    }
    return covariance / variance;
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
