// Checks that several families of ops share. Each fails the Call with a message that names what it found.
#pragma once

#include "engine/bind/call.h"

namespace fuselens {

/// The axes of operands that are aligned at the right, where an axis of size 1 is broadcast.
std::vector<Extent> broadcastAxes(const Call& call, std::span<const ValueInfo* const> operands);
/// The axes of a new tensor, from a shape-like argument.
std::vector<Extent> newAxes(Call& call, std::string_view name);
/// The axes of a new tensor of the same sizes, none of which is expanded any more.
std::vector<Extent> newAxesLike(std::vector<Extent> axes);
DType requiredDtype(const Call& call);

void requireSameType(const Call& call, const ValueInfo& a, const ValueInfo& b);
void requireRank(const Call& call, std::string_view name, const ValueInfo& value, int least, int most);
/// Refuses complex values, and UInt64 ones, which Fuselens holds as signed.
void requireOrdered(const Call& call, const ValueInfo& value);
/// Refuses a scalar of a higher kind than `type`, which would lose part of it.
void requireFits(Call& call, std::string_view name, DType type);

/// The input that `target` is, or is a cast of, after checking that it can be written in place.
const ValueInfo& writableInput(const Call& call, const ValueInfo& target);

/// The axes that a reduction takes away, ascending; all of them where `dims` is None.
Axes reducedAxes(Call& call, const ValueInfo& x);
ValueInfo reducedValue(const ValueInfo& x, DType type, const Axes& reduced, bool keep);

constexpr int anyRank = 1 << 30;

} // namespace fuselens
