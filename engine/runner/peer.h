// Other ways to run a Case, to be checked and timed beside Fuselens. The engine knows no Python: its host supplies
// them. Any of these calls may throw; the runner then leaves a note and carries on without that peer.
#pragma once

#include "engine/platform/error.h"
#include "engine/profiler/activity_trace.h"
#include "engine/report/report.h"
#include "engine/runtime/device.h"

#include <functional>

namespace fuselens {

/// A tensor that a Peer owns, valid until its next call. A complex tensor has a complex type and counts complex
/// elements.
struct PeerTensor {
    DevicePointer address = 0; ///< This is the address of the first element.
    DType type = DType::Float;
    Shape sizes;
    Shape strides;
};

class Peer {
public:
    virtual ~Peer() = default;
    /// A compiler does here what it can of its first call while another runner has the GPU. One that cannot compile
    /// without executing the fusion does so once, and returns true.
    virtual bool compile() { return false; }
    /// Starts one execution on the primary context's default stream, and need not wait for it. Everything that it runs
    /// on the GPU is timed, but for the first few calls, in which it may compile and tune.
    virtual void execute() = 0;
    /// The tensors that the latest execution returned, in the Definition's order.
    virtual std::vector<PeerTensor> outputs() = 0;
    /// A compiler gives its segments, cuts and kernels, as engine/report/outline.h describes, even if `execute` failed.
    /// `launches` are those of one execution, or none if it was not timed.
    virtual FusionReport describe(const FusionReport& /*outline*/, std::span<const Activity> /*launches*/) {
        return {};
    }
};

/// One call of a user's own script.
struct ScriptPeer {
    std::function<void()> execute;  ///< It behaves as Peer::execute does.
    std::vector<std::string> notes; ///< They say which call it is, and how its outputs differ from the fusion's.
};

class Peers {
public:
    virtual ~Peers() = default;
    /// Called for a Request that may want a peer, before the runner loads any CUDA library for it: PyTorch must load
    /// its own copies first, which the runner then shares. What goes wrong here is thrown by `create`.
    virtual void prepare() noexcept {}
    /// Makes the peer "eager", "compile" or "nvfuser". `storages` holds the address of each of the Case's storages,
    /// made and cast as its recipe says; they outlive the Peer, which views them and may write to them. They are the
    /// memory of GPU 0, or without `onGpu` the host's, and so are the Peer's outputs. Throws ErrorKind::Missing where
    /// PyTorch is absent.
    virtual std::unique_ptr<Peer> create(const std::string& name, const Case& source,
                                         std::span<const DevicePointer> storages, bool onGpu) = 0;
    /// Has Inductor plan its kernels for `target`, and runs nothing. It answers as Peer::describe does.
    virtual FusionReport planInductor(const Case& /*source*/, const FusionReport& /*outline*/,
                                      const Target& /*target*/) {
        throw Error(ErrorKind::Missing, "this runner has no PyTorch");
    }
    /// Runs the script that `spec` names as FILE or FILE:FUNCTION, in this process. It may write to `storages`, which
    /// are as for `create`. Values are not compared with a fusion's that `isRandom`. A failure here fails the Request.
    virtual ScriptPeer createFromScript(const std::string& /*spec*/, const Case& /*source*/,
                                        std::span<const DevicePointer> /*storages*/, bool /*isRandom*/,
                                        bool /*onGpu*/) {
        throw Error(ErrorKind::Missing, "this runner cannot run a script");
    }
    /// "python", and "torch" once it has been used.
    virtual std::map<std::string, std::string> environment() = 0;
};

} // namespace fuselens
