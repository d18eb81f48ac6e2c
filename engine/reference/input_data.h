// Makes a Case's inputs from its recipes. One seed gives the same bytes on the host and on any Device.
#pragma once

#include "engine/runtime/executor.h"

namespace fuselens {

/// Owns the storages. The Device must outlive it.
class InputData {
public:
    /// Makes the inputs in host memory.
    explicit InputData(const Case& source, uint64_t seed = 0);
    InputData(Device& device, const Case& source, uint64_t seed = 0);
    /// Makes the inputs in the memory of a Machine, which must outlive them.
    InputData(class Machine& machine, const Case& source) { make(machine, source, 0); }

    /// The address of each of the Case's storages, each allocated at its exact size.
    const std::vector<DevicePointer>& storages() const { return m_storages; }
    /// One for each of the Case's inputs.
    const std::vector<CallArgument>& arguments() const { return m_arguments; }

private:
    void make(class Machine& machine, const Case& source, uint64_t seed);

    std::vector<std::shared_ptr<const DevicePointer>> m_memory;
    std::vector<DevicePointer> m_storages;
    std::vector<CallArgument> m_arguments;
};

/// The bytes that a Case's storages take once they are made.
int64_t inputBytes(const Case& source);

} // namespace fuselens
