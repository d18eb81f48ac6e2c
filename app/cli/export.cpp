// The command `export`.
#include "app/export/export.h"

#include "app/cli/commands.h"
#include "app/cli/session.h"
#include "engine/report/json.h"

namespace fuselens {
namespace {

ScriptReport loadForExport(Session& session, const ScriptFile& input, const Options& options) {
    const bool isRepro = options.format == "repro" && !options.segment;
    Report report = session.load(input, !isRepro, isRepro);
    std::optional<int> fusion;
    if (session.namesFusion() || options.segment)
        fusion = session.chooseFusion(report);
    const bool isNarrowed = options.profileFirst && fusion;
    if (options.profileFirst) {
        std::vector<Case> cases;
        for (int i = 0; i < std::ssize(report.fusions); ++i)
            if (fusion.value_or(i) == i)
                cases.push_back(report.fusions[i].source);
        JobResult result = session.bench().run(report, cases, Request::Action::Profile);
        throwIfFailed(result);
        report = std::move(result.report);
        fusion.reset();
    }
    return {.name = input.name,
            .report = std::make_shared<Report>(std::move(report)),
            .onlyFusion = fusion,
            .isNarrowed = isNarrowed};
}

Export exportOf(Session& session, const Options& options, Console& console) {
    const std::vector<ScriptFile> inputs = session.inputs();
    ExportOrder order{.format = options.format, .segment = options.segment, .destination = options.output};
    if (inputs.size() == 1) {
        const ScriptReport script = loadForExport(session, inputs.front(), options);
        order.fusion = script.onlyFusion;
        order.isNarrowed = script.isNarrowed;
        return makeExport(session.bench(), *script.report, order);
    }
    std::vector<ScriptReport> scripts;
    for (const ScriptFile& input : inputs) {
        try {
            scripts.push_back(loadForExport(session, input, options));
        } catch (const Error& error) {
            // A document lists a bad script among the others, as `inspect` does.
            if (!isDocument(options.format) || error.kind() == ErrorKind::Missing)
                throw;
            console.remark(error.what(), Ink::Warning);
            scripts.push_back({input.name, std::make_shared<Report>(), {{ScriptReport::wholeScript, error.what()}}});
        }
    }
    return makeExport(session.bench(), scripts, titleOfInputs(options.paths), order);
}

} // namespace

int exportFusions(const Options& options, Console& console) {
    Session session(options, console);
    const Export made = exportOf(session, options, console);
    session.requireRoom(made);
    writeExport(made);
    console.setStatus("");
    for (const std::string& note : made.notes)
        console.remark("note: " + note, Ink::Warning);
    std::vector<std::string> paths;
    paths.reserve(made.files.size());
    for (const auto& [path, contents] : made.files)
        paths.push_back(path);
    Page page = console.resultPage();
    page.line(0, {{describeWritten(made)}});
    console.result(options.json ? toJson(paths) + "\n" : page.text());
    return 0;
}

} // namespace fuselens
