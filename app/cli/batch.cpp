#include "app/batch/batch.h"

#include "app/cli/case_output.h"
#include "app/cli/commands.h"
#include "app/cli/inputs.h"
#include "app/system/files.h"
#include "app/system/machine.h"
#include "app/terminal/case_text.h"

#include <fmt/core.h>

#include <algorithm>

namespace fuselens {
namespace {

bool namesFile(const std::string& name) {
    return name.ends_with(".json");
}

Baseline loadBaseline(const Options& options) {
    if (!namesFile(options.baseline)) {
        const Store store(databasePath(options));
        return baselineOf(store, store.findRun(options.baseline).id);
    }
    const std::string text = readFile(options.baseline);
    try {
        return baselineFromJson(text);
    } catch (const Error& error) {
        throw Error(error.kind(), fmt::format("{}: {}", options.baseline, error.what()));
    }
}

Depth depthOf(const Options& options) {
    if (options.job.request.onCpu)
        return Depth::Interpreter;
    if (options.noGpu || !options.job.request.compile)
        return Depth::Exact;
    return options.requireGpu ? Depth::Gpu : Depth::GpuIfPresent;
}

Batch batchOf(const Options& options) {
    Batch batch{.scripts = findScripts(options.paths),
                .job = options.job,
                .depth = depthOf(options),
                .rules = {options.thresholdPercent / 100, options.hostThresholdPercent / 100},
                .shard = options.shard,
                .jobs = options.jobs > 0 ? options.jobs : usableCores()};
    batch.job.request.against = options.against.value_or(std::vector<std::string>());
    if (!options.baseline.empty())
        batch.baseline = loadBaseline(options);
    return batch;
}

/// Keeps a batch's results as they come: in the database, in a baseline file, in both or nowhere.
class Keeper {
public:
    explicit Keeper(const Options& options) : m_options(options), m_toFile(namesFile(options.save)) {
        if (m_toFile && options.shard.count > 1)
            throw Error(ErrorKind::BadInput, "shards are joined in a database: give --save a name, not a JSON file");
        if (!options.database.empty() || (!options.save.empty() && !m_toFile))
            m_store.emplace(databasePath(options), Store::Mode::CreateIfMissing);
    }

    void keep(const ScriptResult& result) {
        if (m_store)
            m_store->save(run(), result.script, result.report, result.records);
        if (m_toFile)
            m_baseline[result.script] = digestsOf(result.report, result.records);
    }

    void finish(Console& console) {
        if (m_store) {
            m_store->finishRun(run());
            console.remark(
                fmt::format("Saved as {} in {}",
                            m_toFile || m_options.save.empty() ? fmt::format("run {}", run()) : m_options.save,
                            databasePath(m_options).string()),
                Ink::Faint);
        }
        if (m_toFile) {
            writeFile(m_options.save, baselineToJson(m_baseline));
            console.remark("Saved the baseline as " + m_options.save, Ink::Faint);
        }
    }

private:
    /// Begun on first use, so that a batch that cannot start leaves no run.
    int64_t run() {
        if (!m_run)
            m_run = m_store->beginRun(m_toFile ? "" : m_options.save, m_options.shard);
        return *m_run;
    }

    const Options& m_options;
    const bool m_toFile;
    std::optional<Store> m_store;
    std::optional<int64_t> m_run;
    Baseline m_baseline;
};

} // namespace

int gateBatch(const Options& options, Console& console) {
    const Batch batch = batchOf(options);
    Keeper keeper(options);
    const bool listsAsItGoes = !console.resultPage().medium().isTerminal;
    std::ptrdiff_t bad = 0;
    const auto onScript = [&](const ScriptResult& result, size_t done, size_t total) {
        keeper.keep(result); // First, so that a case that has been listed has been saved.
        bad += std::ranges::count_if(result.records, isBad, &CaseRecord::status);
        console.setStatus(fmt::format("{}{}  {}", progressBar(done, total), bad > 0 ? fmt::format(", {} bad", bad) : "",
                                      result.script));
        Page page;
        for (const CaseRecord& record : result.records)
            printCase(page, record);
        if (listsAsItGoes && options.json)
            console.relay(page.text());
        else if (listsAsItGoes)
            console.result(page.text());
    };
    console.setStatus("starting…");
    const BatchResult result = runBatch(batch, {onScript, [&](std::string_view bytes) { console.relay(bytes); }});
    console.setStatus("");
    // An empty batch must not displace a real baseline.
    if (!batch.scripts.empty())
        keeper.finish(console);
    outputCases(result.records, result.notes, listsAsItGoes, options, console);
    if (batch.scripts.empty())
        console.remark("The batch has no cases: there is no *.py file to gate.", Ink::Bad);
    return batch.scripts.empty() || bad > 0 ? findingExitCode : 0;
}

} // namespace fuselens
