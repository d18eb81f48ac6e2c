#include "app/job/fusion_choice.h"

#include "engine/platform/error.h"
#include "engine/report/wording.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

namespace fuselens {

void narrowToFusion(Report& report, const std::string& name) {
    if (name.empty())
        return;
    std::vector<FusionReport> fusions;
    fusions.push_back(std::move(report.fusions[fusionNamed(report, name)]));
    report.fusions = std::move(fusions);
    report.model.reset();
}

int fusionNamed(const Report& report, const std::string& name) {
    const std::vector<std::string> keys = fusionKeys(report);
    const auto named = std::ranges::find(keys, name);
    const int64_t position = named != keys.end() ? named - keys.begin()
                             : name.empty()      ? 0
                                                 : wholeNumber(name).value_or(-1);
    if (position < 0 || position >= std::ssize(keys))
        throw Error(ErrorKind::BadInput,
                    keys.empty()
                        ? "there is no fusion in it"
                        : fmt::format("there is no fusion {}; numbered from 0, they are {}", name, joined(keys, ", ")));
    return static_cast<int>(position);
}

std::optional<int64_t> wholeNumber(std::string_view text) {
    int64_t value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    return error == std::errc() && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

} // namespace fuselens
