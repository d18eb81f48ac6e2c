#include "engine/bind/bind.h"
#include "engine/report/json.h"
#include "engine/report/wording.h"
#include "engine/runner/runner.h"
#include "engine/runner/tuned_plan.h"
#include "engine/tuning/search.h"
#include "engine/tuning/tuning_store.h"
#include "tests/emulator/emulator.h"
#include "tests/script/script.h"

#include <gmock/gmock.h>

#include <filesystem>

namespace fuselens {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

/// Gives each segment the time that `usOf` says, or no samples where that is 0.
class PretendTimer final : public TrialTimer {
public:
    explicit PretendTimer(std::function<double(const SegmentReport&)> usOf) : m_usOf(std::move(usOf)) {}

    void prepare(std::span<const KernelReport* const>) override {}
    std::vector<double> time(const Plan& plan, std::optional<int> segment) override {
        double us = 0;
        for (int number = 0; number < std::ssize(plan.segments); ++number)
            us += segment.value_or(number) == number ? m_usOf(plan.segments[number]) : 0;
        timedSegments.insert(segment.value_or(-1));
        return std::vector<double>(us > 0 ? 5 : 0, segment ? us : wholeUs.value_or(us));
    }
    bool hasTimeLeft() const override { return isInTime; }

    bool isInTime = true;
    std::optional<double> wholeUs; ///< Every whole Plan takes this long, whatever its segments took.
    std::set<int> timedSegments;

private:
    std::function<double(const SegmentReport&)> m_usOf;
};

int64_t threadsOf(const SegmentReport& segment) {
    return segment.kernels.at(0).block[0];
}

/// Blocks of 64 threads are fastest, two halvings away from the default's 256. Those of 512 cannot launch.
double fastestAt64Threads(const SegmentReport& segment) {
    const int64_t threads = threadsOf(segment);
    return threads == 512 ? 0 : 100.0 + static_cast<double>(std::abs(threads - 64));
}

/// Each layer is an exp, and a kernel of its own.
Case expLayers(int layers, int64_t rows = 16) {
    Script script;
    ValueRef x = script.tensor(DType::Float, {rows, 64});
    for (int layer = 0; layer < layers; ++layer)
        x = script.op("exp", {layer == 0 ? x : script.op("segment_set", {x})});
    script.output(x);
    return script.source;
}

ScheduleSearch searchLayers(int layers, PretendTimer& timer) {
    const SegmentedGraph graph = segmentGraph(fuselens::bind(expLayers(layers)), {});
    return searchSchedules(graph, compileSegments(graph), timer);
}

TEST(TuningSearch, ClimbsToTheFastestScheduleAndTimesEqualSegmentsOnce) {
    PretendTimer timer(fastestAt64Threads);
    EXPECT_THAT(searchLayers(2, timer).choices,
                ElementsAre(ScheduleChoice{0, "threads", 64}, ScheduleChoice{1, "threads", 64}));
    EXPECT_THAT(timer.timedSegments, ElementsAre(0));
}

TEST(TuningSearch, StopsAfterOneRoundWhenTimeIsUp) {
    PretendTimer timer(fastestAt64Threads);
    timer.isInTime = false;
    EXPECT_THAT(searchLayers(1, timer).choices, ElementsAre(ScheduleChoice{0, "threads", 128}));
}

TEST(TuningSearch, KeepsTheDefaultAgainstAGainWithinNoise) {
    PretendTimer timer([](const SegmentReport& segment) { return threadsOf(segment) == 128 ? 99.0 : 100.0; });
    const ScheduleSearch search = searchLayers(1, timer);
    EXPECT_THAT(search.choices, IsEmpty());
    EXPECT_GT(search.candidates, 2);

    const std::vector<double> incumbentUs = {100, 100, 100, 100, 100};
    EXPECT_TRUE(isFasterBeyondNoise(std::vector<double>{90, 90, 90, 95, 120}, incumbentUs));
    EXPECT_FALSE(isFasterBeyondNoise(std::vector<double>{90, 90, 90, 120, 120}, incumbentUs));
}

TEST(TuningTrial, CountsTheLastLaunchesButNotTheCopiesThatRestoreInputs) {
    const Timing timing{{1111, 2222},
                        {{"a", {}, {1, 2}}, {"b", {}, {10, 20}}, {"c", {}, {100, 200}}, {"memcpy", {}, {1000, 2000}}}};
    EXPECT_THAT(samplesOfTrial(timing, 2), ElementsAre(110, 220));
    EXPECT_THAT(samplesOfTrial(timing, std::nullopt), ElementsAre(111, 222));
}

TEST(TuningTrial, RestoresAnInputThatIsOverwritten) {
    Script script;
    const ValueRef x = script.tensor(DType::Float, {3});
    script.overwrite(x, script.op("exp", {x}));
    Emulator device;
    std::array<float, 3> values = {1, 2, 3};
    const DeviceMemory memory(device, sizeof values);
    device.upload(memory.address(), values.data(), sizeof values);
    const OverwrittenInputs inputs(device, fuselens::bind(script.source), std::array{CallArgument{memory.address()}});
    device.fill(memory.address(), 0, sizeof values);
    inputs.restore();
    device.download(values.data(), memory.address(), sizeof values);
    EXPECT_THAT(values, ElementsAre(1, 2, 3));
}

/// An Emulator on which a kernel with blocks of 64 threads writes nothing, once `isFaulty` is set.
class FaultyEmulator final : public Device {
public:
    bool isFaulty = false;

