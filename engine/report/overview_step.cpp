// The Overview of a PyTorch model: its step's calls, gathered under their passes and modules.
#include "engine/report/overview_rows.h"

#include "engine/report/model_tables.h"
#include "engine/report/statistics.h"
#include "engine/report/wording.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <limits>
#include <set>

namespace fuselens {
namespace {

/// A module path with more parts than this is cut short, so that the tree's depth has a bound.
constexpr size_t maxModuleDepth = 16;
/// Even a kernel with almost nothing to do takes about this long.
constexpr double shortestKernelUs = 2;

/// One part of a module path. The numbered modules of a list, such as a model's layers, all count as that list.
struct PathPart {
    std::string name; ///< This is empty if the model itself is the list.
    std::optional<int64_t> number;
};

/// "layers.3.mlp" gives "layers" with the number 3, and "mlp".
std::vector<PathPart> foldedPathOf(std::string_view module) {
    std::vector<PathPart> parts;
    while (!module.empty() && parts.size() < maxModuleDepth) {
        const std::string part(module.substr(0, module.find('.')));
        module.remove_prefix(std::min(part.size() + 1, module.size()));
        const bool isNumber = !part.empty() && part.size() <= std::numeric_limits<int64_t>::digits10 &&
                              part.find_first_not_of("0123456789") == std::string::npos;
        const std::optional<int64_t> number = isNumber ? std::optional<int64_t>(std::stoll(part)) : std::nullopt;
        if (!number || parts.empty())
            parts.push_back({number ? "" : part, number});
        else if (!parts.back().number)
            parts.back().number = number;
    }
    return parts;
}

std::vector<std::string> namesOf(const std::vector<PathPart>& path) {
    std::vector<std::string> names(path.size());
    std::ranges::transform(path, names.begin(), &PathPart::name);
    return names;
}

/// Returns "layers.0–31" for a list of modules with those numbers.
std::string nameWithNumbers(const std::string& name, const std::set<int64_t>& numbers) {
    if (numbers.empty())
        return name;
    const std::string range = numbers.size() > 1 ? fmt::format("{}–{}", *numbers.begin(), *numbers.rbegin())
                                                 : std::to_string(*numbers.begin());
    return name.empty() ? (numbers.size() > 1 ? "layers " : "layer ") + range : name + '.' + range;
}

OverviewBranch& childOf(OverviewBranch& parent, OverviewRow::Kind kind, const std::string& name) {
    const auto found = std::ranges::find_if(
        parent.children, [&](const OverviewBranch& child) { return child.row.kind == kind && child.row.key == name; });
    if (found != parent.children.end())
        return *found;
    return parent.children.emplace_back(OverviewBranch{{.kind = kind, .name = name, .key = name}});
}

/// Sums the groups from the bottom up. A module with only one thing in it shares a row with that thing, and a pass
/// shares one with a module that holds all of it.
void closeGroups(OverviewBranch& branch) {
    if (!branch.row.isGroup())
        return;
    std::ranges::for_each(branch.children, closeGroups);
    if (branch.row.kind == OverviewRow::Kind::Pass && branch.children.size() == 1 && branch.children[0].row.isGroup()) {
        OverviewBranch whole = std::move(branch.children.front());
        branch.row.subtitle = "in " + whole.row.name;
        branch.children = std::move(whole.children);
    }
    if (branch.row.kind != OverviewRow::Kind::Module || branch.children.size() > 1)
        return sumChildren(branch);
    OverviewBranch only = std::move(branch.children.front());
    // A row's name is its module's once its key starts with that name.
    if (only.row.key.starts_with(only.row.name + '/') || only.row.isGroup()) {
        only.row.name = branch.row.name + '.' + only.row.name;
    } else {
        only.row.subtitle = only.row.name + (only.row.kind == OverviewRow::Kind::LeftOp ? ", in PyTorch" : "");
        only.row.name = branch.row.name;
    }
    only.row.key = only.row.name + '/' + only.row.key;
    branch = std::move(only);
}

/// Tells apart the calls of one op that share a module: by their shapes, and then by their lines.
void nameTwinOps(OverviewBranch& group, const ModelReport& model) {
    const auto shapeOf = [&](const OverviewRow& row) {
        const PyTorchWork& work = model.leftToPytorch[row.left].variants[row.variant];
        return work.dtype ? " " + formatExtents(work.shape) : "";
    };
    const auto lineOf = [](const OverviewRow& row) {
        return row.location && row.location->line > 0 ? fmt::format(", line {}", row.location->line) : "";
    };
    for (const auto& markOf : std::initializer_list<std::function<std::string(const OverviewRow&)>>{shapeOf, lineOf}) {
        std::map<std::pair<std::string, std::string>, std::set<std::string>> marks;
        for (const OverviewBranch& child : group.children)
            if (child.row.kind == OverviewRow::Kind::LeftOp)
                marks[{child.row.name, child.row.subtitle}].insert(markOf(child.row));
        for (OverviewBranch& child : group.children)
            if (OverviewRow& row = child.row;
                row.kind == OverviewRow::Kind::LeftOp && marks.at({row.name, row.subtitle}).size() > 1)
                row.name += markOf(row);
    }
    for (OverviewBranch& child : group.children)
        nameTwinOps(child, model);
}

class StepTree {
public:
    StepTree(const ScriptReport& script, Overview::Grouping grouping)
        : m_script(script), m_report(*script.report), m_model(*m_report.model), m_keys(fusionKeys(m_report)),
          m_isFlat(grouping == Overview::Grouping::Flat), m_peak(peakOf(m_report)) {
        for (const StepCall& call : m_model.calls) {
            std::vector<std::string> prefix;
            for (const PathPart& part : foldedPathOf(call.location.module)) {
                prefix.push_back(part.name);
                if (std::set<int64_t>& numbers = m_numbersOfModule[prefix]; part.number)
                    numbers.insert(*part.number);
            }
        }
    }

