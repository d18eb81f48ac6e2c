#include "tests/emulator/device_test.h"

#include "engine/platform/process.h"
#include "engine/runtime/cuda_device.h"

namespace fuselens {

std::string testCacheFolder() {
    return environmentValue("FUSELENS_TEST_CACHE");
}

std::shared_ptr<Device> makeDevice(Backend backend, const Target& pretended) {
    if (backend == Backend::Emulator)
        return std::make_shared<Emulator>(pretended);
    if (whyNoGpu())
        return nullptr;
    // Tests share one context, which is slow to start. It is never destroyed: at exit, the libraries that it loaded
    // would have shut down first.
    static Device* const gpu = new CudaDevice(*new KernelCompiler(testCacheFolder()));
    return {std::shared_ptr<Device>(), gpu};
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
