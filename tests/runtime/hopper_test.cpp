// TMA, mbarriers and wgmma, on tiles of small integers. On an H100, these hold the emulator to the hardware.
#include "engine/index/fragments.h"
#include "engine/ir/device_helpers.h"
#include "engine/ir/rounding.h"
#include "engine/platform/error.h"
#include "engine/runtime/targets.h"
#include "tests/emulator/device_test.h"
#include "tests/runtime/handwritten.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

namespace fuselens {
namespace {

class Hopper : public testing::TestWithParam<Backend> {
protected:
    void SetUp() override {
        m_device = makeDevice(GetParam(), Target());
        if (!m_device || m_device->target().arch != hopperArch)
            GTEST_SKIP() << "this needs an sm_90 GPU";
    }
    Device& device() { return *m_device; }

private:
    std::shared_ptr<Device> m_device;
};

struct TileCase {
    DType type;
    int columns;
    int rowBytes;
    bool transposesLeft;
    bool transposesRight;
    bool isLeftInRegisters = false;
};

/// The tile is 64 deep, of which the tensors have only this much, so that TMA must fill in zeros.
constexpr int tileDepth = 56;

int leftElement(int row, int k) {
    return (row * 5 + k * 3) % 17 - 8;
}

int rightElement(int column, int k) {
    return (k * 7 + column * column) % 19 - 9;
}

/// An operand of `lines` rows or columns, with k innermost unless it is transposed.
std::vector<uint16_t> operandOf(DType type, int lines, bool isTransposed, int (*element)(int, int)) {
    std::vector<uint16_t> elements(static_cast<size_t>(lines) * tileDepth);
    for (int line = 0; line < lines; ++line)
        for (int k = 0; k < tileDepth; ++k)
            storeElement(type, elements.data(), isTransposed ? k * lines + line : line * tileDepth + k,
                         int64_t{element(line, k)});
    return elements;
}

TensorMap mapOf(int buffer, const TileCase& tile, int lines, bool isTransposed) {
    const Shape sizes = isTransposed ? Shape{tileDepth, lines} : Shape{lines, tileDepth};
    return {{buffer, tile.type, sizes, denseStrides(sizes)}, {isTransposed ? 64 : lines, tile.rowBytes / 2}};
}

KernelReport tileKernel(const TileCase& tile) {
    const std::string constants =
        fmt::format("using T = {}; constexpr int columns = {}, rowBytes = {};"
                    "constexpr bool transposesLeft = {}, transposesRight = {}, inRegisters = {};",
                    cudaNameOf(tile.type), tile.columns, tile.rowBytes, tile.transposesLeft, tile.transposesRight,
                    tile.isLeftInRegisters);
    KernelReport kernel = handwritten("tile", 1, 128,
                                      R"((const __grid_constant__ TensorMap leftMap,
                                                          const __grid_constant__ TensorMap rightMap, float* out) {
        extern __shared__ __align__(1024) unsigned char shared[];)" +
                                          constants + R"(
        constexpr int width = rowBytes / 2;
        unsigned char *left = shared, *right = shared + 8192;
        Mbarrier& full = *reinterpret_cast<Mbarrier*>(right + columns * 128);
        if (threadIdx.x == 0) {
            full.init(1);
            publishMbarriers();
            full.arriveAndExpect((64 + columns) * 128);
            for (int at = 0; at < 64; at += width)
                loadBox(left + at * 128, leftMap, full, 0, at);
            for (int at = 0; at < (transposesRight ? columns : 64); at += width)
                loadBox(right + at * 2 * (transposesRight ? 64 : columns), rightMap, full, 0, at);
        }
        __syncthreads();
        full.wait(0);
        const auto offset = [](int k, int lines, bool isTransposed) {
            return isTransposed ? k * rowBytes : k / width * lines * rowBytes + k % width * 2;
        };
        unsigned words[4][4];
        const unsigned row = threadIdx.x / 32 * 16 + threadIdx.x % 16;
        for (int k = 0; k < 64; k += 16)
            loadMatrices<false>(words[k / 16],
                                left + swizzled<rowBytes>(offset(k, 64, false) + row * rowBytes + (threadIdx.x & 16)));
        float sums[columns / 2];
        beginProducts();
#pragma unroll
        for (int k = 0; k < 64; k += 16) {
            const auto a = describeTile<rowBytes>(left, 64 * rowBytes) + offset(k, 64, transposesLeft) / 16;
            const auto b = describeTile<rowBytes>(right, 64 * rowBytes) + offset(k, columns, transposesRight) / 16;
            if constexpr (inRegisters)
                multiplyTiles<transposesRight>(sums, words[k / 16], b, k > 0, T{});
            else
                multiplyTiles<transposesLeft, transposesRight>(sums, a, b, k > 0, T{});
        }
        commitProducts();
        waitForProducts<0>();
        keepInRegisters(sums);
#pragma unroll
        for (int i = 0; i < columns / 2; ++i)
            out[threadIdx.x * columns / 2 + i] = sums[i];
    })",
                                      (64 + tile.columns) * 128 + 8);
    kernel.source = helpersFor(kernel.source) + kernel.source;
    return kernel;
}

