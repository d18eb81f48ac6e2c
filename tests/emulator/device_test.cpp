#include "tests/emulator/device_test.h"

#include "engine/runtime/cuda_device.h"

namespace fuselens {

std::shared_ptr<Device> makeDevice(Backend backend, const Target& pretended) {
    if (backend == Backend::Emulator)
        return std::make_shared<Emulator>(pretended);
    if (whyNoGpu())
        return nullptr;
    // Tests leave the user's cache alone, and share one context, which is slow to start.
    static KernelCompiler compiler("");
    static const auto gpu = std::make_shared<CudaDevice>(compiler);
    return gpu;
}

void DeviceTest::SetUp() {
    m_device = makeDevice(GetParam());
    if (!m_device)
        GTEST_SKIP() << whyNoGpu().value_or("");
}

void PrintTo(Backend backend, std::ostream* stream) {
    *stream << (backend == Backend::Emulator ? "Emulator" : "Gpu");
}

} // namespace fuselens
