// What the runner's stages share while they answer one Request.
#pragma once

#include "engine/compiler/planner.h"
#include "engine/platform/gpu_lock.h"
#include "engine/report/messages.h"
#include "engine/runner/peer.h"
#include "engine/runtime/kernel_compiler.h"

namespace fuselens {

class TrialTimer;

struct RequestState {
    const Request& request;
    const std::function<void(const Message&)>& send;
    KernelCompiler& compiler;
    Peers* peers = nullptr;
    std::vector<std::string> against; ///< These peers were asked for, and have not failed yet.
    PlanOptions options;
    Graph graph; ///< This is the Graph as it was bound, before the passes.
    Plan plan;
    Partial known;
    Case drawn; ///< Inputs are made from this Case. It has the what-if's layouts, and its indices are in range.
    std::optional<GpuLock> turn;
    PlanOptions optionsOfPlan; ///< Unlike `options`, these hold a Tuning's choices too.

    void enter(const std::string& phase) const { send(Progress{phase}); }
    /// Enters a phase that uses the GPU. A profile first waits for its turn, and keeps it until `turn` is reset.
    void enterOnGpu(const std::string& phase);
    void note(std::string text) { known.fusion.notes.push_back(std::move(text)); }
    /// Sends all that is known, so that a later failure or time-out does not lose it.
    void publish();
    /// Does something with a peer that is still in `against`. A failure becomes a note and takes it off that list.
    /// `device` is null for the host; a failure that has left it unusable is thrown.
    void tryPeer(const std::string& name, Device* device, const std::function<void()>& work);
};

// The stages follow in the order in which they run. Each adds to `known`.

/// It follows the Tuning in `known.fusion.source`, or else one that has been kept, and records there what it followed.
void planFusion(RequestState& state);
/// Keeps the what-if that has been planned. It refuses one that a caller of the fusion would notice.
void keepWhatIf(RequestState& state);
void exportFiles(RequestState& state);
/// Times the host in the first call, at a new shape and in the steady state. No kernel may have been loaded before it.
void timeCalls(RequestState& state, Device& device);
/// Throws if the inputs give an index that is out of range. With no Device, it computes them on the host.
void checkIndices(RequestState& state, Device* device);
/// With no Device, it checks the interpreter instead of the kernels.
void checkResults(RequestState& state, Device* device);
/// Takes the place of `checkResults`, and leaves the fastest right Plan in the state. With no stand-in, CUPTI times.
void tuneFusion(RequestState& state, Device& device, TrialTimer* standInTimer);
void timeKernels(RequestState& state, Device& device);
/// Plans, runs, judges and times Inductor or nvFuser, as far as the Request asks. With no Device, Inductor only plans.
void examineOtherCompilers(RequestState& state, Device* device);
/// Times eager and torch.compile alone. It is the only stage for a Case that holds nothing but PyTorch's calls.
void timePeers(RequestState& state, Device& device);
/// This comes last, since the user's code may leave the process in any state. A profile also times the script.
void compareWithScript(RequestState& state, Device* device);

} // namespace fuselens