    OverviewBranch grow() {
        OverviewBranch step = {{.kind = OverviewRow::Kind::Step, .subtitle = "one step"}};
        std::map<std::string, double> idleUs;
        std::vector<OverviewBranch> leaves;
        for (const auto& [place, calls] : gatherCalls())
            leaves.push_back(leafOf(calls));
        if (m_peak)
            addStepFindings(m_report, *m_peak, leaves);
        for (OverviewBranch& leaf : leaves) {
            const std::vector<int>& calls = leaf.stepCalls;
            const StepCall& first = m_model.calls[calls.front()];
            OverviewBranch* parent = &passOf(step, first.pass);
            for (const std::string& module : m_isFlat ? std::vector<std::string>() : moduleNamesOf(first))
                parent = &childOf(*parent, OverviewRow::Kind::Module, module);
            for (const int call : calls)
                if (m_model.calls[call].idleUs > 0)
                    idleUs[m_isFlat ? "" : first.pass] += *m_model.calls[call].idleUs;
            parent->children.push_back(std::move(leaf));
        }
        for (const auto& [pass, us] : idleUs)
            passOf(step, pass)
                .children.push_back({{.kind = OverviewRow::Kind::Idle,
                                      .name = "GPU idle",
                                      .subtitle = "waiting for the host",
                                      .key = "idle time",
                                      .timeUs = us,
                                      .floorUs = 0,
                                      .lostUs = us}});
        closeGroups(step);
        nameTwinOps(step, m_model);
        // The other compilers' times for the whole step are truer than sums over Fuselens's fusions.
        step.row.othersUs = m_model.step.timeUs;
        return step;
    }

private:
    /// The pass, the folded module path, the fusion, the op that is left to PyTorch, and its variant.
    using Place = std::tuple<std::string, std::vector<std::string>, std::optional<int>, std::optional<int>, int>;

    std::map<Place, std::vector<int>> gatherCalls() const {
        std::map<Place, std::vector<int>> gathered;
        for (int index = 0; index < std::ssize(m_model.calls); ++index) {
            const StepCall& call = m_model.calls[index];
            if (call.fusion || call.left)
                gathered[{call.pass, namesOf(foldedPathOf(m_isFlat ? "" : call.location.module)), call.fusion,
                          call.left, call.variant}]
                    .push_back(index);
        }
        return gathered;
    }

    /// Lists the names of the rows that lead to a call's module.
    std::vector<std::string> moduleNamesOf(const StepCall& call) const {
        std::vector<std::string> prefix;
        std::vector<std::string> names;
        for (const PathPart& part : foldedPathOf(call.location.module)) {
            prefix.push_back(part.name);
            names.push_back(nameWithNumbers(part.name, m_numbersOfModule.at(prefix)));
        }
        return names;
    }

    OverviewBranch& passOf(OverviewBranch& step, const std::string& pass) const {
        return m_isFlat || pass.empty() ? step : childOf(step, OverviewRow::Kind::Pass, pass);
    }

