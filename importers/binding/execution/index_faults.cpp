#include "importers/binding/execution/index_faults.h"

#include "importers/binding/object.h"

#include <fmt/core.h>

namespace fuselens {

void IndexFaults::raise() {
    for (CudaDevice* device : m_devices) {
        const std::optional<IndexFault> fault = device->takeIndexFault();
        if (!fault)
            continue;
        // The rest of that kernel would report the same mistake again.
        device->waitForStream();
        device->takeIndexFault();
        const Error error = fault->error();
        throw Error(error.kind(),
                    fmt::format("{}. Kernels report this as they run, so an earlier execution may be to blame. The "
                                "results of that execution are wrong",
                                error.what()),
                    error.line());
    }
}

void IndexFaults::awaitAndRaise() {
    for (CudaDevice* device : m_devices) {
        device->makeCurrent();
        device->setStream(nullptr); // The latest call's stream may be gone by now.
        device->synchronize();
    }
    raise();
}

void IndexCheckLag::afterLaunch(const CudaDevice& device, void* stream, bool waitsForThisCall) {
    const WithoutGil released;
    if (m_endOfLatestCall)
        m_endOfLatestCall->wait();
    if (m_device != &device) {
        m_endOfLatestCall.emplace();
        m_device = &device;
    }
    m_endOfLatestCall->record(stream);
    if (waitsForThisCall)
        m_endOfLatestCall->wait();
}

} // namespace fuselens
