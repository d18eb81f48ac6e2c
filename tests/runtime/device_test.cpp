// What every Device must do alike. On a machine with a GPU, these also hold the emulator to the real thing.
#include "tests/emulator/device_test.h"
#include "engine/index/fragments.h"
#include "engine/ir/device_helpers.h"
#include "engine/ir/rounding.h"
#include "engine/platform/error.h"
#include "tests/runtime/handwritten.h"

#include <gmock/gmock.h>

#include <bit>

namespace fuselens {
namespace {

using testing::ElementsAre;

class AnyDevice : public DeviceTest {};

TEST_P(AnyDevice, MovesBytes) {
    const DeviceMemory memory = uploaded<uint8_t>(device(), {1, 2, 3, 4, 5, 6});
    const DeviceMemory empty(device(), 0);
    EXPECT_EQ(memory.address() % 256, 0);
    device().copy(memory.address() + 4, memory.address(), 2);
    device().fill(memory.address() + 1, 9, 2);
    device().fill(empty.address(), 9, 0);
    EXPECT_THAT(downloaded<uint8_t>(device(), memory.address(), 6), ElementsAre(1, 9, 9, 4, 1, 2));
}

TEST_P(AnyDevice, ShufflesWithinGroupsOfLanes) {
    const KernelReport kernel = handwritten("shuffles", 1, 64, R"((long long* out) {
        const int i = threadIdx.x;
        out[4 * i] = __shfl_sync(~0u, i, 11, 8);
        out[4 * i + 1] = __shfl_up_sync(~0u, float(i), 3, 16);
        out[4 * i + 2] = __shfl_down_sync(~0u, double(i), 3, 16);
        out[4 * i + 3] = __shfl_xor_sync(~0u, (long long)i << 40, 5) >> 40;
    })");
    const DeviceMemory out(device(), 256 * sizeof(int64_t));
    device().launch(loadOne(device(), kernel), std::array{out.address()});
    std::vector<int64_t> expected;
    for (int i = 0; i < 64; ++i)
        expected.insert(expected.end(), {i / 8 * 8 + 3, i % 16 < 3 ? i : i - 3, i % 16 > 12 ? i : i + 3, i ^ 5});
    EXPECT_EQ(downloaded<int64_t>(device(), out.address(), 256), expected);
}

// The right operand's rows 12 to 15 are filled with zeros. Both operands pass through swizzled tiles.
TEST_P(AnyDevice, MultipliesOnTensorCoresInTheFragmentLayouts) {
    if (device().target().arch < 80)
        GTEST_SKIP() << "this GPU has no 16 x 8 x 16 products";
    constexpr int side = 16;
    const auto left = [](int row, int k) { return (row * 5 + k * 3) % 17 - 8; };
    const auto right = [](int k, int column) { return (k * 7 + column * column) % 19 - 9; };
    for (const auto& [type, name] : {std::pair{DType::Half, "Half"}, {DType::BFloat16, "BFloat16"}}) {
        std::vector<uint16_t> operands(2 * side * side);
        for (int i = 0; i < side * side; ++i) {
            storeElement(type, operands.data(), i, int64_t{left(i / side, i % side)});
            storeElement(type, operands.data(), side * side + i, int64_t{right(i / side, i % side)});
        }
        KernelReport kernel = handwritten("fragments", 1, 32,
                                          R"((const unsigned char* in, float* out) {
            extern __shared__ __align__(16) unsigned char shared[];
            const unsigned t = threadIdx.x;
            for (unsigned at = t * 16; at < 1024; at += 512)
                copyOrZeroAsync(shared + swizzled<32>(at), in + at, at < 512 + 12 * 32);
            commitCopies();
            waitForCopies<0>();
            __syncthreads();
            unsigned left[4], right[4];
            loadMatrices<false>(left, shared + swizzled<32>(t % 16 * 32 + t / 16 * 16));
            loadMatrices<true>(right, shared + swizzled<32>(512 + t % 16 * 32 + t / 16 * 16));
            float sums[8] = {};
            for (int half = 0; half < 2; ++half)
                multiplyFragments(sums + 4 * half, left, right + 2 * half, )" +
                                              std::string(name) + R"({});
            for (int i = 0; i < 8; ++i)
                out[t * 8 + i] = sums[i];
        })",
                                          1024);
        kernel.source = helpersFor(kernel.source) + kernel.source;
        const DeviceMemory in = uploaded(device(), operands);
        const DeviceMemory out(device(), sizeof(float) * side * side);
        device().launch(loadOne(device(), kernel), std::array{in.address(), out.address()});

        std::vector<float> expected(side * side);
        for (int i = 0; i < side * side; ++i)
            for (int k = 0; k < 12; ++k)
                expected[i] += float(left(coordinateOf(sumFragment.row, i / 8, i % 8), k) *
                                     right(k, coordinateOf(sumFragment.column, i / 8, i % 8)));
        EXPECT_EQ(downloaded<float>(device(), out.address(), expected.size()), expected) << name;
    }
}

