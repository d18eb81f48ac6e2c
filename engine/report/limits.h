// The largest input that Fuselens takes. Each limit is far above real use, and is there so that a mistake or a hostile
// file is refused at once rather than after minutes or gigabytes. docs/safety.md lists them.
#pragma once

#include <cstddef>
#include <cstdint>

namespace fuselens {

constexpr size_t mostScriptBytes = size_t{32} << 20;
/// Also of one message, and of all that a reader sends.
constexpr size_t mostReportBytes = size_t{1} << 30;
/// In one JSON document. Parsed, a value takes many times the room of its text.
constexpr size_t mostJsonValues = 50'000'000;
/// Arguments nest, and reading them recurses; real documents are a dozen levels deep.
constexpr int deepestJsonNesting = 64;

/// With their input sets, in one script.
constexpr int mostFusions = 10'000;
/// In one fusion, counted by their results, declarations included.
constexpr int mostOps = 250'000;
constexpr int mostAxes = 32;
/// Of a tensor or a storage. It is more than any GPU holds, and keeps sums of sizes and offsets far from overflow.
constexpr int mostElementsPower = 40;
constexpr int64_t mostElements = int64_t{1} << mostElementsPower;

} // namespace fuselens
