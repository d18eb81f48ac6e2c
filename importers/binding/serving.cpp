// Implements the runner's Peers by calling the Python object that `fuselens/serving/main.py` passes in.
#include "importers/binding/functions.h"

#include "engine/bind/replay.h"
#include "engine/report/messages.h"
#include "engine/runner/serve.h"
#include "importers/binding/conversions.h"

namespace fuselens {
namespace {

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

    void execute() override {
        inPython([&] { m_peer.attribute("execute").call(); });
    }
    std::vector<PeerTensor> outputs() override {
        return inPython([&] { return toVector(m_peer.attribute("outputs").call().get(), toPeerTensor); });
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
        if (name != "eager" && name != "compile")
            throw Error(ErrorKind::BadInput, "there is no peer named '" + name + "': choose eager or compile");
        return inPython(
            [&] { return std::make_unique<PythonPeer>(replay(source, storages, name == "compile", onGpu)); });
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
    Object replay(const Case& source, std::span<const DevicePointer> storages, bool compiled, bool onGpu) const {
        std::vector<InputRecipe> tensors = source.inputs;
        std::erase_if(tensors, [](const InputRecipe& input) { return input.scalar.has_value(); });
        const Object inputs = makeList(tensors, [&](const InputRecipe& input) {
            return makeTuple({toPython(storages[input.storage]), toPython(source.storages[input.storage].count),
                              toPython(input.type), toPython(input.sizes), toPython(input.strides),
                              toPython(input.offset)});
        });
        return m_peers.attribute("create").call(
            {toPython(replayDescription(source)), toPython(compiled), inputs, toPython(onGpu)});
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
