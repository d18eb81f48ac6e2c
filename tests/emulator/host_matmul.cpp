#include "tests/emulator/host_matmul.h"

#include "engine/platform/error.h"

#include <bit>

namespace fuselens::emulator {
namespace {

struct BFloat16 {
    uint16_t bits = 0;

    BFloat16() = default;
    explicit BFloat16(float value) {
        const auto wide = std::bit_cast<uint32_t>(value);
        const uint32_t toNearestEven = 0x7FFF + (wide >> 16 & 1);
        bits = value != value ? 0x7FFF : (wide + toNearestEven) >> 16;
    }
    explicit operator float() const { return std::bit_cast<float>(uint32_t{bits} << 16); }
};

bool isMatrix(const TensorRef& matrix) {
    const Shape& sizes = matrix.sizes;
    const Shape& strides = matrix.strides;
    return sizes.size() == 3 && elementCount(sizes) > 0 &&
           ((strides[2] == 1 && strides[1] >= sizes[2]) || (strides[1] == 1 && strides[2] >= sizes[1]));
}

template <class T, class Sum>
void multiplyAs(Device& device, const MatmulCall& call, std::span<const DevicePointer> buffers) {
    const auto addressOf = [&](const TensorRef& tensor) { return buffers[tensor.buffer] + tensor.offset * sizeof(T); };
    const auto fetch = [&](const TensorRef& tensor) {
        ensure(tensor.type == call.result.type, "a product has one type");
        std::vector<T> elements(storageSpan(tensor.sizes, tensor.strides));
        device.download(elements.data(), addressOf(tensor), elements.size() * sizeof(T));
        return elements;
    };
    const std::vector<T> left = fetch(call.left);
    const std::vector<T> right = fetch(call.right);
    const std::vector<T> bias = call.bias ? fetch(*call.bias) : std::vector<T>(call.result.sizes[2]);
    const std::vector<T> residual =
        call.residual ? fetch(*call.residual) : std::vector<T>(elementCount(call.result.sizes));
    const Shape& a = call.left.strides;
    const Shape& b = call.right.strides;

    std::vector<T> result;
    for (int64_t batch = 0; batch < call.result.sizes[0]; ++batch) {
        for (int64_t row = 0; row < call.result.sizes[1]; ++row) {
            for (int64_t column = 0; column < call.result.sizes[2]; ++column) {
                Sum sum = 0;
                for (int64_t k = 0; k < call.left.sizes[2]; ++k)
                    sum += Sum(left[batch * a[0] + row * a[1] + k * a[2]]) *
                           Sum(right[batch * b[0] + k * b[1] + column * b[2]]);
                result.push_back(T(sum + Sum(bias.at(column)) + Sum(residual.at(result.size()))));
            }
        }
    }
    device.upload(addressOf(call.result), result.data(), result.size() * sizeof(T));
}

} // namespace

void multiplyOnHost(Device& device, const MatmulCall& call, std::span<const DevicePointer> buffers) {
    ensure(isMatrix(call.left) && isMatrix(call.right) && isMatrix(call.result), "cuBLASLt can address the matrices");
    const Shape& sizes = call.result.sizes;
    const int64_t depth = call.left.sizes[2];
    ensure(call.left.sizes == Shape{sizes[0], sizes[1], depth} && call.right.sizes == Shape{sizes[0], depth, sizes[2]},
           "the matrices' sizes agree");
    switch (call.result.type) {
    case DType::Half: return multiplyAs<_Float16, float>(device, call, buffers);
    case DType::BFloat16: return multiplyAs<BFloat16, float>(device, call, buffers);
    case DType::Float: return multiplyAs<float, float>(device, call, buffers);
    case DType::Double: return multiplyAs<double, double>(device, call, buffers);
    default: ensure(false, "a product is of Half, BFloat16, Float or Double");
    }
}

} // namespace fuselens::emulator
