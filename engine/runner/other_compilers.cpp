#include "engine/runner/request_state.h"

#include "engine/platform/stopwatch.h"
#include "engine/profiler/call_timer.h"
#include "engine/profiler/counters.h"
#include "engine/profiler/kernel_timer.h"
#include "engine/reference/input_data.h"
#include "engine/reference/peer_check.h"
#include "engine/report/compilers.h"
#include "engine/report/outline.h"

#include <algorithm>

namespace fuselens {
namespace {

/// One other compiler's work on the fusion. Each step adds to what is known of it, and publishes that.
class OtherCompiler {
public:
    OtherCompiler(RequestState& state, Device* device, const std::string& peerName)
        : m_state(state), m_fusion(state.known.fusion), m_device(device), m_peerName(peerName),
          m_compiler(compilerOfPeer(peerName)), m_timingKey(timingKeyOf(m_compiler)) {}

    /// What goes wrong becomes the compiler's `failure`. Only a compiler that is not installed is thrown.
    void examine(bool runs) {
        m_state.enter(phase("compile"));
        try {
            if (runs)
                run();
            else
                adoptOthers(m_fusion,
                            m_state.peers->planInductor(m_state.drawn, outlineOf(m_fusion), m_state.options.target));
        } catch (const Error& error) {
            if (error.kind() == ErrorKind::Missing && !m_fusion.others.contains(m_compiler))
                throw;
            other().failure = error.what();
            if (!runs)
                other().origin = OtherCompilation::Origin::Planned;
        }
        m_state.publish();
    }

private:
    OtherCompilation& other() { return m_fusion.others[m_compiler]; }

    std::string phase(const std::string& step) const { return nameOfCompiler(m_timingKey) + ", " + step; }

    InputData makeInputs() const { return m_device ? InputData(*m_device, m_state.drawn) : InputData(m_state.drawn); }

    void run() {
        const Request& request = m_state.request;
        m_state.enterOnGpu(phase("compile"));
        const InputData inputs = makeInputs();
        // Other runners may time their kernels while this one compiles. Inductor times products as it compiles them.
        const auto callsLibrary = [](const SegmentReport& segment) { return !segment.libraryCall.empty(); };
        if (m_device && (m_peerName == "nvfuser" || std::ranges::none_of(m_fusion.segments, callsLibrary))) {
            m_device->synchronize();
            m_state.turn.reset();
        }
        const std::unique_ptr<Peer> peer =
            m_state.peers->create(m_peerName, m_state.drawn, inputs.storages(), m_device != nullptr);
        const double firstCallUs = callFirst(*peer);
        other().hostMs["compile"] = firstCallUs / 1e3;
        m_state.publish();
        if (m_device)
            m_device->synchronize();
        if (request.check || request.action == Request::Action::Check)
            judgeResults(*peer, inputs);
        if (request.action == Request::Action::Profile) {
            m_fusion.callUs[m_timingKey + "_first_call"] = {{"call", firstCallUs}};
            m_state.publish();
            time(*peer);
        }
        if (request.counters && m_fusion.timings.contains(m_timingKey)) {
            m_state.publish();
            m_state.enter(phase("counters"));
            addCounters(m_fusion.timings[m_timingKey], *m_device, [&] { peer->execute(); });
        }
    }

    /// Returns the time of the call, without the wait for the GPU.
    double callFirst(Peer& peer) {
        double us = 0;
        try {
            Stopwatch compiling;
            const bool hasExecuted = peer.compile();
            us = compiling.lapUs();
            m_state.enterOnGpu(phase("first call"));
            Stopwatch executing;
            if (!hasExecuted)
                peer.execute();
            us += executing.lapUs();
        } catch (const Error&) {
            describe(peer, {}); // It may have segmented the fusion before it failed.
            throw;
        }
        describe(peer, {});
        return us;
    }

    /// Replaces the peer's account of its kernels, and keeps what the runner has found out about them.
    void describe(Peer& peer, std::span<const Activity> launches) {
        OtherCompilation earlier = std::move(other());
        adoptOthers(m_fusion, peer.describe(outlineOf(m_fusion), launches));
        other().hostMs = std::move(earlier.hostMs);
        other().check = std::move(earlier.check);
        other().notes.insert(other().notes.end(), m_notes.begin(), m_notes.end());
    }

    void judgeResults(Peer& peer, const InputData& peersInputs) {
        m_state.enter(phase("check"));
        std::vector<PeerOutput> returned;
        for (PeerTensor& tensor : peer.outputs())
            returned.push_back({tensor.address, tensor.type, std::move(tensor.sizes), std::move(tensor.strides)});
        const InputData untouched = makeInputs();
        const std::unique_ptr<Machine> onDevice = m_device ? deviceMachine(*m_device) : nullptr;
        CheckReport check = checkPeer(
            {onDevice ? *onDevice : hostMachine(), m_state.graph, untouched.arguments(), CheckOptions().generator},
            peersInputs.arguments(), returned);
        if (!check.outputs.empty()) {
            other().check = std::move(check);
            return;
        }
        m_notes = std::move(check.notes);
        other().notes.insert(other().notes.end(), m_notes.begin(), m_notes.end());
    }

    void time(Peer& peer) {
        m_state.enter(phase("time"));
        const auto execute = [&] { peer.execute(); };
        m_fusion.callUs[m_timingKey + "_steady_state"] = timeWarmCalls(*m_device, {{"call", execute}});
        KernelTimer timer(*m_device, m_state.request.samples);
        if (Timing timing = timer.time(execute); !timing.activities.empty())
            m_fusion.timings[m_timingKey] = std::move(timing);
        const std::vector<Activity> launches = timer.launchesOf(execute);
        describe(peer, launches);
        other().launches = static_cast<int>(launches.size());
    }

    RequestState& m_state;
    FusionReport& m_fusion;
    Device* m_device;
    const std::string m_peerName;
    const std::string m_compiler;
    const std::string m_timingKey;
    std::vector<std::string> m_notes; ///< They say why the results were not judged.
};

} // namespace

void examineOtherCompilers(RequestState& state, Device* device) {
    if (std::ranges::count(state.against, "nvfuser") > 0) {
        if (!state.peers)
            throw Error(ErrorKind::Missing, "this runner has no Python to run nvFuser in");
        OtherCompiler(state, device, "nvfuser").examine(true);
        if (device)
            device->synchronize();
    }
    state.tryPeer("compile", device, [&] {
        OtherCompiler(state, device, "compile").examine(device != nullptr);
        if (device)
            device->synchronize();
    });
}

} // namespace fuselens
