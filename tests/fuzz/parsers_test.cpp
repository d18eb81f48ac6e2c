// Damaged Reports and messages are refused as bad input, or else are safe for all that is done with them afterwards.
#include "app/batch/baseline.h"
#include "app/batch/job_records.h"
#include "app/diff/report_diff.h"
#include "app/system/files.h"
#include "app/terminal/report_text.h"
#include "engine/bind/bind.h"
#include "engine/bind/replay.h"
#include "engine/compiler/planner.h"
#include "engine/export/repro_script.h"
#include "engine/reference/input_data.h"
#include "engine/report/channel.h"
#include "engine/report/json.h"
#include "tests/fuzz/mutator.h"
#include "tests/report/example_report.h"
#include "tests/script/example_calls.h"
#include "tests/support/fuzz_setting.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <iostream>

namespace fuselens {
namespace {

/// `use` parses its text, and throws Error(BadInput) to refuse it.
void fuzz(const std::vector<std::string>& originals, const std::string& focus,
          const std::function<void(const std::string&)>& use) {
    const uint64_t first = fuzzSetting("FUSELENS_FUZZ_FIRST", 0);
    const uint64_t count = fuzzSetting("FUSELENS_FUZZ_INPUTS", 1000);
    uint64_t accepted = 0;
    for (uint64_t seed = first; seed < first + count; ++seed) {
        const std::string text = mutated(originals[seed % originals.size()], seed, focus);
        if (count == 1)
            std::cerr << text << '\n';
        try {
            use(text);
            ++accepted;
        } catch (const Error& error) {
            EXPECT_EQ(error.kind(), ErrorKind::BadInput) << "seed " << seed << ": " << error.what();
        } catch (const std::exception& error) {
            ADD_FAILURE() << "seed " << seed << ": " << error.what();
        }
    }
    EXPECT_GE(accepted, count / 20) << "too few got past the parser to try what follows it";
    EXPECT_LE(accepted, count - count / 20);
}

TEST(FuzzParsers, AReportIsRefusedOrCanBeShownComparedAndStored) {
    // The real one is twenty times as slow to try.
    std::vector<std::string> reports(12, toJson(exampleReport()));
    reports.push_back(readFile(RECORDED_REPORT));
    reports.resize(reports.size() + 6, toJson(Report{.fusions = {comparedFusion()}}));
    fuzz(reports, "/fusions/0/segments", [](const std::string& text) {
        const Report report = reportFromJson(text);
        EXPECT_EQ(toJson(reportFromJson(toJson(report))), toJson(report));
        Page page;
        for (const FusionReport& fusion : report.fusions)
            for (const bool everything : {false, true})
                printFusion(page, "", fusion, "FILE",
                            {.everything = everything, .ir = true, .cuda = true, .ptx = true});
        printFooter(page, report.environment);
        EXPECT_EQ(page.text().find('\x1b'), std::string::npos);
        diffReports(exampleReport(), report);
        diffReports(report, exampleReport());
        baselineFromJson(baselineToJson({{"a.py", digestsOf(report, recordsOf({report}, "a.py"))}}));
    });
}

TEST(FuzzParsers, AStreamGivesTheSameLinesHoweverItIsCut) {
    const std::vector<Message> messages = {Progress{"compile", 3}, CaseFound{exampleCase()},
                                           Partial{exampleFusion(), {{"arch", "sm_90"}}}, Done{{"a note"}, true},
                                           Failure{ErrorKind::Missing, "no GPU", 7, true}};
    std::vector<std::string> lines(messages.size());
    std::ranges::transform(messages, lines.begin(), [](const Message& message) { return toJson(message); });
    fuzz(lines, "", [](const std::string& text) {
        const std::string stream = text + '\n';
        LineBuffer buffer;
        std::string joined;
        for (size_t at = 0, size = 1; at < stream.size();
             at += size, size = 1 + std::hash<std::string>()(joined) % 97) {
            buffer.append(std::string_view(stream).substr(at, size));
            while (const std::optional<std::string> line = buffer.takeLine())
                joined += *line + '\n';
        }
        EXPECT_EQ(joined, stream);
        const std::string rewritten = toJson(messageFromJson(text));
        EXPECT_EQ(toJson(messageFromJson(rewritten)), rewritten);
    });
}

// A reader is not trusted, and what it sends goes on to a runner that is not confined.
TEST(FuzzParsers, ARequestIsRefusedOrCanBePlanned) {
    std::vector<std::string> requests;
    for (const std::string_view op : ExampleCalls::ops())
        if (ExampleCalls calls(DType::Float); calls.add(op))
            requests.push_back(toJson(Request{.source = calls.source()}));
    const size_t call = ExampleCalls(DType::Float).source().definition.statements.size();
    fuzz(requests, "/source/definition/statements/" + std::to_string(call), [](const std::string& text) {
        const Case source = requestFromJson(text).source;
        makePlan(fuselens::bind(source), {});
        replayDescription(source);
        reproScript(source);
        if (inputBytes(source) < 1 << 20) {
            EXPECT_EQ(InputData(source).arguments().size(), source.inputs.size());
        }
    });
}

} // namespace
} // namespace fuselens
