// The largest input that Fuselens takes. Each limit is far above real use, and is there so that a mistake or a hostile
// file is refused at once rather than after minutes or gigabytes. docs/safety.md lists them.
#pragma once

#include <cstddef>
#include <cstdint>

namespace fuselens {

constexpr size_t maxScriptBytes = size_t{32} << 20;
/// This also limits one message, and all that a reader sends.
constexpr size_t maxReportBytes = size_t{1} << 30;
/// This limits one JSON document, because a parsed value takes many times the memory of its text.
constexpr size_t maxJsonValues = 50'000'000;
/// Arguments nest, and reading them recurses; real documents are a dozen levels deep.
constexpr int maxJsonNesting = 64;

/// This limits one script, in which each set of inputs counts as a fusion.
constexpr int maxFusions = 10'000;
/// This limits one fusion. Ops are counted by their results, and declarations count too.
constexpr int maxOps = 250'000;
constexpr int maxAxes = 32;
/// This limits a tensor or a storage. It is more than any GPU holds, and keeps sums of offsets far from overflow.
constexpr int maxElementsPower = 40;
constexpr int64_t maxElements = int64_t{1} << maxElementsPower;

} // namespace fuselens
