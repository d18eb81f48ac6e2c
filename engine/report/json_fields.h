// The JSON keys of each struct, listed once for both directions: a new field needs one line here.
// An archive offers `required` (must be there), `field` (always written, may be missing), `sparse` (written only when
// it holds something) and `ifKnown` (a figure that is `notKnown` exactly when it is missing).
#pragma once

#include "engine/report/messages.h"
#include "engine/report/statistics.h"

#include <array>
#include <concepts>
#include <string_view>

namespace fuselens::json {

/// `Struct` when reading, `const Struct` when writing.
template <class T, class Struct>
concept Is = std::same_as<std::remove_const_t<T>, Struct>;

// Each list is in the order of its enumeration or variant.
constexpr std::array<std::string_view, 4> namesOf(StorageRecipe::Fill) {
    return {"uniform", "normal", "range", "literal"};
}
constexpr std::array<std::string_view, 4> namesOf(Verdict) {
    return {"exact", "rounding", "wrong", "unstable"};
}
constexpr std::array<std::string_view, 3> namesOf(OtherCompilation::Origin) {
    return {"ran", "planned", "imported"};
}
constexpr std::array<std::string_view, 4> namesOf(Knob::Values) {
    return {"all", "powers_of_two", "whole_warps", "part_or_whole_warps"};
}
constexpr std::array<std::string_view, 2> namesOf(Finding::Actor) {
    return {"compiler", "model_author"};
}
constexpr std::array<std::string_view, 4> namesOf(Finding::Action) {
    return {"advice", "what_if", "tune", "sweep"};
}
constexpr std::array<std::string_view, 3> namesOf(Request::Action) {
    return {"inspect", "check", "profile"};
}
constexpr std::array<std::string_view, std::variant_size_v<Message>> messageTypes = {"progress", "case",    "partial",
                                                                                     "done",     "failure", "script"};

void describe(auto& archive, Is<Statement> auto& statement) {
    archive.required("op", statement.op);
    archive.field("arguments", statement.arguments);
    archive.field("results", statement.results);
    archive.field("line", statement.line);
}

void describe(auto& archive, Is<Location> auto& location) {
    archive.sparse("file", location.file);
    archive.ifKnown("line", location.line, 0);
    archive.sparse("module", location.module);
}

/// A ModelRole's keys stand among those of its Case, and again among those of its fusion.
void describe(auto& archive, Is<ModelRole> auto& role) {
    archive.sparse("pass", role.pass);
    archive.sparse("calls", role.calls);
    archive.sparse("module", role.module);
}

void describe(auto& archive, Is<Definition> auto& definition) {
    archive.field("name", definition.name);
    archive.required("statements", definition.statements);
    archive.sparse("value_names", definition.valueNames);
    archive.sparse("value_locations", definition.valueLocations);
}

void describe(auto& archive, Is<StorageRecipe> auto& storage) {
    archive.required("fill", storage.fill);
    archive.required("type", storage.type);
    archive.required("count", storage.count);
    archive.field("first", storage.first);
    archive.field("second", storage.second);
    archive.binary("bytes", storage.bytes);
    archive.sparse("casts", storage.casts);
}

void describe(auto& archive, Is<InputRecipe> auto& input) {
    archive.sparse("scalar", input.scalar);
    archive.field("type", input.type);
    archive.field("storage", input.storage);
    archive.field("sizes", input.sizes);
    archive.field("strides", input.strides);
    archive.field("offset", input.offset);
}

void describe(auto& archive, Is<ScheduleChoice> auto& choice) {
    archive.required("segment", choice.segment);
    archive.required("field", choice.field);
    archive.required("value", choice.value);
}

void describe(auto& archive, Is<KernelEdit> auto& edit) {
    archive.required("kernel", edit.kernel);
    archive.required("source", edit.source);
}

void describe(auto& archive, Is<LayoutChoice> auto& layout) {
    archive.required("value", layout.value);
    archive.field("order", layout.order);
    archive.ifKnown("copy", layout.isCopy, false);
}

void describe(auto& archive, Is<ImplementationChoice> auto& choice) {
    archive.required("value", choice.value);
    archive.required("name", choice.name);
}

void describe(auto& archive, Is<SchedulerChoice> auto& choice) {
    archive.required("segment", choice.segment);
    archive.required("name", choice.name);
}

void describe(auto& archive, Is<WhatIf> auto& whatIf) {
    archive.sparse("cuts", whatIf.cuts);
    archive.sparse("merges", whatIf.merges);
    archive.sparse("layouts", whatIf.layouts);
    archive.sparse("implementations", whatIf.implementations);
    archive.sparse("schedulers", whatIf.schedulers);
    archive.sparse("choices", whatIf.choices);
    archive.sparse("edits", whatIf.edits);
    archive.ifKnown("tf32", whatIf.allowsTf32, false);
}

void describe(auto& archive, Is<Tuning> auto& tuning) {
    describe(archive, tuning.changes);
    archive.required("kernels", tuning.kernels);
    archive.field("candidates", tuning.candidates);
    archive.field("default_us", tuning.defaultUs);
    archive.field("tuned_us", tuning.tunedUs);
}

void describe(auto& archive, Is<Case> auto& source) {
    archive.required("definition", source.definition);
    archive.field("storages", source.storages);
    archive.field("inputs", source.inputs);
    archive.field("line", source.line);
    archive.sparse("notes", source.notes);
    archive.sparse("what_if", source.whatIf);
    archive.sparse("seed", source.seed);
    archive.sparse("tuning", source.tuning);
    describe(archive, source.role);
    archive.sparse("pytorch_calls", source.pytorchCalls);
}

void describe(auto& archive, Is<OpReport> auto& op) {
    archive.required("name", op.name);
    archive.field("text", op.text);
    archive.field("operands", op.operands);
    archive.field("shape", op.shape);
    archive.field("dtype", op.dtype);
    archive.field("line", op.line);
    archive.sparse("variable", op.variable);
    archive.sparse("label", op.label);
    archive.sparse("strides", op.strides);
    archive.sparse("value", op.value);
    archive.sparse("location", op.location);
}

void describe(auto& archive, Is<OutputReport> auto& output) {
    archive.required("shape", output.shape);
    archive.required("dtype", output.dtype);
    archive.field("strides", output.strides);
    archive.field("op", output.op);
    archive.sparse("view_of_input", output.viewOfInput);
}

void describe(auto& archive, Is<AccessReport> auto& access) {
    archive.required("op", access.op);
    archive.field("is_store", access.isStore);
    archive.field("vector_width", access.vectorWidth);
    archive.field("vector_bytes", access.vectorBytes);
    archive.sparse("limit", access.limit);
    archive.sparse("strides", access.strides);
    archive.sparse("layout", access.layout);
    archive.sparse("bytes", access.bytes);
    archive.sparse("sector_use", access.sectorUse);
    archive.sparse("thread_stride_bytes", access.threadStrideBytes);
    archive.sparse("wasted_us", access.wastedUs);
}

/// A Cost's keys stand among those of its segment or fusion.
void describe(auto& archive, Is<Cost> auto& cost) {
    archive.sparse("estimated_us", cost.estimatedUs);
    archive.sparse("estimate_parts", cost.estimateParts);
    archive.sparse("floor_us", cost.floorUs);
    archive.sparse("flops", cost.flops);
}

void describe(auto& archive, Is<PeakRates> auto& peak) {
    archive.required("bytes_per_us", peak.bytesPerUs);
    archive.required("flops_per_us", peak.flopsPerUs);
    archive.required("tf32_flops_per_us", peak.tf32FlopsPerUs);
    archive.required("tensor_flops_per_us", peak.tensorFlopsPerUs);
    archive.required("multiprocessors", peak.multiprocessors);
}

void describe(auto& archive, Is<Finding::Experiment> auto& experiment) {
    archive.required("action", experiment.action);
    archive.field("title", experiment.title);
    archive.sparse("what_if", experiment.whatIf);
}

void describe(auto& archive, Is<Finding> auto& finding) {
    archive.required("kind", finding.kind);
    archive.field("text", finding.text);
    archive.field("evidence", finding.evidence);
    archive.field("gain_us", finding.gainUs);
    archive.field("is_measured", finding.isMeasured);
    archive.ifKnown("line", finding.line, 0);
    archive.field("actor", finding.actor);
    archive.field("compiler", finding.compiler);
    archive.sparse("segment", finding.segment);
    archive.field("ops", finding.ops);
    archive.field("experiment", finding.experiment);
}

void describe(auto& archive, Is<SourceSpan> auto& span) {
    archive.required("op", span.op);
    archive.required("first", span.first);
    archive.required("last", span.last);
}

void describe(auto& archive, Is<KernelReport> auto& kernel) {
    archive.required("name", kernel.name);
    archive.field("source", kernel.source);
    archive.field("helper_lines", kernel.helperLines);
    archive.ifKnown("grid", kernel.grid, notKnownDim3);
    archive.ifKnown("block", kernel.block, notKnownDim3);
    archive.ifKnown("cluster", kernel.cluster, notKnown);
    archive.sparse("registers", kernel.registers);
    archive.sparse("spill_bytes", kernel.spillBytes);
    archive.ifKnown("shared_bytes", kernel.sharedBytes, notKnown);
    archive.ifKnown("index_bits", kernel.indexBits, notKnown);
    archive.sparse("blocks_per_sm", kernel.blocksPerSm);
    archive.sparse("occupancy", kernel.occupancy);
    archive.sparse("occupancy_limit", kernel.occupancyLimit);
    archive.field("accesses", kernel.accesses);
    archive.field("spans", kernel.spans);
    archive.sparse("code_digest", kernel.codeDigest);
    archive.sparse("ptx", kernel.ptx);
    archive.sparse("sass", kernel.sass);
}

void describe(auto& archive, Is<Knob> auto& knob) {
    archive.required("name", knob.name);
    archive.field("min", knob.min);
    archive.field("max", knob.max);
    archive.field("values", knob.values);
}

void describe(auto& archive, Is<SegmentReport> auto& segment) {
    archive.required("scheduler", segment.scheduler);
    archive.field("why", segment.why);
    archive.field("schedule", segment.schedule);
    archive.sparse("knobs", segment.knobs);
    archive.sparse("other_schedulers", segment.otherSchedulers);
    archive.field("ops", segment.ops);
    archive.field("reads", segment.reads);
    archive.field("writes", segment.writes);
    archive.ifKnown("bytes", segment.bytes, notKnown);
    describe(archive, segment.cost);
    archive.sparse("library_call", segment.libraryCall);
    archive.field("kernels", segment.kernels);
    archive.sparse("unmatched_ops", segment.unmatchedOps);
}

void describe(auto& archive, Is<CutReport> auto& cut) {
    archive.required("from", cut.from);
    archive.required("to", cut.to);
    archive.ifKnown("bytes", cut.bytes, notKnown);
    archive.field("reason", cut.reason);
    archive.field("values", cut.values);
    archive.field("blamed", cut.blamed);
    archive.field("line", cut.line);
    archive.ifKnown("estimated_us", cut.estimatedUs, notKnown);
}

void describe(auto& archive, Is<OutputCheck> auto& output) {
    archive.field("label", output.label);
    archive.required("verdict", output.verdict);
    archive.field("error", output.error);
    archive.sparse("eager_error", output.eagerError);
    archive.sparse("detail", output.detail);
}

void describe(auto& archive, Is<CheckReport> auto& check) {
    archive.required("verdict", check.verdict);
    archive.field("ran", check.ran);
    archive.field("outputs", check.outputs);
    archive.sparse("first_bad_segment", check.firstBadSegment);
    archive.sparse("notes", check.notes);
}

void describe(auto& archive, Is<ActivityTiming> auto& activity) {
    archive.required("name", activity.name);
    archive.sparse("segment", activity.segment);
    archive.required("samples_us", activity.samplesUs);
    archive.sparse("counters", activity.counters);
}

void describe(auto& archive, Is<Timing> auto& timing) {
    archive.required("samples_us", timing.samplesUs);
    archive.field("activities", timing.activities);
}

void describe(auto& archive, Is<CacheMiss> auto& miss) {
    archive.required("kernel", miss.kernel);
    archive.field("reason", miss.reason);
}

void describe(auto& archive, Is<ConditionReport> auto& condition) {
    archive.required("text", condition.text);
    archive.field("reason", condition.reason);
}

void describe(auto& archive, Is<CompileReport> auto& compiles) {
    archive.field("memory_hits", compiles.memoryHits);
    archive.field("disk_hits", compiles.diskHits);
    archive.field("misses", compiles.misses);
}

void describe(auto& archive, Is<OtherCompilation> auto& other) {
    archive.sparse("version", other.version);
    archive.field("origin", other.origin);
    archive.sparse("device", other.device);
    archive.sparse("failure", other.failure);
    archive.ifKnown("launches", other.launches, notKnown);
    archive.field("segments", other.segments);
    archive.field("cuts", other.cuts);
    archive.sparse("host_ms", other.hostMs);
    archive.sparse("check", other.check);
    archive.sparse("notes", other.notes);
    archive.sparse("dumps", other.dumps);
}

void describe(auto& archive, Is<FusionReport> auto& fusion) {
    archive.required("name", fusion.name);
    describe(archive, fusion.source.role);
    archive.field("outputs", fusion.outputs);
    archive.field("segments", fusion.segments);
    archive.field("cuts", fusion.cuts);
    if (archive.isReading || isPlanned(fusion)) {
        archive.ifKnown("launches", fusion.launches, notKnown);
        archive.field("distinct_kernels", fusion.distinctKernels);
        archive.field("compulsory_bytes", fusion.compulsoryBytes);
    }
    describe(archive, fusion.cost);
    archive.findings("findings", fusion);
    archive.sparse("planned_findings", fusion.plannedFindings);
    archive.sparse("peak", fusion.peak);
    archive.field("host_ms", fusion.hostMs);
    archive.sparse("compiles", fusion.compiles);
    archive.sparse("conditions", fusion.conditions);
    archive.sparse("recompile_reason", fusion.recompileReason);
    archive.sparse("call_us", fusion.callUs);
    archive.sparse("check", fusion.check);
    archive.medians("time_us", fusion.timings);
    archive.sparse("timings", fusion.timings);
    archive.sparse("notes", fusion.notes);
    archive.sparse("others", fusion.others);
    archive.field("ops", fusion.ops);
    archive.field("source", fusion.source);
}

void describe(auto& archive, Is<PyTorchWork> auto& work) {
    archive.sparse("location", work.location);
    archive.sparse("time_us", work.timeUs);
    archive.sparse("bytes", work.bytes);
    archive.sparse("flops", work.flops);
    archive.sparse("shape", work.shape);
    archive.sparse("dtype", work.dtype);
    archive.field("source", work.source);
}

void describe(auto& archive, Is<LeftOp> auto& left) {
    archive.required("op", left.op);
    archive.field("calls", left.calls);
    archive.field("reason", left.reason);
    archive.sparse("variants", left.variants);
}

void describe(auto& archive, Is<GraphBreak> auto& graphBreak) {
    archive.field("reason", graphBreak.reason);
    describe(archive, graphBreak.location);
}

void describe(auto& archive, Is<StepEdge> auto& edge) {
    archive.required("from", edge.from);
    archive.field("bytes", edge.bytes);
}

void describe(auto& archive, Is<StepCall> auto& call) {
    archive.sparse("fusion", call.fusion);
    archive.sparse("left", call.left);
    archive.ifKnown("variant", call.variant, 0);
    archive.field("pass", call.pass);
    describe(archive, call.location);
    archive.sparse("reads", call.reads);
    archive.field("live_bytes", call.liveBytes);
    archive.sparse("start_us", call.startUs);
    archive.sparse("kernel_us", call.kernelUs);
    archive.sparse("idle_us", call.idleUs);
}

void describe(auto& archive, Is<ModelReport> auto& model) {
    archive.field("left_to_pytorch", model.leftToPytorch);
    archive.field("graph_breaks", model.graphBreaks);
    archive.field("step", model.step);
    archive.sparse("calls", model.calls);
    archive.sparse("recorded_us", model.recordedUs);
}

void describe(auto& archive, Is<Report> auto& report) {
    archive.required("schema", report.schema);
    archive.field("created_at", report.createdAt);
    archive.field("script_path", report.scriptPath);
    archive.field("environment", report.environment);
    archive.sparse("notes", report.notes);
    archive.sparse("omissions", report.omissions);
    archive.required("fusions", report.fusions);
    archive.sparse("model", report.model);
    archive.field("script_text", report.scriptText);
}

void describe(auto& archive, Is<Request> auto& request) {
    archive.required("action", request.action);
    archive.required("source", request.source);
    archive.sparse("arch", request.arch);
    archive.field("compile", request.compile);
    archive.field("listings", request.listings);
    archive.field("on_cpu", request.onCpu);
    archive.field("use_cache", request.useCache);
    archive.field("precise_math", request.preciseMath);
    archive.field("against", request.against);
    archive.field("only_peers", request.onlyPeers);
    archive.field("samples", request.samples);
    archive.field("check", request.check);
    archive.field("counters", request.counters);
    archive.sparse("against_script", request.againstScript);
    archive.sparse("other_inputs", request.otherInputs);
    archive.sparse("export_format", request.exportFormat);
    archive.sparse("export_segment", request.exportSegment);
    archive.field("tune", request.tune);
    archive.field("keep", request.keep);
    archive.field("use_tuning", request.useTuning);
}

void describe(auto& archive, Is<Progress> auto& progress) {
    archive.required("phase", progress.phase);
    archive.field("line", progress.line);
}

void describe(auto& archive, Is<ScriptFound> auto& found) {
    archive.required("text", found.text);
    archive.field("has_dumps", found.hasDumps);
}

void describe(auto& archive, Is<CaseFound> auto& found) {
    archive.required("source", found.source);
}

void describe(auto& archive, Is<Partial> auto& partial) {
    archive.required("fusion", partial.fusion);
    archive.field("environment", partial.environment);
    archive.sparse("files", partial.files);
}

void describe(auto& archive, Is<Done> auto& done) {
    archive.field("notes", done.notes);
    archive.field("wants_torch", done.wantsTorch);
    archive.sparse("omissions", done.omissions);
    archive.sparse("model", done.model);
}

void describe(auto& archive, Is<Failure> auto& failure) {
    archive.required("kind", failure.kind);
    archive.required("message", failure.message);
    archive.field("line", failure.line);
    archive.field("needs_torch", failure.needsTorch);
    archive.sparse("refused_path", failure.refusedPath);
    archive.ifKnown("is_pytorch_code", failure.isPytorchCode, false);
    archive.ifKnown("is_out_of_memory", failure.isOutOfMemory, false);
}

} // namespace fuselens::json
