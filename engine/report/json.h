// The JSON forms of Definitions, Reports and messages. Writing and then reading gives the same value, bit for bit but
// for a NaN's payload. Reading ignores keys that it does not know; it throws Error(BadInput), naming the place and
// the cause, for text that is malformed, has a newer schema or holds an index that points at nothing.
#pragma once

#include "engine/report/messages.h"

#include <nlohmann/json_fwd.hpp>

#include <string>
#include <string_view>

namespace fuselens {

enum class JsonStyle { OneLine, Indented };

std::string toJson(const Definition& definition);
std::string toJson(const Tuning& tuning);
std::string toJson(const Case& source);
std::string toJson(const FusionReport& fusion);
std::string toJson(const Report& report, JsonStyle style = JsonStyle::OneLine);
std::string toJson(const Request& request);
std::string toJson(const Message& message);
std::string toJson(const std::vector<std::string>& sentences);

/// Holds a document other than the above, such as a manifest or a trace. Its strings may be any bytes.
using JsonValue = nlohmann::ordered_json;
/// Writes a document and a final newline. Strings keep their stray bytes in the same way as a Report's.
std::string jsonTextOf(JsonValue document, JsonStyle style = JsonStyle::Indented);
/// Returns a Scalar as a Report spells it, which matters for infinities, NaN and complex numbers.
JsonValue jsonOfScalar(const Scalar& scalar);

Definition definitionFromJson(std::string_view text);
Tuning tuningFromJson(std::string_view text);
Case caseFromJson(std::string_view text);
ModelReport modelFromJson(std::string_view text);
FusionReport fusionFromJson(std::string_view text);
Report reportFromJson(std::string_view text);
Request requestFromJson(std::string_view text);
Message messageFromJson(std::string_view text);
std::vector<std::string> sentencesFromJson(std::string_view text);

} // namespace fuselens
