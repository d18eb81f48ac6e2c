// Facts about this program, this machine and this moment, for the record of a run.
#pragma once

#include <string>
#include <string_view>

namespace fuselens {

std::string_view fuselensVersion();
/// Returns the processor's model, or an empty string where the system does not say.
const std::string& processorName();
/// Counts the cores that this process may run on, which under a scheduler are fewer than the machine's.
int usableCores();
/// Writes ISO 8601 in UTC, to the second, so that text order is time order.
std::string timestamp(double secondsAgo = 0);

} // namespace fuselens
