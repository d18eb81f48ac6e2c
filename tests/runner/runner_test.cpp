#include "engine/report/channel.h"
#include "engine/report/json.h"
#include "engine/report/validate.h"
#include "engine/runner/open_fusion.h"
#include "engine/runner/runner.h"
#include "engine/runner/serve.h"
#include "tests/emulator/device_test.h"
#include "tests/runner/example_cases.h"

#include <gmock/gmock.h>

#include <future>
#include <sys/socket.h>

namespace fuselens {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsSupersetOf;
using testing::Key;
using Action = Request::Action;

Request requestFor(Action action, Case source = sumAndView()) {
    return {.action = action, .source = std::move(source), .useCache = false};
}

Partial lastPartial(Runner&& runner, const Request& request) {
    Partial last;
    runner.answer(request, [&](const Message& message) {
        if (const auto* partial = std::get_if<Partial>(&message))
            last = *partial;
    });
    validate(last.fusion);
    return last;
}

/// Computes sumAndView() in host memory, with `error` added to the first sum.
class HostPeers : public Peers {
public:
    explicit HostPeers(std::optional<float> error) : m_error(error) {}

    std::unique_ptr<Peer> create(const std::string&, const Case&, std::span<const DevicePointer> storages,
                                 bool) override {
        if (!m_error)
            throw std::runtime_error("it is broken");
        return std::make_unique<Adder>(storages, *m_error);
    }
    std::map<std::string, std::string> environment() override { return {{"torch", "pretend"}}; }

private:
    struct Adder : Peer {
        Adder(std::span<const DevicePointer> inputs, float error) : storages(inputs) { sums[0] = error; }
        void execute() override {
            for (size_t i = 0; i < sums.size(); ++i)
                sums[i] += reinterpret_cast<float*>(storages[0])[i] + reinterpret_cast<float*>(storages[1])[i];
        }
        std::vector<PeerTensor> outputs() override {
            return {{reinterpret_cast<DevicePointer>(sums.data()), DType::Float, {6, 8}, {8, 1}},
                    {storages[0], DType::Float, {8, 6}, {1, 8}}};
        }
        std::span<const DevicePointer> storages;
        std::array<float, 48> sums{};
    };

