// The little of CUDA's driver API that this project needs. A failure is thrown as std::runtime_error.
#pragma once

#include "tensor_map.h"

#include <array>
#include <initializer_list>
#include <memory>
#include <string>

namespace gpu {

using Address = CUdeviceptr;
/// A kernel parameter: the 8 bytes of a pointer, a long long or a double.
using Word = unsigned long long;
using Extents = std::array<unsigned, 3>;

void check(CUresult result, const std::string& work);

/// Makes the primary context of GPU 0 current, and gives the GPU's name.
std::string open();
int attribute(CUdevice_attribute which);
void synchronize();

Word wordOf(double number);

/// Aligned to 256 bytes, and freed with its last copy.
class Memory {
public:
    Memory() = default;
    Memory(long long bytes, unsigned char filling);

    Address address() const { return *m_address; }

private:
    std::shared_ptr<const Address> m_address;
};

/// The 16 bytes in which kernels report an index that is out of range; see `checkedIndex` in their source.
class IndexFault {
public:
    Address address() const { return m_record.address(); }
    /// Waits for the GPU. If a fault was reported, clears it and throws std::out_of_range.
    void throwIfSet() const;

private:
    Memory m_record{16, 0};
};

class Kernel {
public:
    /// `sharedBytes` is the most dynamic shared memory that a launch will ask for.
    Kernel(const std::string& cubin, const std::string& name, int sharedBytes = 0);

    void launch(Extents grid, Extents block, unsigned sharedBytes, CUstream stream,
                std::initializer_list<Word> parameters) const;
    /// This form is for a kernel that takes a tensor map of each of `tensors` before its other parameters.
    void launch(Extents grid, Extents block, unsigned sharedBytes, CUstream stream,
                std::initializer_list<BoxedTensor> tensors, std::initializer_list<Word> parameters) const;

private:
    std::string m_name;
    std::shared_ptr<CUmod_st> m_module;
    CUfunction m_function = nullptr;
};

} // namespace gpu
