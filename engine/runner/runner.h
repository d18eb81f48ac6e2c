// Answers Requests one after another, keeping the GPU's context and the compiled kernels between them.
#pragma once

#include "engine/report/messages.h"
#include "engine/runner/peer.h"
#include "engine/runtime/cuda_device.h"

namespace fuselens {

class TrialTimer;

class Runner {
public:
    /// `peers` may be null. With `standIn`, kernels run there instead of on the GPU, and with `standInTimer`, that
    /// times the candidates of a tuning. All must outlive the Runner.
    explicit Runner(Peers* peers, Device* standIn = nullptr, TrialTimer* standInTimer = nullptr)
        : m_peers(peers), m_device(standIn), m_standInTimer(standInTimer) {}

    /// Sends Progress and Partial messages, and returns when the last Partial is complete; a failure is thrown.
    void answer(const Request& request, const std::function<void(const Message&)>& send);
    /// It is false once a fault has corrupted the GPU's context, which only a new process can replace.
    bool isUsable();

private:
    Peers* m_peers;
    Device* m_device;
    TrialTimer* m_standInTimer;
    KernelCompiler m_compiler;
    bool m_cacheIsOn = true;
    std::optional<CudaDevice> m_gpu;
};

} // namespace fuselens
