// A real GPU, through the driver API. It uses the primary context, so its memory and streams are also PyTorch's.
#pragma once

#include "engine/runtime/device.h"
#include "engine/runtime/kernel_compiler.h"

namespace fuselens {

/// Returns the reason why no GPU can be used here, or nothing when one can.
std::optional<std::string> whyNoGpu();

/// A point in a stream that the host can wait for. It belongs to the context that was current when it was made.
class CudaEvent {
public:
    CudaEvent();
    CudaEvent(const CudaEvent&) = delete;
    CudaEvent& operator=(const CudaEvent&) = delete;
    ~CudaEvent();

    /// Moves the point to the end of the work on `stream`, which must not be capturing.
    void record(void* stream);
    void wait();

private:
    void* m_event = nullptr;
};

/// It serves one thread at a time, on which its context must be current. Kernels stay loaded while it lives, so a CUDA
/// graph that has captured them stays valid. Only synchronize() and download() are unsafe during a capture.
class CudaDevice final : public Device {
public:
    /// Makes the context current. Throws ErrorKind::Missing where there is no GPU. `compiler` must outlive it.
    explicit CudaDevice(KernelCompiler& compiler, int ordinal = 0);
    ~CudaDevice() override;

    /// Call this on another thread, or after other code has changed the current device.
    void makeCurrent();
    /// Sets the CUstream for all later work. It starts as the legacy default stream, which is also PyTorch's default.
    void setStream(void* stream);
    /// Waits for the work on the stream, unless that is being captured.
    void waitForStream();
    /// Returns a name such as "NVIDIA H100 80GB HBM3".
    std::string name() const;
    /// Returns the newest CUDA version that the driver supports, as in "13.0".
    std::string driverVersion() const;

    const Target& target() const override;
    DevicePointer allocate(int64_t bytes) override;
    void release(DevicePointer memory) noexcept override;
    void upload(DevicePointer to, const void* from, int64_t bytes) override;
    void download(void* to, DevicePointer from, int64_t bytes) override;
    void copy(DevicePointer to, DevicePointer from, int64_t bytes) override;
    void fill(DevicePointer memory, uint8_t byte, int64_t bytes) override;
    std::vector<KernelHandle> load(std::span<const KernelReport* const> kernels) override;
    void launch(KernelHandle kernel, std::span<const uint64_t> parameters, int64_t blocks = 0,
                const MappedTensors& mapped = {}) override;
    void multiply(const MatmulCall& call, std::span<const DevicePointer> buffers, DevicePointer workspace) override;
    int64_t workspaceBytes() const override;
    void synchronize() override;
    std::unique_ptr<Recording> record(const std::function<void()>& work) override;
    bool isCapturing() const override;
    DevicePointer sharedCounters(int64_t bytes) override;
    DevicePointer indexFaultRecord() override;
    std::optional<IndexFault> takeIndexFault() override;

private:
    struct State;
    std::unique_ptr<State> m_state;
};

} // namespace fuselens
