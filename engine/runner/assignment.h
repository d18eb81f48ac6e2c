// One Request while it is being answered: what the stages of the runner share.
#pragma once

#include "engine/compiler/planner.h"
#include "engine/report/messages.h"
#include "engine/runner/peer.h"
#include "engine/runtime/kernel_compiler.h"

namespace fuselens {

struct Assignment {
    const Request& request;
    const std::function<void(const Message&)>& send;
    KernelCompiler& compiler;
    Peers* peers = nullptr;
    std::vector<std::string> against; ///< The peers that were asked for, less those that have failed.
    PlanOptions options;
    Graph graph; ///< As bound, before the passes.
    Plan plan;
    Partial known;
    Case drawn; ///< The request's Case, from which inputs are made. Its random indices are in range.

    void enter(const std::string& phase) const { send(Progress{phase}); }
    void note(std::string text) { known.fusion.notes.push_back(std::move(text)); }
    /// Sends all that is known, so that a later failure or time-out does not lose it.
    void publish();
    /// Does something with a peer that is still in `against`. A failure becomes a note and takes it off that list.
    /// `device` is null for the host; a failure that has left it unusable is thrown.
    void tryPeer(const std::string& name, Device* device, const std::function<void()>& work);
};

/// The stages, in order. Each adds to `known`.
void planFusion(Assignment& assignment);
void exportFiles(Assignment& assignment);
/// The host's time for the first call, a new shape and the steady state. It comes before anything else loads a kernel.
void timeCalls(Assignment& assignment, Device& device);
/// Throws if the inputs give an index that is out of range. With no Device, it computes them on the host.
void checkIndices(Assignment& assignment, Device* device);
/// With no Device, checks the interpreter.
void checkResults(Assignment& assignment, Device* device);
void timeKernels(Assignment& assignment, Device& device);
/// Last, since the user's code may leave the process in any state. A profile also times it.
void compareWithScript(Assignment& assignment, Device* device);

} // namespace fuselens