    OverviewBranch oneCallOf(const StepCall& call) {
        if (call.left)
            return {leftRow(*call.left, call.variant)};
        const auto [made, isNew] = m_fusions.try_emplace(*call.fusion);
        if (isNew) {
            made->second = fusionBranch(m_script, *call.fusion, m_keys[*call.fusion], false);
            // A model's fusions are only numbered, so what they compute makes the better name.
            if (OverviewRow& row = made->second.row; !row.subtitle.empty())
                std::swap(row.name, row.subtitle);
        }
        return made->second;
    }

    OverviewBranch leafOf(const std::vector<int>& calls) {
        const StepCall& first = m_model.calls[calls.front()];
        OverviewBranch leaf = oneCallOf(first);
        std::optional<double> recordedUs;
        for (const int call : calls)
            if (const std::optional<double> us = m_model.calls[call].kernelUs)
                recordedUs = recordedUs.value_or(0) + *us;
        repeatBranch(leaf, std::ssize(calls), recordedUs);
        leaf.row.location = first.location;
        leaf.stepCalls = calls;
        if (first.left)
            judgeLeftOp(leaf.row);
        if (m_isFlat) {
            const std::string module = joined(moduleNamesOf(first), ".");
            leaf.row.subtitle = first.pass + (module.empty() ? "" : ", " + module);
            leaf.row.key += '/' + first.pass;
        }
        return leaf;
    }

    OverviewRow leftRow(int left, int variant) const {
        const PyTorchWork& work = m_model.leftToPytorch[left].variants[variant];
        OverviewRow row = {.kind = OverviewRow::Kind::LeftOp,
                           .name = shortNameOfAtenOp(m_model.leftToPytorch[left].op),
                           .subtitle = "in PyTorch",
                           .key = fmt::format("{} {}", m_model.leftToPytorch[left].op, variant),
                           .left = left,
                           .variant = variant,
                           .tensor = work.dtype ? formatShortTensor(*work.dtype, work.shape) : "",
                           .calls = 1,
                           .flops = work.flops};
        if (work.bytes)
            row.bytes = static_cast<double>(*work.bytes);
        // Every compiler makes the same call, so it counts in each one's total.
        if (const auto time = work.timeUs.find("eager"); time != work.timeUs.end()) {
            row.timeUs = time->second;
            for (const FusionReport& fusion : m_report.fusions)
                for (const std::string& key : timingKeysOf(fusion))
                    if (key != ownCompiler && key != "copy")
                        row.othersUs[key] = time->second;
        }
        return row;
    }

    /// Sets an op's time against its floor. With no time, it is taken to reach the peak that its settings allow.
    void judgeLeftOp(OverviewRow& row) const {
        if (!m_peak || !row.bytes)
            return;
        const PyTorchWork& work = m_model.leftToPytorch[row.left].variants[row.variant];
        const DType type = work.dtype.value_or(DType::Float);
        const auto calls = static_cast<double>(row.calls);
        const double flops = row.flops.value_or(0);
        const bool usesTf32 = work.source.whatIf.allowsTf32 || flops > m_peak->flopsPerUs * row.timeUs.value_or(flops);
        const auto leastUs = [&](bool withTf32) {
            return std::max(calls * shortestKernelUs + *row.bytes / m_peak->bytesPerUs,
                            flops / peakFlopsPerUs(*m_peak, type, withTf32));
        };
        const double floor = leastUs(usesTf32 || missesTensorCores(m_model, row, *m_peak));
        if (!row.timeUs) {
            row.timeUs = leastUs(usesTf32);
            row.isEstimate = true;
            if (*row.timeUs <= floor)
                return;
        }
        row.floorUs = std::min(floor, *row.timeUs);
        row.lostUs = row.unexplainedUs = *row.timeUs - *row.floorUs;
        if (flops > 0 && *row.timeUs > 0 && !row.isEstimate)
            row.rate = {flops / *row.timeUs, flops / *row.timeUs / peakFlopsPerUs(*m_peak, type, usesTf32)};
    }

    const ScriptReport& m_script;
    const Report& m_report;
    const ModelReport& m_model;
    const std::vector<std::string> m_keys;
    const bool m_isFlat;
    const std::optional<PeakRates> m_peak;
    std::map<std::vector<std::string>, std::set<int64_t>> m_numbersOfModule; ///< By the names of its folded path.
    std::map<int, OverviewBranch> m_fusions; ///< One call of each fusion, since many modules may share it.
};

} // namespace

OverviewBranch stepBranch(const ScriptReport& script, Overview::Grouping grouping) {
    return StepTree(script, grouping).grow();
}

} // namespace fuselens
