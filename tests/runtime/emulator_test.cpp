// The emulator is only worth trusting if it catches each kind of fault, so each is planted here.
#include "engine/platform/error.h"
#include "tests/emulator/emulator.h"
#include "tests/runtime/handwritten.h"

#include <gmock/gmock.h>

#include <numeric>

namespace fuselens {
namespace {

using testing::AllOf;
using testing::HasSubstr;

constexpr int elements = 64;

KernelReport kernelWith(const std::string& body, int blocks = 1, int cluster = 1) {
    return handwritten("planted", blocks, elements, R"((float* __restrict__ data) {
    extern __shared__ __align__(16) unsigned char shared[];
    float* tile = (float*)shared;
    const int i = threadIdx.x;
    )" + body + "\n}",
                       elements * sizeof(float), cluster);
}

std::vector<float> run(const KernelReport& kernel, uint64_t seed = 1) {
    Emulator emulator(smallTarget(), seed);
    std::vector<float> values(elements);
    std::iota(values.begin(), values.end(), 0.0F);
    const DeviceMemory data = uploaded(emulator, values);
    emulator.launch(loadOne(emulator, kernel), std::array{data.address()});
    return downloaded<float>(emulator, data.address(), elements);
}

std::string faultOf(const KernelReport& kernel) {
    try {
        run(kernel);
    } catch (const Error& error) {
        return error.what();
    }
    return "no fault";
}

TEST(Emulator, NamesTheThreadAndLineOfAnAccessOutOfBounds) {
    EXPECT_THAT(faultOf(kernelWith("data[i + 1] = 0;")),
                AllOf(HasSubstr("heap-buffer-overflow"), HasSubstr("thread (63, 0, 0)"), HasSubstr("planted.cu:5")));
}

TEST(Emulator, BoundsSharedMemoryAndLocalArrays) {
    EXPECT_THAT(faultOf(kernelWith("data[i] = tile[i - 1];")), HasSubstr("heap-buffer-overflow"));
    EXPECT_THAT(faultOf(kernelWith("float held[4] = {}; data[i] = held[i % 5];")), HasSubstr("index 4 out of bounds"));
}

TEST(Emulator, CatchesAMisalignedVector) {
    EXPECT_THAT(
        faultOf(kernelWith("struct alignas(16) V { float x[4]; }; V v = *(const V*)(data + 2); tile[i] = v.x[0];")),
        HasSubstr("misaligned"));
}

TEST(Emulator, CatchesAnIndexThatOverflows) {
    EXPECT_THAT(faultOf(kernelWith("data[i] = i * (1 << 26);")), HasSubstr("signed integer overflow"));
}

TEST(Emulator, ReportsDivergentBarriers) {
    EXPECT_THAT(faultOf(kernelWith("if (i < 40) __syncthreads();")),
                HasSubstr("40 of 64 threads reached __syncthreads"));
    EXPECT_THAT(faultOf(kernelWith("if (i < 32) __syncthreads();\n else __syncthreads();")), HasSubstr("divergent"));
    EXPECT_THAT(faultOf(kernelWith("if (i > 0) __shfl_xor_sync(~0u, i, 1);")), HasSubstr("31 of 32 threads"));
}

TEST(Emulator, AMissingBarrierReadsPoison) {
    const auto hasNan = testing::Contains(testing::IsNan());
    EXPECT_THAT(run(kernelWith("tile[i] = data[i]; __syncwarp(); data[i] = tile[63 - i];")), hasNan);
    EXPECT_THAT(run(kernelWith("tile[i] = data[i]; __syncthreads(); data[i] = tile[63 - i];")), testing::Not(hasNan));
}

TEST(Emulator, TheSeedDecidesTheOrderOfBlocks) {
    const KernelReport order = kernelWith("if (i == 0) data[int(++data[0])] = blockIdx.x;", 32);
    EXPECT_EQ(run(order, 1), run(order, 1));
    EXPECT_NE(run(order, 1), run(order, 2));
}

TEST(Emulator, AnAsynchronousCopyLandsOnlyOnceItIsWaitedFor) {
    const auto waitingFor = [](const std::string& pending) {
        return kernelWith(R"(if (i > 0) return;
            emulatedCopyAsync(tile, data + 4, 16); emulatedCopyCommit();
            emulatedCopyAsync(tile + 4, data + 8, 16); emulatedCopyCommit();
            emulatedCopyWait()" +
                          pending + "); data[0] = tile[1];");
    };
    EXPECT_EQ(run(waitingFor("1"))[0], 5);
    EXPECT_THAT(faultOf(waitingFor("2")), HasSubstr("use-after-poison"));
    EXPECT_THAT(faultOf(kernelWith("emulatedCopyAsync(tile, data + 1, 16);")), HasSubstr("misaligned"));
}

TEST(Emulator, ABlockMustOutliveReadsOfItsSharedMemory) {
    const std::string exchange = R"(tile[i] = blockIdx.x + 1; emulatedClusterSync();
        data[i] += *(float*)emulatedClusterShared(tile + i, 1 - blockIdx.x % 2);)";
    EXPECT_EQ(run(kernelWith(exchange + "emulatedClusterSync();", 4, 2))[7], 7 + 1 + 2 + 3 + 4);
    EXPECT_THAT(faultOf(kernelWith(exchange, 4, 2)), HasSubstr("has exited"));
}

TEST(Emulator, RefusesLaunchesThatAGpuWould) {
    KernelReport kernel = kernelWith("");
    kernel.sharedBytes = smallTarget().sharedPerBlock + 1;
    EXPECT_THAT(faultOf(kernel), HasSubstr("too little shared memory"));
    kernel.block[0] *= 2;
    EXPECT_THAT(faultOf(kernel), HasSubstr("launch bounds"));
    EXPECT_THAT(faultOf(handwritten("two", 1, 1, "(float*, double) {}")), HasSubstr("takes 2 parameters, not 1"));
    EXPECT_THAT(faultOf(kernelWith("undeclared();")), HasSubstr("undeclared"));
}

TEST(Emulator, InvertsTheErrorFunctions) {
    const KernelReport kernel = kernelWith(R"(
        const double x = (i - 31.5) / 32, tail = pow(10.0, -4.0 * i);
        data[i] = fabs(erf(erfinv(x)) / x - 1) + fabs(erfc(erfcinv(tail)) / tail - 1);)");
    EXPECT_THAT(run(kernel), testing::Each(testing::Lt(1e-12)));
}

} // namespace
} // namespace fuselens
