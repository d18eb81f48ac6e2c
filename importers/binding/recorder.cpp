#include "importers/binding/recorder.h"

#include "engine/bind/bind.h"
#include "engine/bind/replay.h"
#include "engine/bind/signatures.h"
#include "engine/bind/size_equations.h"
#include "engine/export/repro_script.h"
#include "engine/platform/error.h"
#include "engine/report/validate.h"
#include "importers/binding/conversions.h"
#include "importers/binding/functions.h"

namespace fuselens {
namespace {

Object listSignatures(Arguments) {
    return makeList(opSignatures(), [](const OpSignature& signature) {
        const Object parameters = makeList(signature.parameters, [](const OpParameter& parameter) {
            return makeTuple(
                {toPython(parameter.name), toPython(!parameter.fallback), toPython(parameter.keywordOnly)});
        });
        return makeTuple({toPython(signature.name), parameters});
    });
}

Object listRefusedOps(Arguments) {
    return makeList(refusedOps(), [](std::string_view name) { return toPython(name); });
}

Object newRecorder(Arguments) {
    return makeCapsule<Recorder>();
}

Object record(Arguments arguments) {
    auto& recorder = fromCapsule<Recorder>(arguments[0]);
    Statement statement{.op = toString(arguments[1]), .line = static_cast<int>(toInteger(arguments[3]))};
    const OpSignature* signature = signatureNamed(statement.op);
    ensure(signature != nullptr, "the front end records only the ops of the table");
    PyObject* name = nullptr;
    PyObject* value = nullptr;
    for (Py_ssize_t position = 0; PyDict_Next(arguments[2], &position, &name, &value);)
        statement.arguments.emplace(toString(name), toArgument(value));
    for (int i = 0; i < signature->results; ++i)
        statement.results.push_back(recorder.valueCount + i);

    recorder.inference.add(statement);
    recorder.valueCount += signature->results;
    const Statement& added = recorder.definition.statements.emplace_back(std::move(statement));
    return makeList(added.results, [&](int id) {
        const ValueInfo& info = recorder.inference[id];
        return makeTuple({toPython(id), toPython(info.isTensor ? info.rank() : -1), toPython(info.type)});
    });
}

Object setNames(Arguments arguments) {
    Definition& definition = fromCapsule<Recorder>(arguments[0]).definition;
    definition.name = toString(arguments[1]);
    definition.valueNames = toVector(arguments[2], toString);
    return Object::none();
}

Object listStatements(Arguments arguments) {
    return makeList(fromCapsule<Recorder>(arguments[0]).definition.statements, [](const Statement& statement) {
        Object named(PyDict_New());
        for (const auto& [name, argument] : statement.arguments)
            if (PyDict_SetItemString(named.get(), name.c_str(), argumentToPython(argument).get()) != 0)
                throw PythonError();
        return makeTuple({toPython(statement.op), named, makeList(statement.results, toPython<int>)});
    });
}

Object knownAxes(Arguments arguments) {
    const ValueInfo& info = fromCapsule<Recorder>(arguments[0]).inference[static_cast<int>(toInteger(arguments[1]))];
    if (!info.isTensor)
        return Object::none();
    return makeList(info.axes, [](const Extent& axis) {
        return makeTuple({toPython(axis.size), toPython(axis.role == Extent::Role::Broadcast)});
    });
}

Object listSizeEquations(Arguments arguments) {
    const auto& recorder = fromCapsule<Recorder>(arguments[0]);
    const SizeEquations equations = sizeEquationsOf(recorder.definition, recorder.inference);
    const auto numbers = [](const auto& list) { return makeList(list, toPython<int>); };
    const auto unknown = [](const SizeEquations::Unknown& size) {
        return makeTuple({size.value ? toPython(*size.value) : Object::none(), toPython(size.least)});
    };
    const auto relation = [&](const SizeEquations::Relation& each) {
        return makeTuple({toPython(each.isProduct), numbers(each.left), numbers(each.right)});
    };
    const auto tensor = [&](const auto& entry) { return makeTuple({toPython(entry.first), numbers(entry.second)}); };
    const auto scalar = [](const auto& entry) { return makeTuple({toPython(entry.first), toPython(entry.second)}); };
    return makeTuple({makeList(equations.unknowns, unknown), makeList(equations.relations, relation),
                      makeList(equations.axes, tensor), makeList(equations.scalars, scalar),
                      numbers(equations.sizeScalars)});
}

Object listReturnedTensors(Arguments arguments) {
    return makeList(returnedTensors(toCase(arguments)), [](const ReturnedTensor& tensor) {
        return makeTuple({toPython(tensor.type), toPython(tensor.sizes), toPython(tensor.strides)});
    });
}

Object describeReplay(Arguments arguments) {
    return toPython(replayDescription(toCase(arguments)));
}

Object printDefinition(Arguments arguments) {
    return toPython(definitionText(fromCapsule<Recorder>(arguments[0]).definition));
}

Object printScript(Arguments arguments) {
    if (arguments[2] == Py_None)
        return toPython(reproScript(fromCapsule<Recorder>(arguments[0]).definition));
    return toPython(reproScript(toCase(arguments)));
}

Location toLocation(PyObject* location) {
    const std::vector<Object> fields = unpack(location, 3);
    return {toString(fields[0].get()), static_cast<int>(toInteger(fields[1].get())), toString(fields[2].get())};
}

} // namespace

Case toCase(Arguments arguments) {
    Case source{.definition = fromCapsule<Recorder>(arguments[0]).definition,
                .storages = toVector(arguments[1], toStorageRecipe),
                .inputs = toVector(arguments[2], toInputRecipe)};
    validate(source);
    return source;
}

Case toModelCase(Arguments arguments) {
    Case source = toCase(arguments);
    source.role = {toString(arguments[3]), static_cast<int>(toInteger(arguments[4])), toString(arguments[5])};
    source.definition.valueLocations = toVector(arguments[6], toLocation);
    source.pytorchCalls = toString(arguments[7]);
    source.notes = toVector(arguments[8], toString);
    return source;
}

PyMethodDef* recordingFunctions() {
    static PyMethodDef functions[] = {moduleFunction<listSignatures, 0>("signatures"),
                                      moduleFunction<listRefusedOps, 0>("refused_ops"),
                                      moduleFunction<newRecorder, 0>("new_recorder"),
                                      moduleFunction<record, 4>("record"),
                                      moduleFunction<setNames, 3>("set_names"),
                                      moduleFunction<listStatements, 1>("statements"),
                                      moduleFunction<knownAxes, 2>("known_axes"),
                                      moduleFunction<listSizeEquations, 1>("size_equations"),
                                      moduleFunction<listReturnedTensors, 3>("returned_tensors"),
                                      moduleFunction<describeReplay, 3>("replay_description"),
                                      moduleFunction<printDefinition, 1>("definition_text"),
                                      moduleFunction<printScript, 3>("repro_script"),
                                      {}};
    return functions;
}

} // namespace fuselens