    std::optional<float> m_error;
};

TEST(Runner, InspectsForANamedArchitecture) {
    Request request = requestFor(Action::Inspect);
    request.arch = "sm_80";
    request.listings = true;
    const auto [fusion, environment, files] = lastPartial(Runner(nullptr), request);
    EXPECT_EQ(environment.at("arch"), "sm_80");
    EXPECT_EQ(fusion.launches, 1);
    EXPECT_EQ(fusion.distinctKernels, 1);
    EXPECT_EQ(fusion.compiles.value().misses.size(), 1);
    ASSERT_EQ(fusion.outputs.size(), 2);
    EXPECT_EQ(fusion.ops[fusion.outputs[0].op].variable, "total");
    EXPECT_EQ(fusion.outputs[1].shape, (Shape{8, 6}));
    EXPECT_EQ(fusion.outputs[1].viewOfInput, 0);
    const KernelReport& kernel = fusion.segments.at(0).kernels.at(0);
    EXPECT_GT(kernel.registers, 0);
    EXPECT_THAT(kernel.ptx, HasSubstr(".target sm_80"));
    EXPECT_THAT(fusion.hostMs, IsSupersetOf({Key("import"), Key("segment"), Key("compile")}));
    EXPECT_FALSE(fusion.check);
}

Case tooLargeToAllocate() {
    Case source = sumAndView();
    for (int slot = 0; slot < 2; ++slot) {
        source.inputs[slot].sizes[0] = int64_t{1} << 34;
        source.storages[slot].count = elementCount(source.inputs[slot].sizes);
    }
    return source;
}

TEST(Runner, InspectsInputsTooLargeToAllocate) {
    Request request = requestFor(Action::Inspect, tooLargeToAllocate());
    request.compile = false;
    const auto [fusion, environment, files] = lastPartial(Runner(nullptr), request);
    EXPECT_EQ(fusion.compulsoryBytes, int64_t{3 * 8 * 4} << 34);
    EXPECT_FALSE(fusion.segments.at(0).kernels.at(0).registers);
    EXPECT_FALSE(fusion.hostMs.contains("compile") || environment.contains("nvrtc"));
}

Request checkOnCpuOf(Case source) {
    Request request = requestFor(Action::Check, std::move(source));
    request.onCpu = true;
    request.compile = false;
    return request;
}

TEST(Runner, OffersASmallerSizeForACheckThatCannotFit) {
    EXPECT_THAT([] { lastPartial(Runner(nullptr), checkOnCpuOf(tooLargeToAllocate())); },
                testing::ThrowsMessage<Error>(AllOf(HasSubstr("GiB) of memory"), HasSubstr("--resize 17179869184="))));
}

TEST(Runner, ChecksAgainWithPositiveInputsWhereMostResultsAreNan) {
    Case source{.definition = {.name = "logarithm", .valueNames = {"x", "y"}}};
    addInput(source, {-1}, {256});
    source.storages[0].first = -9.0;
    source.definition.statements.push_back({"log", {{"a", value(0)}}, {1}, 2});
    source.definition.statements.push_back({"add_output", {{"output", value(1)}}, {}, 3});
    const CheckReport check = lastPartial(Runner(nullptr), checkOnCpuOf(source)).fusion.check.value();
    EXPECT_LT(check.verdict, Verdict::Wrong);
    EXPECT_THAT(check.notes, AllOf(Contains(HasSubstr("mostly NaN")), Contains(HasSubstr("It was right there too."))));
}

Request onCpuAgainstEager() {
    Request request = checkOnCpuOf(sumAndView());
    request.against = {"eager"};
    return request;
}

TEST(Runner, MeasuresThePeersErrorBesideItsOwn) {
    HostPeers peers(1.0F);
    const auto [fusion, environment, files] = lastPartial(Runner(&peers), onCpuAgainstEager());
    const CheckReport& check = fusion.check.value();
    EXPECT_EQ(check.ran, "interpreter");
    EXPECT_GT(check.outputs.at(0).eagerError, 0.01);
    EXPECT_EQ(check.outputs.at(1).eagerError, 0);
    EXPECT_EQ(environment.at("torch"), "pretend");
}

TEST(Runner, APeerThatFailsIsOnlyANote) {
    HostPeers peers(std::nullopt);
    const FusionReport fusion = lastPartial(Runner(&peers), onCpuAgainstEager()).fusion;
    EXPECT_LE(fusion.check.value().verdict, Verdict::Rounding);
    EXPECT_THAT(fusion.notes, ElementsAre("Eager PyTorch was left out: it is broken"));
}

class RunnerOn : public DeviceTest {};

TEST_P(RunnerOn, ChecksKernels) {
    const CheckReport check = lastPartial(Runner(nullptr, &device()), requestFor(Action::Check)).fusion.check.value();
    EXPECT_EQ(check.ran, "kernels");
    EXPECT_LE(check.verdict, Verdict::Rounding);
}

TEST_P(RunnerOn, DrawsRandomIndicesInRangeAndRefusesOthersThatAreNot) {
    Case source;
    addInput(source, {-1}, {4});
    addInput(source, {-1}, {50});
    auto& statements = source.definition.statements;
    statements[1].arguments["dtype"] = {DType::Int};
    statements.push_back({"gather", {{"arg", value(0)}, {"index", value(1)}, {"dim", {Scalar{int64_t{0}}}}}, {2}, 3});
    statements.push_back({"add_output", {{"output", value(2)}}, {}, 4});
    source.inputs[1].type = DType::Int;
    device().takeIndexFault(); // The GPU is shared with earlier tests.
    source.storages[1] = {.type = DType::Int, .count = 50, .first = int64_t{0}, .second = int64_t{1000}};
    const FusionReport fusion = lastPartial(Runner(nullptr, &device()), requestFor(Action::Check, source)).fusion;
    EXPECT_EQ(fusion.check.value().verdict, Verdict::Exact);
    EXPECT_THAT(fusion.notes, ElementsAre(HasSubstr("drawn from [0, 4)")));
    EXPECT_FALSE(device().takeIndexFault());

    source.storages[1] = {StorageRecipe::Fill::Range, DType::Int, 50, int64_t{0}, int64_t{1}};
    EXPECT_THAT([&] { lastPartial(Runner(nullptr, &device()), requestFor(Action::Check, source)); },
                testing::ThrowsMessage<Error>("index 49 is out of range for an axis of size 4, in the op at line 3"));
}

FUSELENS_ON_EVERY_DEVICE(RunnerOn);

TEST(Runner, ProfilesOnTheGpu) {
    if (const auto reason = whyNoGpu())
        GTEST_SKIP() << *reason;
    const auto [fusion, environment, files] = lastPartial(Runner(nullptr), requestFor(Action::Profile));
    EXPECT_THAT(fusion.timings, ElementsAre(Key("copy"), Key("fuselens")));
    EXPECT_EQ(fusion.timings.at("fuselens").samplesUs.size(), 15);
    EXPECT_EQ(fusion.timings.at("fuselens").activities.at(0).segment, 0);
    EXPECT_THAT(fusion.callUs, ElementsAre(Key("first_call"), Key("new_shape"), Key("steady_state")));
    EXPECT_THAT(environment, IsSupersetOf({Key("device"), Key("driver"), Key("cupti"), Key("nvrtc")}));
}

TEST(NewBatch, ShortensEveryOpenLeadingAxisOfTheBatchsSize) {
    Case source;
    addInput(source, {6, -1}, {6, 8});
    EXPECT_FALSE(withSmallerBatch(source));
    addInput(source, {-1, -1}, {6, 8});
    addInput(source, {-1}, {8});
    addInput(source, {-1}, {6});
    source.definition.statements.push_back({.op = "add_output", .arguments = {{"output", {ValueRef{1}}}}});
    const auto sized = [](const Shape& sizes) { return testing::Field(&InputDescription::sizes, sizes); };
    EXPECT_THAT(withSmallerBatch(source).value(), ElementsAre(sized({6, 8}), sized({5, 8}), sized({8}), sized({5})));
}

class Serve : public testing::Test {
protected:
    void SetUp() override {
        ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, m_ends.data()), 0);
        channel = Channel(m_ends[0]);
        m_exitCode = std::async(std::launch::async, serve, m_ends[1], nullptr);
    }
    void TearDown() override {
        close(m_ends[0]);
        EXPECT_EQ(m_exitCode.get(), 0);
        close(m_ends[1]);
    }

    /// Nothing for Done.
    std::optional<Failure> ending() {
        while (true) {
            const Message message = messageFromJson(channel.receiveLine().value());
            if (const auto* progress = std::get_if<Progress>(&message))
                phases.push_back(progress->phase);
            if (const auto* failure = std::get_if<Failure>(&message))
                return *failure;
            if (std::holds_alternative<Done>(message))
                return std::nullopt;
        }
    }

    Channel channel;
    std::vector<std::string> phases;

