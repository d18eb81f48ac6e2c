// Implements the runner's Peers by calling the Python object that `fuselens/serving/main.py` passes in.
#include "importers/binding/functions.h"

#include "engine/bind/replay.h"
#include "engine/export/repro_script.h"
#include "engine/report/json.h"
#include "engine/runner/serve.h"
#include "importers/binding/conversions.h"

#include <numeric>

namespace fuselens {
namespace {

/// PyTorch's peers run the user's own calls where there are any.
std::string descriptionOf(const Case& source) {
    return source.pytorchCalls.empty() ? replayDescription(source) : source.pytorchCalls;
}

/// Runs `work`, and turns a Python exception into an Error, which is all that the engine catches.
template <typename Work>
auto inPython(Work work) {
    try {
        return work();
    } catch (const PythonError&) {
        rethrowFromPython();
    }
}

void callQuietly(const Object& object, const char* method) noexcept {
    PyObject* result = PyObject_CallMethod(object.get(), method, nullptr);
    if (!result)
        PyErr_WriteUnraisable(object.get());
    Py_XDECREF(result);
}

PeerTensor toPeerTensor(PyObject* object) {
    const std::vector<Object> fields = unpack(object, 4);
    return {static_cast<DevicePointer>(toInteger(fields[0].get())), toDType(fields[1].get()),
            toVector(fields[2].get(), toInteger), toVector(fields[3].get(), toInteger)};
}

class PythonPeer final : public Peer {
public:
    explicit PythonPeer(Object peer) : m_peer(std::move(peer)) {}
    ~PythonPeer() override { callQuietly(m_peer, "close"); }

    bool compile() override {
        return inPython([&] { return m_peer.attribute("compile").call().get() == Py_True; });
    }
    void execute() override {
        inPython([&] { m_peer.attribute("execute").call(); });
    }
    std::vector<PeerTensor> outputs() override {
        return inPython([&] { return toVector(m_peer.attribute("outputs").call().get(), toPeerTensor); });
    }
    FusionReport describe(const FusionReport& outline, std::span<const Activity> launches) override {
        return inPython([&] {
            const Object listed = makeList(launches, [](const Activity& launch) {
                return makeTuple({toPython(launch.name), toPython(Shape(launch.grid.begin(), launch.grid.end())),
                                  toPython(Shape(launch.block.begin(), launch.block.end())),
                                  toPython(launch.sharedBytes), toPython(launch.registers)});
            });
            return fusionFromJson(
                toString(m_peer.attribute("describe").call({toPython(toJson(outline)), listed}).get()));
        });
    }

private:
    Object m_peer;
};

class PythonPeers final : public Peers {
public:
    explicit PythonPeers(Object peers) : m_peers(std::move(peers)) {}

    void prepare() noexcept override { callQuietly(m_peers, "prepare"); }

    std::unique_ptr<Peer> create(const std::string& name, const Case& source, std::span<const DevicePointer> storages,
                                 bool onGpu) override {
        return inPython([&] {
            return std::make_unique<PythonPeer>(name == "nvfuser" ? defineInNvfuser(source, storages, onGpu)
                                                                  : replay(source, storages, name == "compile", onGpu));
        });
    }

    FusionReport planInductor(const Case& source, const FusionReport& outline, const Target& target) override {
        return inPython([&] {
            // No memory is made, so each storage is known by its number.
            std::vector<DevicePointer> numbers(source.storages.size());
            std::iota(numbers.begin(), numbers.end(), DevicePointer{0});
            const Object gpu = makeTuple({toPython(target.arch), toPython(target.multiprocessors),
                                          toPython(target.threadsPerSm), toPython(target.registersPerSm)});
            const Object answer = m_peers.attribute("plan_inductor")
                                      .call({toPython(descriptionOf(source)), tensorsAt(source, numbers), gpu,
                                             toPython(toJson(outline))});
            return fusionFromJson(toString(answer.get()));
        });
    }

    ScriptPeer createFromScript(const std::string& spec, const Case& source, std::span<const DevicePointer> storages,
                                bool isRandom, bool onGpu) override {
        return inPython([&] {
            Object script = m_peers.attribute("create_from_script")
                                .call({toPython(spec), replay(source, storages, false, onGpu), toPython(isRandom),
                                       toPython(onGpu)});
            std::vector<std::string> notes = toVector(script.attribute("notes").get(), toString);
            return ScriptPeer{[peer = std::make_shared<PythonPeer>(std::move(script))] { peer->execute(); },
                              std::move(notes)};
        });
    }

    std::map<std::string, std::string> environment() override {
        return inPython([&] {
            std::map<std::string, std::string> versions;
            for (const Object& entry : toVector(m_peers.attribute("environment").call().get(), Object::borrowed)) {
                const std::vector<std::string> pair = toVector(entry.get(), toString);
                versions[pair.at(0)] = pair.at(1);
            }
            return versions;
        });
    }

private:
    static Object tensorsAt(const Case& source, std::span<const DevicePointer> storages) {
        std::vector<InputRecipe> tensors = source.inputs;
        std::erase_if(tensors, [](const InputRecipe& input) { return input.scalar.has_value(); });
        return makeList(tensors, [&](const InputRecipe& input) {
            return makeTuple({toPython(storages[input.storage]), toPython(source.storages[input.storage].count),
                              toPython(input.type), toPython(input.sizes), toPython(input.strides),
                              toPython(input.offset)});
        });
    }

    Object replay(const Case& source, std::span<const DevicePointer> storages, bool compiled, bool onGpu) const {
        const std::string description = descriptionOf(source);
        return m_peers.attribute("create").call(
            {toPython(description), toPython(compiled), tensorsAt(source, storages), toPython(onGpu)});
    }

    Object defineInNvfuser(const Case& source, std::span<const DevicePointer> storages, bool onGpu) const {
        const Case withoutValues{.definition = source.definition, .inputs = source.inputs};
        return m_peers.attribute("create_nvfuser")
            .call({toPython(definitionText(source.definition)), toPython(toJson(withoutValues)),
                   tensorsAt(source, storages), toPython(onGpu)});
    }

    Object m_peers;
};

Object serveRequests(Arguments arguments) {
    PythonPeers peers(Object::borrowed(arguments[0]));
    return toPython(serve(messageDescriptor, &peers));
}

} // namespace

PyMethodDef* servingFunctions() {
    static PyMethodDef functions[] = {moduleFunction<serveRequests, 1>("serve"), {}};
    return functions;
}

} // namespace fuselens
