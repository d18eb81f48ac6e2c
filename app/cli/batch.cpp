#include "app/batch/batch.h"

#include "app/cli/case_output.h"
#include "app/cli/commands.h"
#include "app/cli/inputs.h"
#include "app/system/files.h"
#include "app/system/machine.h"
#include "app/system/output_files.h"
#include "app/terminal/case_text.h"

#include <fmt/core.h>

#include <algorithm>

namespace fuselens {
namespace {

bool namesFile(const std::string& name) {
    return hasExtension(name, ".json");
}

Baseline readBaselineFile(const std::string& path) {
    const std::string text = readFile(path);
    try {
        return baselineFromJson(text);
    } catch (const Error& error) {
        throw Error(error.kind(), fmt::format("{}: {}", path, error.what()));
    }
}

Baseline loadBaseline(const Options& options) {
    Baseline baseline = namesFile(options.baseline) ? readBaselineFile(options.baseline)
                                                    : baselineOf(Store(databasePath(options)), options.baseline);
    if (baseline.empty())
        throw Error(ErrorKind::BadInput,
                    options.baseline + ": the baseline has no good case, so nothing could regress against it. Make it "
                                       "again with --save");
    return baseline;
}

Depth depthOf(const Options& options) {
    if (options.job.request.onCpu)
        return Depth::Interpreter;
    // A gate on nvFuser that went without a GPU would never run it, and so could never fail.
    const bool gatesNvfuser = options.against && std::ranges::count(*options.against, "nvfuser") > 0;
    if (!options.noGpu && options.job.request.compile)
        return options.requireGpu || gatesNvfuser ? Depth::Gpu : Depth::GpuIfPresent;
    if (gatesNvfuser)
        throw Error(ErrorKind::BadInput, "--against nvfuser needs the GPU that --no-gpu and --no-compile leave out");
    return Depth::Exact;
}

Batch batchOf(const Options& options) {
    Batch batch{.scripts = findInputs(options.paths),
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
    /// The run is begun at once, so that one which is killed early still shows that the older verdict is stale.
    Keeper(const Options& options, const Batch& batch) : m_options(options), m_toFile(namesFile(options.save)) {
        if (m_toFile && options.shard.count > 1)
            throw Error(ErrorKind::BadInput, "shards are joined in a database: give --save a name, not a JSON file");
        if (m_toFile)
            requireWritable(options.save, OutputKind::Baseline);
        if (options.database.empty() && (options.save.empty() || m_toFile))
            return;
        m_store.emplace(databasePath(options), Store::Mode::CreateIfMissing);
        m_run = m_store->beginRun({.name = m_toFile ? "" : options.save,
                                   .shard = options.shard,
                                   .suite = options.shard.count > 1 ? suiteHashOf(batch) : "",
                                   .baseline = namesFile(options.baseline) ? "" : options.baseline});
    }

    void keep(const ScriptResult& result) {
        if (m_store)
            m_store->save(m_run, result.script, result.report, result.records);
        if (!m_toFile)
            return;
        if (ScriptDigests digests = digestsOf(result.report, result.records); !digests.empty())
            m_baseline[result.script] = std::move(digests);
    }

    void finish(const BatchResult& result, Console& console) {
        const bool isRejected = std::ranges::any_of(result.records, isBad, &CaseRecord::status) && savesOverBaseline();
        if (m_store) {
            m_store->finishRun(m_run, result.notes);
            console.remark(
                fmt::format("Saved as {} in {}",
                            m_toFile || m_options.save.empty() ? fmt::format("run {}", m_run) : m_options.save,
                            databasePath(m_options).string()),
                Ink::Faint);
        }
        if (isRejected)
            console.remark("This run has bad cases, so the baseline " + m_options.save +
                               " stays as it was. To accept the changes, use --save without --baseline.",
                           Ink::Warning);
        else if (m_toFile && m_baseline.empty())
            console.remark("No case is good, so " + m_options.save + " was not written.", Ink::Warning);
        else if (m_toFile)
            writeBaseline(result.records, console);
    }

private:
    bool savesOverBaseline() const {
        std::error_code ignored;
        return m_toFile ? std::filesystem::equivalent(m_options.save, m_options.baseline, ignored)
                        : !m_options.save.empty() && m_options.save == m_options.baseline;
    }

    void writeBaseline(const std::vector<CaseRecord>& records, Console& console) {
        Baseline earlier;
        try {
            earlier = readBaselineFile(m_options.save);
        } catch (const Error&) {
            earlier.clear(); // Saving is also how a baseline is first made, and how a damaged one is mended.
        }
        for (const CaseRecord& record : records)
            if (record.status == CaseStatus::Failed && earlier.contains(record.script))
                carryOver(earlier.extract(record.script).mapped(), m_baseline[record.script]);
        writeOutput(m_options.save, OutputKind::Baseline, baselineToJson(m_baseline));
        console.remark("Saved the baseline as " + m_options.save, Ink::Faint);
    }

    const Options& m_options;
    const bool m_toFile;
    std::optional<Store> m_store;
    int64_t m_run = 0;
    Baseline m_baseline;
};

} // namespace

int gateBatch(const Options& options, Console& console) {
    const Batch batch = batchOf(options);
    Keeper keeper(options, batch);
    const bool listsAsItGoes = !console.resultPage().medium().isTerminal;
    std::ptrdiff_t bad = 0;
    const auto onScript = [&](const ScriptResult& result, size_t done, size_t total) {
        keeper.keep(result); // This comes first, so that a case that has been listed has been saved.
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
        keeper.finish(result, console);
    outputCases(result.records, result.notes, listsAsItGoes, options, console);
    if (batch.scripts.empty())
        console.remark("The batch has no cases: there is no *.py file to gate.", Ink::Bad);
    return batch.scripts.empty() || bad > 0 ? findingExitCode : 0;
}

} // namespace fuselens
