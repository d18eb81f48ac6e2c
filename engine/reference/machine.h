// Where the reference is computed: on the CPU, on a Device, or nowhere, to learn how much memory it would take.
#pragma once

#include "engine/reference/jobs.h"
#include "engine/runtime/device.h"

namespace fuselens {

/// The address of an allocation, which is freed with its last copy.
using Block = std::shared_ptr<const DevicePointer>;

class Machine {
public:
    virtual ~Machine() = default;

    virtual Block allocate(int64_t bytes) = 0;
    virtual void upload(DevicePointer to, const void* from, int64_t bytes) = 0;
    virtual void download(void* to, DevicePointer from, int64_t bytes) = 0;
    /// `itemCost` is roughly how many elements an item touches.
    virtual void run(const portable::Job& job, int64_t items, int64_t itemCost = 1) = 0;
};

/// Uses every core for large jobs. Addresses are the process's own.
Machine& hostMachine();
int hostCores();

/// Its Blocks need only the Device to outlive them.
std::unique_ptr<Machine> deviceMachine(Device& device);

/// The kernels that a deviceMachine loads, in the order of Job's alternatives.
std::vector<KernelReport> referenceKernels(const Target& target);

/// Runs nothing, and downloads zeros. It must outlive its Blocks.
class DryMachine final : public Machine {
public:
    int64_t peakBytes() const { return m_peakBytes; }
    double elementsTouched() const { return m_elements; }

    Block allocate(int64_t bytes) override;
    void upload(DevicePointer, const void*, int64_t) override {}
    void download(void* to, DevicePointer from, int64_t bytes) override;
    void run(const portable::Job&, int64_t items, int64_t itemCost) override {
        m_elements += static_cast<double>(items) * static_cast<double>(itemCost);
    }

private:
    int64_t m_bytes = 0;
    int64_t m_peakBytes = 0;
    double m_elements = 0;
};

/// Throws ErrorKind::Missing unless the host has that much memory free. `work` is the subject of the message,
/// and `advice` its last sentence.
void requireFreeMemory(int64_t bytes, std::string_view work, std::string_view advice);

} // namespace fuselens