    const Target& target() const override { return m_inner.target(); }
    DevicePointer allocate(int64_t bytes) override { return m_inner.allocate(bytes); }
    void release(DevicePointer memory) noexcept override { m_inner.release(memory); }
    void upload(DevicePointer to, const void* from, int64_t bytes) override { m_inner.upload(to, from, bytes); }
    void download(void* to, DevicePointer from, int64_t bytes) override { m_inner.download(to, from, bytes); }
    void copy(DevicePointer to, DevicePointer from, int64_t bytes) override { m_inner.copy(to, from, bytes); }
    void fill(DevicePointer memory, uint8_t byte, int64_t bytes) override { m_inner.fill(memory, byte, bytes); }
    std::vector<KernelHandle> load(std::span<const KernelReport* const> kernels) override {
        std::vector<KernelHandle> handles = m_inner.load(kernels);
        for (size_t i = 0; i < kernels.size(); ++i)
            if (isFaulty && kernels[i]->block[0] == 64 && !kernels[i]->spans.empty())
                handles[i] = nullptr;
        return handles;
    }
    void launch(KernelHandle kernel, std::span<const uint64_t> parameters, int64_t blocks,
                const MappedTensors& mapped) override {
        if (kernel)
            m_inner.launch(kernel, parameters, blocks, mapped);
    }
    void multiply(const MatmulCall& call, std::span<const DevicePointer> buffers, DevicePointer workspace) override {
        m_inner.multiply(call, buffers, workspace);
    }
    void synchronize() override { m_inner.synchronize(); }
    DevicePointer indexFaultRecord() override { return m_inner.indexFaultRecord(); }
    std::optional<IndexFault> takeIndexFault() override { return m_inner.takeIndexFault(); }

private:
    Emulator m_inner;
};

/// Each test has an empty cache folder of its own.
class TuneTest : public testing::Test {
protected:
    void SetUp() override {
        if (const char* cache = std::getenv("XDG_CACHE_HOME"))
            m_earlierCache = cache;
        ASSERT_NE(mkdtemp(m_folder.data()), nullptr);
        setenv("XDG_CACHE_HOME", m_folder.c_str(), 1);
    }
    void TearDown() override {
        forget();
        m_earlierCache ? setenv("XDG_CACHE_HOME", m_earlierCache->c_str(), 1) : unsetenv("XDG_CACHE_HOME");
    }
    void forget() const { std::filesystem::remove_all(m_folder); }

    FusionReport answer(const Request& request) {
        FusionReport fusion;
        Runner(nullptr, &device, &timer).answer(requestFromJson(toJson(request)), [&](const Message& message) {
            if (const auto* partial = std::get_if<Partial>(&message))
                fusion = partial->fusion;
        });
        return fusionFromJson(toJson(fusion));
    }
    FusionReport tune(const Case& source) {
        return answer({.action = Request::Action::Check, .source = source, .tune = true});
    }
    FusionReport check(const Case& source, bool useTuning = true) {
        return answer({.action = Request::Action::Check, .source = source, .useTuning = useTuning});
    }
    /// The Plan that `execute` takes in the place of its own.
    std::optional<Plan> planForExecute(const Case& source, const Target& target) {
        KernelCompiler compiler;
        return compileIfTuned({source.definition, describeInputs(source), {.target = target}}, fuselens::bind(source),
                              compiler);
    }