TEST_P(Hopper, MultipliesTilesThatTmaLoaded) {
    using enum DType;
    const std::vector<TileCase> tiles = {
        {BFloat16, 256, 128, false, false}, {Half, 192, 128, true, true},   {BFloat16, 128, 128, false, true, true},
        {Half, 96, 64, false, false, true}, {BFloat16, 64, 64, true, true}, {Half, 32, 32, true, false},
    };
    std::vector<KernelReport> kernels;
    std::ranges::transform(tiles, std::back_inserter(kernels), tileKernel);
    std::vector<const KernelReport*> listed;
    std::ranges::transform(kernels, std::back_inserter(listed), [](const KernelReport& kernel) { return &kernel; });
    const std::vector<KernelHandle> handles = device().load(listed);
    for (size_t number = 0; number < tiles.size(); ++number) {
        const TileCase& tile = tiles[number];
        const DeviceMemory left = uploaded(device(), operandOf(tile.type, 64, tile.transposesLeft, leftElement));
        const DeviceMemory right =
            uploaded(device(), operandOf(tile.type, tile.columns, tile.transposesRight, rightElement));
        std::vector<float> expected(size_t{64} * tile.columns);
        const DeviceMemory out(device(), sizeof(float) * expected.size());
        const std::array maps = {mapOf(0, tile, 64, tile.transposesLeft),
                                 mapOf(1, tile, tile.columns, tile.transposesRight)};
        device().launch(handles[number], std::array{out.address()}, 0,
                        {maps, std::array{left.address(), right.address()}});

        const int count = tile.columns / 2;
        for (int i = 0; i < std::ssize(expected); ++i)
            for (int k = 0; k < tileDepth; ++k)
                expected[i] += float(leftElement(coordinateOf(sumFragment.row, i / count, i % count), k) *
                                     rightElement(coordinateOf(sumFragment.column, i / count, i % count), k));
        EXPECT_TRUE(downloaded<float>(device(), out.address(), expected.size()) == expected) << tile.columns;
    }
}

FUSELENS_ON_EVERY_DEVICE(Hopper);

TEST(HopperKernels, GetTheSuffixOnlyForWgmma) {
    EXPECT_EQ(archNameFor(tileKernel({DType::Half, 64, 128, false, false}).source, 90), "sm_90a");
    EXPECT_EQ(archNameFor(helpersFor("loadBox multiplyFragments"), 90), "sm_90");
}

TEST(HopperKernels, ThatWaitForAMissingArrivalFailInTheEmulator) {
    KernelReport kernel = handwritten("stuck", 1, 32, R"(() {
        extern __shared__ __align__(16) unsigned char shared[];
        Mbarrier& barrier = *reinterpret_cast<Mbarrier*>(shared);
        if (threadIdx.x == 0)
            barrier.init(33);
        __syncthreads();
        barrier.arrive();
        barrier.wait(0);
    })",
                                      8);
    kernel.source = helpersFor(kernel.source) + kernel.source;
    Emulator emulator;
    emulator.launch(loadOne(emulator, kernel), {});
    EXPECT_THAT([&] { emulator.synchronize(); }, testing::ThrowsMessage<Error>(testing::HasSubstr("Deadlock")));
}

} // namespace
} // namespace fuselens
