// Facts about this program, this machine and this moment, for the record of a run.
#pragma once

#include <string>
#include <string_view>

namespace fuselens {

std::string_view fuselensVersion();
/// The processor's model; empty where the system does not say.
const std::string& processorName();
/// The cores that this process may run on, which under a scheduler are fewer than the machine's.
int usableCores();
/// ISO 8601 in UTC, to the second, so that text order is time order.
std::string timestamp(double secondsAgo = 0);
/// An environment variable; empty when unset.
std::string environmentValue(const char* name);

} // namespace fuselens
