// The part of the CUDA driver API that Fuselens calls.
#pragma once

#include "engine/runtime/shared_library.h"

#include <cuda.h>

namespace fuselens {

struct Driver {
    SharedLibrary library = SharedLibrary::driver();
    FUSELENS_IMPORT(cuInit);
    FUSELENS_IMPORT(cuGetErrorName);
    FUSELENS_IMPORT(cuGetErrorString);
    FUSELENS_IMPORT(cuDeviceGet);
    FUSELENS_IMPORT(cuDeviceGetAttribute);
    FUSELENS_IMPORT(cuDeviceGetName);
    FUSELENS_IMPORT(cuDevicePrimaryCtxRetain);
    FUSELENS_IMPORT(cuDevicePrimaryCtxRelease);
    FUSELENS_IMPORT(cuCtxSetCurrent);
    FUSELENS_IMPORT(cuCtxGetCurrent);
    FUSELENS_IMPORT(cuCtxSynchronize);
    FUSELENS_IMPORT(cuMemAlloc);
    FUSELENS_IMPORT(cuMemFree);
    FUSELENS_IMPORT(cuMemHostAlloc);
    FUSELENS_IMPORT(cuMemFreeHost);
    FUSELENS_IMPORT(cuMemGetInfo);
    FUSELENS_IMPORT(cuMemcpyHtoDAsync);
    FUSELENS_IMPORT(cuMemcpyDtoHAsync);
    FUSELENS_IMPORT(cuMemcpyDtoDAsync);
    FUSELENS_IMPORT(cuMemsetD8Async);
    FUSELENS_IMPORT(cuModuleLoadData);
    FUSELENS_IMPORT(cuModuleUnload);
    FUSELENS_IMPORT(cuModuleGetFunction);
    FUSELENS_IMPORT(cuFuncSetAttribute);
    FUSELENS_IMPORT(cuLaunchKernel);
    FUSELENS_IMPORT(cuTensorMapEncodeTiled);
    FUSELENS_IMPORT(cuStreamCreate);
    FUSELENS_IMPORT(cuStreamDestroy);
    FUSELENS_IMPORT(cuStreamGetId);
    FUSELENS_IMPORT(cuStreamSynchronize);
    FUSELENS_IMPORT(cuStreamIsCapturing);
    FUSELENS_IMPORT(cuStreamBeginCapture);
    FUSELENS_IMPORT(cuStreamEndCapture);
    FUSELENS_IMPORT(cuEventCreate);
    FUSELENS_IMPORT(cuEventDestroy);
    FUSELENS_IMPORT(cuEventRecord);
    FUSELENS_IMPORT(cuEventSynchronize);
    FUSELENS_IMPORT(cuThreadExchangeStreamCaptureMode);
    FUSELENS_IMPORT(cuGraphInstantiateWithFlags);
    FUSELENS_IMPORT(cuGraphLaunch);
    FUSELENS_IMPORT(cuGraphDestroy);
    FUSELENS_IMPORT(cuGraphExecDestroy);

    /// "an illegal memory access was encountered (CUDA_ERROR_ILLEGAL_ADDRESS)"
    std::string describe(CUresult result) const;
    /// Throws an internal Error for a failure, saying that Fuselens could not `action`.
    void check(CUresult result, std::string_view action) const;
};

/// Loads and initialises the driver on the first call. Throws ErrorKind::Missing where there is no driver or no GPU.
const Driver& driver();

/// By default, a call that allocates, frees or waits invalidates any CUDA graph capture that is in progress. While this
/// object lives, the calling thread may make such calls on resources that no capture uses.
class OutsideCapture {
public:
    OutsideCapture() { driver().cuThreadExchangeStreamCaptureMode(&m_mode); }
    OutsideCapture(const OutsideCapture&) = delete;
    OutsideCapture& operator=(const OutsideCapture&) = delete;
    ~OutsideCapture() { driver().cuThreadExchangeStreamCaptureMode(&m_mode); }

private:
    CUstreamCaptureMode m_mode = CU_STREAM_CAPTURE_MODE_RELAXED;
};

} // namespace fuselens