    FaultyEmulator device;
    PretendTimer timer{fastestAt64Threads};

private:
    std::string m_folder = std::filesystem::temp_directory_path() / "fuselens-tune-XXXXXX";
    std::optional<std::string> m_earlierCache;
};

TEST_F(TuneTest, TheWinnerIsCheckedKeptAndReplayed) {
    const Case source = expLayers(1);
    EXPECT_FALSE(check(source).source.tuning);
    EXPECT_FALSE(hasKeptTunings());

    const FusionReport tuned = tune(source);
    EXPECT_EQ(threadsOf(tuned.segments.at(0)), 64);
    EXPECT_TRUE(isRight(tuned.check.value().verdict));
    EXPECT_THAT(tuned.notes, ElementsAre(HasSubstr("Tuned: threads = 64 in segment 0")));
    EXPECT_EQ(tuned.source.tuning.value().defaultUs, 292);
    EXPECT_EQ(tuned.source.tuning.value().tunedUs, 100);

    EXPECT_EQ(check(source).source.tuning, tuned.source.tuning);
    EXPECT_EQ(threadsOf(check(tuned.source, /*useTuning=*/false).segments.at(0)), 256);
    EXPECT_EQ(threadsOf(planForExecute(source, device.target()).value().segments.at(0)), 64);
    Target otherGpu = device.target();
    otherGpu.bytesPerUs *= 2;
    EXPECT_FALSE(planForExecute(source, otherGpu));
    EXPECT_FALSE(planForExecute(expLayers(1, 32), device.target()));

    forget();
    EXPECT_FALSE(check(source).source.tuning);
    EXPECT_EQ(check(tuned.source).segments.at(0).kernels.at(0).source, tuned.segments[0].kernels[0].source);
    Case stale = tuned.source;
    stale.tuning.value().kernels = "other";
    const FusionReport untuned = check(stale);
    EXPECT_EQ(threadsOf(untuned.segments.at(0)), 256);
    EXPECT_THAT(untuned.notes, ElementsAre(HasSubstr("not followed")));
}

TEST_F(TuneTest, AWinnerThatIsNotConfirmedGivesWayToTheDefaultAndReplacesTheEarlierOne) {
    tune(expLayers(1));
    timer.wholeUs = 100;
    EXPECT_TRUE(tune(expLayers(1)).source.tuning.value().keepsDefault());
    EXPECT_FALSE(planForExecute(expLayers(1), device.target()));
}

TEST_F(TuneTest, AWrongWinnerIsRejected) {
    device.isFaulty = true;
    const FusionReport fusion = tune(expLayers(1));
    EXPECT_EQ(threadsOf(fusion.segments.at(0)), 256);
    EXPECT_TRUE(isRight(fusion.check.value().verdict));
    EXPECT_THAT(fusion.notes, Contains(HasSubstr("rejected")));
    EXPECT_FALSE(planForExecute(expLayers(1), device.target()));
}

TEST_F(TuneTest, ACutAfterAReductionWinsWhereItIsFaster) {
    Script script;
    const ValueRef total = script.op("sum", {script.tensor(DType::Float, {16, 64}), Shape{1}});
    script.output(script.op("exp", {total}));
    timer = PretendTimer([](const SegmentReport& segment) {
        const bool hasBoth =
            segment.scheduler != "pointwise" && segment.kernels.at(0).source.find("Exp(") != std::string::npos;
        return hasBoth ? 100.0 : 10.0;
    });
    EXPECT_THAT(tune(script.source).source.tuning.value().changes.cuts, ElementsAre(total.id));
    EXPECT_EQ(planForExecute(script.source, device.target()).value().segments.size(), 2);
}

TEST_F(TuneTest, AnotherSchedulerWinsWithKnobsOfItsOwn) {
    Script script;
    script.output(script.op("sum", {script.tensor(DType::Float, {64, 64}), Shape{1}}));
    timer = PretendTimer([](const SegmentReport& segment) {
        return segment.scheduler != "outer reduction" ? 100.0 : threadsOf(segment) == 256 ? 10.0 : 50.0;
    });
    const FusionReport tuned = tune(script.source);
    EXPECT_TRUE(isRight(tuned.check.value().verdict));
    EXPECT_THAT(tuned.source.tuning.value().changes.schedulers, ElementsAre(SchedulerChoice{0, "outer reduction"}));
    const SegmentReport executed = planForExecute(script.source, device.target()).value().segments.at(0);
    EXPECT_EQ(executed.scheduler, "outer reduction");
    EXPECT_EQ(threadsOf(executed), 256);
}

TEST_F(TuneTest, RemovesACutOfTheCostModelButNotOfTheUser) {
    // One kernel would leave most SMs idle while one block walks down the few columns.
    Script script;
    const ValueRef x = script.tensor(DType::Float, {4096, 16});
    script.output(script.op("div", {x, script.op("sum", {x, Shape{0}})}));
    timer = PretendTimer([](const SegmentReport&) { return 10.0; });
    ASSERT_EQ(check(script.source).segments.size(), 2);
    const FusionReport tuned = tune(script.source);
    EXPECT_EQ(tuned.segments.size(), 1);
    EXPECT_EQ(tuned.source.tuning.value().changes.merges.size(), 1);

    EXPECT_EQ(tune(expLayers(2)).segments.size(), 2);
}

TEST(TuningSearch, OffersToMoveEqualProductsTogether) {
    Script script;
    ValueRef x = script.tensor(DType::BFloat16, {4096, 128});
    std::vector<int> products;
    for (int layer = 0; layer < 3; ++layer) {
        x = script.op("linear", {x, script.tensor(DType::BFloat16, {128, 128})});
        products.push_back(x.id);
        x = layer < 2 ? script.op("cast", {script.op("relu", {x}), DType::BFloat16}) : x;
    }
    script.output(x);
    using Choices = std::vector<ImplementationChoice>;
    EXPECT_THAT(otherProductImplementations(segmentGraph(fuselens::bind(script.source), {})),
                ElementsAre(Choices{{products[0], "library"}, {products[1], "library"}},
                            Choices{{products[2], "tensor core"}}));
}

} // namespace
} // namespace fuselens