private:
    std::array<int, 2> m_ends{};
    std::future<int> m_exitCode;
};

TEST_F(Serve, CarriesOnAfterBadRequests) {
    channel.sendLine("not JSON");
    EXPECT_EQ(ending().value().kind, ErrorKind::BadInput);

    channel.send(requestFor(Action::Inspect, sumAndView({5, 8})));
    const Failure mismatch = ending().value();
    EXPECT_EQ(mismatch.kind, ErrorKind::BadInput);
    EXPECT_EQ(mismatch.line, 3);

    Request request = requestFor(Action::Inspect);
    request.against = {"jax"};
    channel.send(request);
    EXPECT_THAT(ending().value().message, HasSubstr("jax"));

    channel.send(requestFor(Action::Inspect));
    EXPECT_FALSE(ending());
    EXPECT_THAT(phases, Contains("compile"));
}

TEST_F(Serve, SaysWhatWorksWithNoGpu) {
    if (!whyNoGpu())
        GTEST_SKIP() << "there is a GPU";
    for (const Action action : {Action::Check, Action::Profile}) {
        channel.send(requestFor(action));
        const Failure failure = ending().value();
        EXPECT_EQ(failure.kind, ErrorKind::Missing);
        EXPECT_THAT(failure.message, AllOf(HasSubstr(*whyNoGpu()), HasSubstr("--device cpu")));
        EXPECT_FALSE(failure.isOutOfMemory);
    }
}

TEST_F(Serve, TellsAShortageOfMemoryFromAMissingPart) {
    const Shape terabyte = {1 << 19, 1 << 19};
    Case source;
    addInput(source, {-1, -1}, terabyte);
    source.definition.statements.push_back({"add", {{"a", value(0)}, {"b", value(0)}}, {1}, 2});
    source.definition.statements.push_back({"add_output", {{"output", value(1)}}, {}, 3});
    Request request = requestFor(Action::Check, source);
    request.onCpu = true;
    request.compile = false;
    channel.send(request);
    const Failure failure = ending().value();
    EXPECT_EQ(failure.kind, ErrorKind::Missing) << failure.message;
    EXPECT_TRUE(failure.isOutOfMemory);
}

} // namespace
} // namespace fuselens
