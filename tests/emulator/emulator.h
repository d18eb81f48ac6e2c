// A Device that runs generated CUDA on the CPU. The source is compiled by the host compiler under AddressSanitizer and
// UndefinedBehaviorSanitizer and run in a child process, one fiber per CUDA thread, with blocks and threads in shuffled
// order. Memory has its exact size and starts as bytes of 0xFF, which are NaN in every floating type.
//
// A bad access, undefined behaviour or a divergent barrier throws an Error with the sanitizer's report. As with a GPU's
// context, the Emulator is of no use afterwards.
//
// Compiling is the slow part. One load() makes one translation unit, which is cached on disk, and a source that an
// Emulator has loaded once costs it nothing again: so load the kernels of many Plans first, in one call.
#pragma once

#include "engine/runtime/device.h"

namespace fuselens {

/// A GPU with few multiprocessors and little shared memory, which reaches split and cluster schedules at small sizes.
Target smallTarget();

/// Whether the host compiler fuses a plain multiply into a plain add wherever it sees a gain, as ptxas does.
/// `Eager` runs without the sanitizers, and needs a processor for which canContract() holds.
enum class Contraction { None, Eager };
bool canContract();

class Emulator final : public Device {
public:
    /// Launches that `target` could not run are refused. `seed` decides the order of blocks and threads.
    explicit Emulator(const Target& target = smallTarget(), uint64_t seed = 1,
                      Contraction contraction = Contraction::None);
    ~Emulator() override;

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
    void synchronize() override;
    DevicePointer indexFaultRecord() override;
    std::optional<IndexFault> takeIndexFault() override;

private:
    struct State;
    std::unique_ptr<State> m_state;
};

} // namespace fuselens
