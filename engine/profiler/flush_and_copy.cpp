#include "engine/profiler/flush_and_copy.h"

#include "resources/resource.h"

namespace fuselens {
namespace {

constexpr int64_t vectorBytes = 16;
/// The kernels in resources/profiler are written for this block size.
constexpr int64_t threadsPerBlock = 256;

KernelHandle loadKernel(Device& device, const std::string& name, int64_t threads) {
    const KernelReport kernel{.name = "fuselens_" + name,
                              .source = std::string(resource("profiler/" + name + ".cuh")),
                              .grid = {ceilDiv(threads, threadsPerBlock), 1, 1},
                              .block = {threadsPerBlock, 1, 1}};
    return device.load(std::array{&kernel}).front();
}

int64_t inWholeVectors(int64_t bytes) {
    return std::max<int64_t>(ceilDiv(bytes, vectorBytes), 1) * vectorBytes;
}

uint64_t vectorsIn(const DeviceMemory& memory) {
    return memory.bytes() / vectorBytes;
}

} // namespace

CacheFlush::CacheFlush(Device& device, int64_t bytes)
    : m_device(device), m_zeros(device, inWholeVectors(std::max(bytes, 4 * device.target().cacheBytes))),
      m_kernel(loadKernel(device, "flush_cache", vectorsIn(m_zeros))) {
    device.fill(m_zeros.address(), 0, m_zeros.bytes());
}

void CacheFlush::launch() {
    m_device.launch(m_kernel, std::array{m_zeros.address(), vectorsIn(m_zeros)});
}

PlainCopy::PlainCopy(Device& device, int64_t bytes)
    : m_device(device), m_source(device, inWholeVectors(bytes / 2)), m_result(device, m_source.bytes()),
      m_kernel(loadKernel(device, "copy", vectorsIn(m_source))) {
    const uint64_t words = m_source.bytes() / sizeof(uint32_t);
    device.launch(loadKernel(device, "scramble", words), std::array{m_source.address(), words});
}

void PlainCopy::launch() {
    m_device.launch(m_kernel, std::array{m_source.address(), m_result.address(), vectorsIn(m_source)});
}

} // namespace fuselens
