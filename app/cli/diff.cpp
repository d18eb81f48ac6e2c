#include "app/batch/formats.h"
#include "app/cli/commands.h"
#include "app/cli/inputs.h"
#include "app/store/store.h"
#include "app/terminal/diff_text.h"
#include "engine/report/sentences.h"
#include "engine/report/wording.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

namespace fuselens {
namespace {

/// One side of a comparison: its Reports by script, each loaded only when its turn comes.
using Side = std::map<std::string, std::function<Report()>>;

Side sideOfFile(const std::string& file, const Options& options, RunnerClient& runner, Console& console) {
    Side side;
    for (const ScriptFile& input : findInputs({file})) {
        JobResult result = examineInput(input, options.job, runner, console);
        if (!result.failures.empty())
            throw Error(result.failures.front().kind, describe(result.failures.front(), file));
        for (const std::string& omission : result.report.omissions)
            console.remark(input.path.string() + ": note: " + omission, Ink::Warning);
        side[input.name] = [report = std::move(result.report)] { return report; };
    }
    return side;
}

Side sideOfRun(const std::string& name, const Options& options, std::optional<Store>& store) {
    if (std::error_code ignored; !std::filesystem::exists(databasePath(options), ignored))
        throw Error(ErrorKind::BadInput, fmt::format("{} is not a file, nor a run: there is no database at {}", name,
                                                     databasePath(options).string()));
    if (!store)
        store.emplace(databasePath(options));
    Side side;
    for (const StoredCase& stored : store->cases(store->findRun(name).id))
        if (stored.record.position)
            side[stored.record.script] = [&store, id = stored.report] { return store->report(id); };
    return side;
}

/// What the comparisons of all the scripts come to.
class DiffSummary {
public:
    void add(const std::string& script, const Report& old, const Report& now, const ReportDiff& diff) {
        if (now.omissions.size() > old.omissions.size())
            m_regressions.push_back({script, {"less of the script was read"}});
        if (!diff.step.empty())
            m_steps.emplace_back(script, diff.step);
        for (const FusionDiff& fusion : diff.fusions) {
            const std::string subject = fmt::format("{}: {}", script, fusion.name);
            if (fusion.match.change == Change::Removed && !diff.isEditedModel)
                m_regressions.push_back({subject, {"the fusion is gone"}});
            if (!fusion.worse.empty())
                m_regressions.push_back({subject, fusion.worse});
            if (!fusion.match.before || !fusion.match.after)
                continue;
            ++m_fusions;
            const std::vector<std::string> earlier = compilersOf(old.fusions[*fusion.match.before]);
            for (const std::string& compiler : compilersOf(now.fusions[*fusion.match.after]))
                if (std::ranges::count(earlier, compiler) > 0)
                    m_compilers.insert(nameOfCompiler(compiler));
        }
    }

    bool isWorse() const { return !m_regressions.empty(); }

    void print(Page& page) const {
        const std::string compared = formatCount(m_fusions, "fusion") + (m_compilers.empty() ? "" : " for ") +
                                     joined({m_compilers.begin(), m_compilers.end()}, ", ");
        const std::string outcome = isWorse() ? "Found " + formatCount(std::ssize(m_regressions), "regression") + ":"
                                              : "Nothing is worse by the exact checks.";
        page.line(0, {{fmt::format("Compared {}. {}", compared, outcome), Ink::Strong}});
        for (const Regression& regression : m_regressions) {
            page.paragraph(2, regression.subject, Ink::Strong);
            for (const std::string& sentence : regression.sentences)
                page.paragraph(4, sentence, Ink::Bad);
        }
        for (const auto& [script, sentences] : m_steps) {
            page.blank();
            page.line(0, {{script + ": the whole step", Ink::Strong}});
            for (const Span& sentence : sentences)
                page.paragraph(2, sentence.text, sentence.ink);
        }
    }

private:
    /// A fusion or a script counts once, in however many ways it is worse.
    struct Regression {
        std::string subject;
        std::vector<std::string> sentences;
    };

    std::vector<Regression> m_regressions;
    std::vector<std::pair<std::string, std::vector<Span>>> m_steps; ///< By script.
    std::set<std::string> m_compilers;
    int64_t m_fusions = 0;
};

} // namespace

int showDiff(const Options& options, Console& console) {
    RunnerClient runner;
    std::optional<Store> store;
    const auto sideOf = [&](const std::string& name) {
        std::error_code ignored;
        return std::filesystem::is_regular_file(name, ignored) ? sideOfFile(name, options, runner, console)
                                                               : sideOfRun(name, options, store);
    };
    Side before = sideOf(options.paths[0]);
    Side after = sideOf(options.paths[1]);
    if (before.size() == 1 && after.size() == 1 && before.begin()->first != after.begin()->first) {
        const std::string both = before.begin()->first + " → " + after.begin()->first;
        before = {{both, before.begin()->second}};
        after = {{both, after.begin()->second}};
    }
    std::set<std::string> scripts;
    for (const Side* side : {&before, &after})
        for (const auto& [script, load] : *side)
            scripts.insert(script);

    bool showsOthers = false;
    DiffSummary summary;
    for (const std::string& script : scripts) {
        const auto reportIn = [&](const Side& side) { return side.contains(script) ? side.at(script)() : Report(); };
        const Report old = reportIn(before);
        const Report now = reportIn(after);
        const ReportDiff diff = diffReports(old, now);
        summary.add(script, old, now, diff);
        showsOthers = showsOthers || hasOtherCompilers(now);
        Page page = console.resultPage();
        // An edit changes a model's ops and code wherever it reaches, which is no news to its author.
        const DiffDetail usual = diff.isEditedModel ? DiffDetail::Outcome : DiffDetail::Changes;
        printDiff(page, script, diff, options.detail.everything ? DiffDetail::Everything : usual);
        console.result(options.json ? diffToJson(script, diff) : page.text());
    }
    if (!options.json) {
        Page page = console.resultPage();
        page.line(0, {{std::string(provenanceOfDocument(showsOthers)), Ink::Faint}});
        summary.print(page);
        console.result(page.text());
    }
    // With nothing to compare, nothing may pass.
    return options.exitCode && (summary.isWorse() || scripts.empty()) ? findingExitCode : 0;
}

} // namespace fuselens
