// The part of the DLPack 1.x ABI through which PyTorch shows a tensor's layout without a Python call.
// Debian's and Ubuntu's dlpack.h are older than this exchange table.
#pragma once

#include <cstdint>

namespace fuselens::dlpack {

constexpr const char* capsuleName = "dlpack_exchange_api";
constexpr uint32_t majorVersion = 1;

enum DeviceType : int32_t { Cpu = 1, Cuda = 2 };
enum TypeCode : uint8_t { Int = 0, Float = 2, Bfloat = 4, Bool = 6 };

struct Tensor {
    void* data;
    int32_t deviceType;
    int32_t deviceId;
    int32_t rank;
    uint8_t typeCode;
    uint8_t bits;
    uint16_t lanes;
    int64_t* sizes;
    int64_t* strides;
    uint64_t byteOffset;
};

struct ExchangeApi {
    uint32_t major;
    uint32_t minor;
    void* previous;
    void* allocate;
    void* managedFromObject;
    void* managedToObject;
    /// Gives 0, or sets a Python exception. The arrays belong to the object. May be null.
    int (*tensorFromObject)(void* object, Tensor* tensor);
};

} // namespace fuselens::dlpack
