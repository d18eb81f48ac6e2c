#include "engine/report/json.h"

#include "engine/report/encoding.h"
#include "tests/report/example_report.h"

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include <cmath>
#include <functional>
#include <random>

namespace fuselens {
namespace {

using testing::HasSubstr;
using testing::Not;

std::string complaintAbout(const std::string& text) {
    try {
        reportFromJson(text);
    } catch (const Error& error) {
        EXPECT_EQ(error.kind(), ErrorKind::BadInput);
        return error.what();
    }
    return "accepted";
}

std::string complaintAfter(const std::function<void(FusionReport&)>& damage) {
    Report report = exampleReport();
    damage(report.fusions[0]);
    return complaintAbout(toJson(report));
}

TEST(Json, AReportSurvivesBothStyles) {
    const std::string text = toJson(exampleReport());
    EXPECT_EQ(toJson(reportFromJson(text)), text);
    EXPECT_EQ(toJson(reportFromJson(toJson(exampleReport(), JsonStyle::Indented))), text);
    EXPECT_EQ(reportFromJson(text).fusions[0].source, exampleCase());
}

TEST(Json, HasThePromisedKeys) {
    const std::string text = toJson(exampleReport());
    for (const char* part :
         {R"({"schema":1,)", R"("fusions":[{"name":"normalise","outputs":[{"shape":[8,64],"dtype":"Float")",
          R"("segments":[{"scheduler":"outer reduction")", R"("kernels":[{"name":"sum","source":)",
          R"("grid":[75,8,1],"block":[256,1,1])", R"("registers":40,"spill_bytes":0,"shared_bytes":8320)",
          R"("cuts":[{"from":0,"to":1,"bytes":256,"reason":)", R"("launches":2,"distinct_kernels":2)", R"("host_ms":{)",
          R"("check":{"verdict":"rounding","ran":"kernels")",
          R"("time_us":{"copy":40.0,"eager":400.0,"fuselens":50.0})"})
        EXPECT_THAT(text, HasSubstr(part));
}

TEST(Json, WhatWasNotMeasuredStaysAbsent) {
    FusionReport fusion = exampleFusion();
    fusion.check.reset();
    fusion.timings.clear();
    for (SegmentReport& segment : fusion.segments)
        segment.kernels = {{.name = "uncompiled"}};
    const std::string text = toJson(fusionFromJson(toJson(fusion)));
    for (const char* key : {"\"check\"", "time_us", "timings", "registers", "spill_bytes", "occupancy", "ptx"})
        EXPECT_THAT(text, Not(HasSubstr(key)));
}

TEST(Json, OtherCompilersHaveThePromisedKeysAndOnlyTheFiguresThatAreKnown) {
    const std::string text = toJson(comparedFusion());
    EXPECT_EQ(toJson(fusionFromJson(text)), text);
    const JsonValue others = JsonValue::parse(text).at("others");
    EXPECT_EQ(others["nvfuser"]["version"], "0.2.36");
    EXPECT_EQ(others["nvfuser"]["launches"], 1);
    EXPECT_EQ(others["nvfuser"]["check"]["verdict"], "wrong");
    EXPECT_EQ(others["nvfuser"]["segments"][0]["kernels"][0]["grid"].dump(), "[4,1,1]");
    EXPECT_THAT(text, HasSubstr(R"("nvfuser":100.0)"));
    for (const char* key : {"launches", "grid", "block", "cluster", "bytes", "index_bits", "estimated_us", "-1"})
        EXPECT_THAT(others["inductor"].dump(), Not(HasSubstr(key)));
}

TEST(Json, AnotherCompilersIndicesAreCheckedAgainstItsOwnSegments) {
    const auto complaint = [](void (*damage)(FusionReport&)) {
        Report report = {.fusions = {comparedFusion()}};
        damage(report.fusions[0]);
        return complaintAbout(toJson(report));
    };
    EXPECT_THAT(complaint([](FusionReport& f) { f.others["nvfuser"].cuts = {otherCut(0, 1)}; }),
                HasSubstr("for nvfuser, a cut refers to segment 1, but there are 1"));
    EXPECT_THAT(complaint([](FusionReport& f) { f.timings["nvfuser"].activities[0].segment = 1; }),
                HasSubstr("a timing refers to segment 1, but there are 1"));
    EXPECT_THAT(complaint([](FusionReport& f) { f.others["fuselens"] = {}; }), HasSubstr("cannot be the name"));
}

TEST(Json, ScalarsKeepTheirKindAndValue) {
    std::vector<Argument> list = {{}, {ValueRef{7}}, {DType::Half}};
    for (const Scalar scalar : std::initializer_list<Scalar>{true, int64_t{1}, INT64_MIN, 1.0, 5e-324, 0.1, HUGE_VAL,
                                                             -HUGE_VAL, std::complex(2.0, -HUGE_VAL)})
        list.push_back({scalar});
    const Definition definition{.statements = {{"op", {{"a", {list}}}}}};
    EXPECT_EQ(definitionFromJson(toJson(definition)), definition);

    Case source;
    source.storages = {{.first = std::nan(""), .second = -0.0}};
    const StorageRecipe storage = caseFromJson(toJson(source)).storages[0];
    EXPECT_TRUE(std::isnan(std::get<double>(storage.first)));
    EXPECT_TRUE(std::signbit(std::get<double>(storage.second)));
}

TEST(Json, AnyBytesSurviveInTextAndInLiterals) {
    const std::string alphabet("a\0\n\"\x80\x8F\x90\xA0\xBE\xBF\xC0\xC3\xE0\xED\xF0\xF4\xF4\x8F\xFF", 19);
    std::mt19937 random(1);
    for (int trial = 0; trial < 2000; ++trial) {
        std::string bytes = trial % 7 == 0 ? "\xF4\x8F\xBF\xBF" : "";
        for (int i = 0; i < trial % 11; ++i)
            bytes += alphabet[random() % alphabet.size()];
        const Case source{.definition = {.name = bytes, .statements = {{"op", {{bytes, {}}}}}},
                          .storages = {{.fill = StorageRecipe::Fill::Literal, .bytes = bytes}}};
        ASSERT_EQ(caseFromJson(toJson(source)), source);
    }
    EXPECT_THAT(toJson(Definition{.name = "é×𝛼"}), HasSubstr("é×𝛼"));
    EXPECT_THAT(toJson(Case{.storages = {{.bytes = "fuse"}}}), HasSubstr("\"ZnVzZQ==\""));
    EXPECT_EQ(toBase64(std::string(300, '\0')), std::string(400, 'A'));
    for (const char* damaged : {"ZnVzZQ=", "ZnV?ZQ==", "ZnVz\nZQ==", "\xFF\x80zZ"})
        EXPECT_EQ(fromBase64(damaged), std::nullopt) << damaged;
}

TEST(Json, MalformedInputNamesPlaceAndCause) {
    EXPECT_THAT(complaintAbout("{\n\"schema\": 1,"), HasSubstr("not valid JSON: parse error at line 2"));
    EXPECT_TRUE(complaintAbout("[]").starts_with("this JSON is not a Report"));
    EXPECT_EQ(complaintAbout(R"({"schema": 1})"), "report lacks \"fusions\"");
    EXPECT_THAT(complaintAbout(R"({"schema": 2, "fusions": 5})"), HasSubstr("use a newer Fuselens"));
    EXPECT_EQ(complaintAbout(R"({"schema": 1, "fusions": [{"name": "f", "launches": "two"}]})"),
              "report.fusions[0].launches should be a whole number");
    EXPECT_EQ(complaintAbout(R"({"schema": 1, "fusions": [{"name": "f", "launches": 4294967296}]})"),
              "report.fusions[0].launches is out of range");
    EXPECT_EQ(complaintAbout(R"({"schema": 1, "fusions": [], "added_later": 1})"), "accepted");
    const std::string nested = std::string(50000, '[') + std::string(50000, ']');
    EXPECT_THROW(definitionFromJson(R"({"statements": [{"op": "x", "arguments": {"a": )" + nested + "}}]}"), Error);
}

TEST(Json, IndicesThatPointAtNothingAreRefused) {
    EXPECT_EQ(complaintAfter([](auto& f) { f.cuts[0].to = 2; }),
              "in the fusion normalise, a cut refers to segment 2, but there are 2");
    EXPECT_THAT(complaintAfter([](auto& f) { f.ops[1].operands = {1}; }), HasSubstr("earlier op 1"));
    EXPECT_THAT(complaintAfter([](auto& f) { f.outputs[0].op = -1; }), HasSubstr("op -1"));
    EXPECT_THAT(complaintAfter([](auto& f) { f.segments[0].writes = {3}; }), HasSubstr("op 3"));
    EXPECT_THAT(complaintAfter([](auto& f) { f.segments[0].kernels[0].spans[0].last = 9; }), HasSubstr("line 9"));
    EXPECT_THAT(complaintAfter([](auto& f) { f.check->firstBadSegment = 5; }), HasSubstr("segment 5"));
    EXPECT_THAT(complaintAfter([](auto& f) { f.source.inputs[0].storage = 1; }), HasSubstr("storage 1"));
    EXPECT_THAT(complaintAfter([](auto& f) { f.timings["copy"].samplesUs = {HUGE_VAL}; }), HasSubstr("not finite"));
}

} // namespace
} // namespace fuselens
