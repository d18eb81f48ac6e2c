// The reader's side of engine/report/messages.h.
#include "importers/binding/functions.h"

#include "engine/confinement/confinement.h"
#include "engine/report/channel.h"
#include "engine/report/json.h"
#include "importers/binding/conversions.h"
#include "importers/binding/recorder.h"
#include "importers/binding/result_values.h"
#include "importers/binding/signal_line.h"

#include <sys/mman.h>

namespace fuselens {
namespace {

Object send(const Message& message) {
    const SignalLinePause held;
    Channel().send(message);
    return Object::none();
}

Object sendProgress(Arguments arguments) {
    return send(Progress{toString(arguments[0]), static_cast<int>(toInteger(arguments[1]))});
}

Object sendScript(Arguments arguments) {
    return send(ScriptFound{toString(arguments[0]), toFlag(arguments[1])});
}

Object sendCase(Arguments arguments) {
    Case source = toCase(arguments);
    source.line = static_cast<int>(toInteger(arguments[3]));
    source.notes = toVector(arguments[4], toString);
    if (arguments[5] != Py_None)
        source.seed = toInteger(arguments[5]);
    return send(CaseFound{std::move(source)});
}

Object sendModelCase(Arguments arguments) {
    return send(CaseFound{toModelCase(arguments)});
}

Object sendDone(Arguments arguments) {
    Done done{toVector(arguments[0], toString), toFlag(arguments[1]), toVector(arguments[2], toString)};
    if (arguments[3] != Py_None)
        done.model = modelFromJson(toString(arguments[3]));
    return send(done);
}

Object sendFailure(Arguments arguments) {
    return send(Failure{static_cast<ErrorKind>(toInteger(arguments[0])), toString(arguments[1]),
                        static_cast<int>(toInteger(arguments[2])), toFlag(arguments[3]), toString(arguments[4]),
                        toFlag(arguments[5])});
}

Object listResultValues(Arguments arguments) {
    return makeList(resultValues(toCase(arguments)), [](const auto& entry) {
        const auto& [position, bytes] = entry;
        const Object data(PyBytes_FromStringAndSize(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes)));
        return makeTuple({toPython(position), data});
    });
}

/// Conda's Pythons have no `os.memfd_create`.
Object memoryFile(Arguments) {
    const int descriptor = memfd_create("fuselens", MFD_CLOEXEC);
    return descriptor < 0 ? Object(PyErr_SetFromErrno(PyExc_OSError)) : toPython(descriptor);
}

Object armSignalLine(Arguments arguments) {
    sendLineOnSignals(static_cast<int>(toInteger(arguments[0])), toString(arguments[1]), toString(arguments[2]));
    return Object::none();
}

Object hasLandlock(Arguments) {
    return toPython(!whyNoReadLimits().has_value());
}

Object confineProcess(Arguments arguments) {
    confine({toString(arguments[0]), toVector(arguments[1], toBytes), toVector(arguments[2], toBytes)});
    return Object::none();
}

Object limitMemory(Arguments arguments) {
    limitMemoryGrowth(toInteger(arguments[0]));
    return Object::none();
}

} // namespace

PyMethodDef* readingFunctions() {
    static PyMethodDef functions[] = {moduleFunction<sendProgress, 2>("send_progress"),
                                      moduleFunction<sendScript, 2>("send_script"),
                                      moduleFunction<sendCase, 6>("send_case"),
                                      moduleFunction<sendModelCase, 9>("send_model_case"),
                                      moduleFunction<sendDone, 4>("send_done"),
                                      moduleFunction<sendFailure, 6>("send_failure"),
                                      moduleFunction<listResultValues, 3>("result_values"),
                                      moduleFunction<memoryFile, 0>("memory_file"),
                                      moduleFunction<armSignalLine, 3>("send_line_on_signals"),
                                      moduleFunction<hasLandlock, 0>("has_landlock"),
                                      moduleFunction<confineProcess, 3>("confine"),
                                      moduleFunction<limitMemory, 1>("limit_memory_growth"),
                                      {}};
    return functions;
}

} // namespace fuselens
