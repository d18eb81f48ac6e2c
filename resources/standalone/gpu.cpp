#include "gpu.h"

#include <cstring>
#include <stdexcept>
#include <vector>

namespace gpu {

void check(CUresult result, const std::string& work) {
    if (result == CUDA_SUCCESS)
        return;
    const char* cause = nullptr;
    cuGetErrorString(result, &cause);
    throw std::runtime_error("cannot " + work + ": " + (cause ? cause : "error " + std::to_string(result)));
}

std::string open() {
    CUdevice device = 0;
    CUcontext context = nullptr;
    std::array<char, 256> name{};
    check(cuInit(0), "start CUDA");
    check(cuDeviceGet(&device, 0), "find a GPU");
    check(cuDevicePrimaryCtxRetain(&context, device), "open the GPU");
    check(cuCtxSetCurrent(context), "select the GPU");
    check(cuDeviceGetName(name.data(), name.size() - 1, device), "name the GPU");
    return name.data();
}

int attribute(CUdevice_attribute which) {
    CUdevice device = 0;
    int value = 0;
    check(cuDeviceGet(&device, 0), "find a GPU");
    check(cuDeviceGetAttribute(&value, which, device), "read the GPU's properties");
    return value;
}

void synchronize() {
    check(cuCtxSynchronize(), "finish the GPU's work");
}

Word wordOf(double number) {
    Word word = 0;
    std::memcpy(&word, &number, sizeof word);
    return word;
}

Memory::Memory(long long bytes, unsigned char filling) {
    const size_t size = bytes > 0 ? bytes : 1;
    Address address = 0;
    check(cuMemAlloc(&address, size), "allocate " + std::to_string(size) + " bytes on the GPU");
    m_address.reset(new Address(address), [](const Address* held) {
        cuMemFree(*held);
        delete held;
    });
    check(cuMemsetD8(address, filling, size), "fill memory");
    // Its first use may come on another stream.
    synchronize();
}

void IndexFault::throwIfSet() const {
    struct {
        long long index;
        unsigned long long size : 40, line : 24;
    } fault{};
    synchronize();
    check(cuMemcpyDtoH(&fault, address(), sizeof fault), "read from the GPU");
    if (fault.index == 0)
        return;
    check(cuMemsetD8(address(), 0, sizeof fault), "fill memory");
    synchronize();
    throw std::out_of_range("index " + std::to_string(fault.index) + " is out of range for an axis of size " +
                            std::to_string(Word{fault.size}) + ", in the op at line " +
                            std::to_string(Word{fault.line}) + " of the script");
}

Kernel::Kernel(const std::string& cubin, const std::string& name, int sharedBytes) : m_name(name) {
    CUmodule module = nullptr;
    check(cuModuleLoad(&module, cubin.c_str()), "load " + cubin);
    m_module.reset(module, cuModuleUnload);
    check(cuModuleGetFunction(&m_function, module, name.c_str()), "find " + name + " in " + cubin);
    if (sharedBytes > 0)
        check(cuFuncSetAttribute(m_function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, sharedBytes),
              "give " + name + " its shared memory");
}

void Kernel::launch(Extents grid, Extents block, unsigned sharedBytes, CUstream stream,
                    std::initializer_list<Word> parameters) const {
    size_t bytes = parameters.size() * sizeof(Word);
    void* packed[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, const_cast<Word*>(parameters.begin()),
                      CU_LAUNCH_PARAM_BUFFER_SIZE, &bytes, CU_LAUNCH_PARAM_END};
    const CUresult result = cuLaunchKernel(m_function, grid[0], grid[1], grid[2], block[0], block[1], block[2],
                                           sharedBytes, stream, nullptr, bytes > 0 ? packed : nullptr);
    if (result != CUDA_SUCCESS)
        check(result, "launch " + m_name);
}

void Kernel::launch(Extents grid, Extents block, unsigned sharedBytes, CUstream stream,
                    std::initializer_list<BoxedTensor> tensors, std::initializer_list<Word> parameters) const {
    std::vector<CUtensorMap> maps(tensors.size());
    std::vector<void*> listed;
    for (const BoxedTensor& tensor : tensors) {
        CUtensorMap& map = maps[listed.size()];
        check(encode(cuTensorMapEncodeTiled, tensor, map), "describe a tensor to TMA");
        listed.push_back(&map);
    }
    for (const Word& word : parameters)
        listed.push_back(const_cast<Word*>(&word));
    check(cuLaunchKernel(m_function, grid[0], grid[1], grid[2], block[0], block[1], block[2], sharedBytes, stream,
                         listed.data(), nullptr),
          "launch " + m_name);
}

} // namespace gpu