TEST_P(AnyDevice, GivesAClusterAllItsSharedMemory) {
    if (device().target().largestCluster < 4)
        GTEST_SKIP() << "this GPU has no clusters";
    const int64_t bytes = device().target().sharedPerBlock;
    KernelReport kernel = handwritten("neighbours", 8, 32, R"((int* out, long long last) {
        extern __shared__ __align__(16) unsigned char shared[];
        int* mine = (int*)shared + last;
        if (threadIdx.x == 0) *mine = blockIdx.x;
        clusterSync();
        if (threadIdx.x == 1) out[blockIdx.x] = *inBlock(mine, (blockIdx.x + 1) % 4);
        clusterSync();
    })",
                                      bytes, 4);
    kernel.source = R"(
        #ifdef __CUDA_ARCH__
        __device__ void clusterSync() { asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory"); }
        __device__ int* inBlock(int* at, unsigned rank) {
            asm("mapa.u64 %0, %0, %1;" : "+l"(at) : "r"(rank));
            return at;
        }
        #else
        void clusterSync() { emulatedClusterSync(); }
        int* inBlock(int* at, unsigned rank) { return (int*)emulatedClusterShared(at, rank); }
        #endif
    )" + kernel.source;
    const DeviceMemory out(device(), 8 * sizeof(int));
    device().launch(loadOne(device(), kernel), std::array<uint64_t, 2>{out.address(), bytes / sizeof(int) - 1});
    EXPECT_THAT(downloaded<int>(device(), out.address(), 8), ElementsAre(1, 2, 3, 0, 5, 6, 7, 4));
}

/// For values that the type holds exactly.
std::vector<char> encoded(DType type, const std::vector<double>& values) {
    std::vector<char> bytes;
    const auto append = [&](auto value) {
        const auto parts = std::bit_cast<std::array<char, sizeof value>>(value);
        bytes.insert(bytes.end(), parts.begin(), parts.end());
    };
    for (const double value : values) {
        switch (type) {
        case DType::Half: append(static_cast<_Float16>(value)); break;
        case DType::BFloat16: append(static_cast<uint16_t>(std::bit_cast<uint32_t>(float(value)) >> 16)); break;
        case DType::Float: append(static_cast<float>(value)); break;
        default: append(value);
        }
    }
    return bytes;
}

/// All three operands are views of `values`, and the product must be exact.
void expectProduct(Device& device, MatmulCall call, const std::vector<double>& values) {
    const auto at = [&](const TensorRef& tensor, int64_t batch, int64_t row, int64_t column) {
        return values.at(tensor.offset + batch * tensor.strides[0] + row * tensor.strides[1] +
                         column * tensor.strides[2]);
    };
    const Shape sizes = {call.left.sizes[0], call.left.sizes[1], call.right.sizes[2]};
    std::vector<double> expected;
    for (int64_t i = 0; i < elementCount(sizes); ++i) {
        const int64_t batch = i / sizes[2] / sizes[1];
        double sum = call.bias ? values.at(call.bias->offset + i % sizes[2]) : 0;
        sum += call.residual ? values.at(call.residual->offset + i) : 0;
        for (int64_t k = 0; k < call.left.sizes[2]; ++k)
            sum += at(call.left, batch, i / sizes[2] % sizes[1], k) * at(call.right, batch, k, i % sizes[2]);
        expected.push_back(sum);
    }
    const DType type = call.left.type;
    call.result = {1, type, sizes, denseStrides(sizes)};
    const DeviceMemory operands = uploaded(device, encoded(type, values));
    const DeviceMemory result(device, expected.size() * bytesOf(type));
    const DeviceMemory workspace(device, device.workspaceBytes());
    device.multiply(call, std::array{operands.address(), result.address()}, workspace.address());
    EXPECT_TRUE(downloaded<char>(device, result.address(), result.bytes()) == encoded(type, expected));
}

TEST_P(AnyDevice, MultipliesEveryTypeAndLayout) {
    std::vector<double> values(2048);
    for (size_t i = 0; i < values.size(); ++i)
        values[i] = static_cast<double>(i * i * 7 % 11 % 3 + 1);
    // Aligned, odd with padded and shifted operands, and vectors.
    for (const auto [m, n, k, slack] :
         {std::array<int64_t, 4>{16, 24, 8, 0}, {5, 7, 3, 1}, {1, 6, 4, 0}, {6, 1, 1, 3}}) {
        for (const DType type : {DType::Half, DType::BFloat16, DType::Float, DType::Double}) {
            for (int variant = 0; variant < 16; ++variant) {
                SCOPED_TRACE(testing::Message() << nameOf(type) << " " << m << "x" << n << ", variant " << variant);
                const int64_t batch = variant & 1 ? 3 : 1;
                const Shape left = variant & 2 ? Shape{256, 1, m + slack} : Shape{256, k + slack, 1};
                const Shape right = variant & 4 ? Shape{0, 1, k + slack} : Shape{256, n + slack, 1};
                MatmulCall call{{0, type, {batch, m, k}, left, slack}, {0, type, {batch, k, n}, right, 768 + slack}};
                if (variant & 8)
                    call.bias = {0, type, {n}, {1}, 1536 + slack};
                expectProduct(device(), call, values);
                // The compiler gives a product both a bias and a residual only in these cases.
                call.residual = {0, type, {batch, m, n}, {m * n, n, 1}, 64};
                if (!call.bias || (type != DType::Double && slack == 0 && m > 1 && batch == 1))
                    expectProduct(device(), call, values);
            }
        }
    }
}

TEST_P(AnyDevice, MultipliesFloatsWithAllTheirBits) {
    // TF32 keeps 10 bits of mantissa, and would round each of these to 1.
    constexpr int64_t size = 128;
    std::vector<double> values(size * size, 1 + 1.0 / 4096);
    values.resize(2 * size * size, 1);
    const Shape sizes = {1, size, size};
    const TensorRef left{0, DType::Float, sizes, denseStrides(sizes)};
    expectProduct(device(), {left, {0, DType::Float, sizes, left.strides, size * size}}, values);
}

TEST_P(AnyDevice, NamesTheBytesThatDoNotFit) {
    EXPECT_THAT([&] { device().allocate(int64_t{1} << 44); },
                testing::ThrowsMessage<Error>(
                    testing::HasSubstr(GetParam() == Backend::Gpu ? "17592186044416" : "0x100000000000")));
}

FUSELENS_ON_EVERY_DEVICE(AnyDevice);

} // namespace
} // namespace fuselens
