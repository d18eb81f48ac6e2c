// The JSON forms of Definitions, Reports and messages. Writing and then reading gives the same value, bit for bit but
// for a NaN's payload. Reading ignores keys that it does not know; it throws Error(BadInput), naming the place and
// the cause, for text that is malformed, has a newer schema or holds an index that points at nothing.
#pragma once

#include "engine/report/messages.h"

#include <string>
#include <string_view>

namespace fuselens {

enum class JsonStyle { OneLine, Indented };

std::string toJson(const Definition& definition);
std::string toJson(const Case& source);
std::string toJson(const FusionReport& fusion);
std::string toJson(const Report& report, JsonStyle style = JsonStyle::OneLine);
std::string toJson(const Request& request);
std::string toJson(const Message& message);
std::string toJson(const std::vector<std::string>& sentences);
/// One value, quoted and escaped, for a document that is written by hand.
std::string jsonString(std::string_view text);
std::string jsonValue(const Scalar& number);

Definition definitionFromJson(std::string_view text);
Case caseFromJson(std::string_view text);
FusionReport fusionFromJson(std::string_view text);
Report reportFromJson(std::string_view text);
Request requestFromJson(std::string_view text);
Message messageFromJson(std::string_view text);
std::vector<std::string> sentencesFromJson(std::string_view text);

} // namespace fuselens
