// A real GPU, through the driver API. It uses the primary context, so its memory and streams are also PyTorch's.
#pragma once

#include "engine/runtime/device.h"
#include "engine/runtime/kernel_compiler.h"

namespace fuselens {

/// Why no GPU can be used here; nothing when one can.
std::optional<std::string> whyNoGpu();

/// For one thread at a time, on which its context must be current.
class CudaDevice final : public Device {
public:
    /// Makes the context current. Throws ErrorKind::Missing where there is no GPU. `compiler` must outlive it.
    explicit CudaDevice(KernelCompiler& compiler, int ordinal = 0);
    ~CudaDevice() override;

    /// For another thread, or after other code has changed the current device.
    void makeCurrent();
    /// The CUstream for all later work. At first it is null: the legacy default stream, which is also PyTorch's
    /// default.
    void setStream(void* stream);
    /// "NVIDIA H100 80GB HBM3"
    std::string name() const;
    /// The newest CUDA version that the driver supports, as in "13.0".
    std::string driverVersion() const;

    const Target& target() const override;
    DevicePointer allocate(int64_t bytes) override;
    void release(DevicePointer memory) noexcept override;
    void upload(DevicePointer to, const void* from, int64_t bytes) override;
    void download(void* to, DevicePointer from, int64_t bytes) override;
    void copy(DevicePointer to, DevicePointer from, int64_t bytes) override;
    void fill(DevicePointer memory, uint8_t byte, int64_t bytes) override;
    std::vector<KernelHandle> load(std::span<const KernelReport* const> kernels) override;
    void launch(KernelHandle kernel, std::span<const uint64_t> parameters, int64_t blocks = 0) override;
    void multiply(const MatmulCall& call, std::span<const DevicePointer> buffers) override;
    void synchronize() override;
    std::unique_ptr<Recording> record(const std::function<void()>& work) override;

private:
    struct State;
    std::unique_ptr<State> m_state;
};

} // namespace fuselens
