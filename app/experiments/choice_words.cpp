#include "app/experiments/choice_words.h"

#include "app/job/fusion_choice.h"
#include "engine/bind/inference.h"
#include "engine/export/case_parts.h"
#include "engine/platform/error.h"
#include "engine/report/experiment_text.h"
#include "engine/report/wording.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <set>
#include <sstream>
#include <utility>

namespace fuselens {
namespace {

struct NamedValue {
    int id = 0;
    int line = 0;
    std::string name;
    int assignment = 1; ///< Counts the values that the script has given this name so far.
};

std::vector<NamedValue> valuesOf(const Definition& definition) {
    std::vector<NamedValue> values;
    std::map<std::string, int> assignments;
    for (const Statement& statement : definition.statements) {
        for (const int id : statement.results) {
            const bool isNamed = id >= 0 && id < std::ssize(definition.valueNames);
            const std::string name = isNamed ? definition.valueNames[id] : "";
            values.push_back({id, statement.line, name, ++assignments[name]});
        }
    }
    return values;
}

/// Splits `NAME=VALUE`, or throws an Error that shows `form`.
std::pair<std::string, std::string> sidesOf(const std::string& text, std::string_view form) {
    const size_t equals = text.find('=');
    if (equals == std::string::npos || equals == 0 || equals + 1 == text.size())
        throw Error(ErrorKind::BadInput, fmt::format("{} is not {}", text, form));
    return {text.substr(0, equals), text.substr(equals + 1)};
}

} // namespace

int valueNamed(const Definition& definition, const std::string& text) {
    // The runner refuses a number that the fusion does not have.
    if (const auto id = text.starts_with('%') ? wholeNumber(text.substr(1)) : std::nullopt;
        id && std::in_range<int>(*id))
        return static_cast<int>(*id);
    const size_t mark = std::min(text.find_first_of("@#"), text.size());
    const std::string name = text.substr(0, mark);
    const std::optional<int64_t> number = wholeNumber(mark < text.size() ? text.substr(mark + 1) : text);
    std::vector<NamedValue> values = valuesOf(definition);
    if (mark == text.size() && number) {
        // A line's last value is the one that it assigns.
        const auto last = std::ranges::find(values.rbegin(), values.rend(), *number, &NamedValue::line);
        if (last == values.rend())
            throw Error(ErrorKind::BadInput, fmt::format("line {} makes no value", *number));
        std::erase_if(values, [chosen = *last](const NamedValue& value) {
            return chosen.name.empty() ? value.id != chosen.id : value.line != chosen.line || value.name != chosen.name;
        });
    } else {
        std::erase_if(values, [&](const NamedValue& value) {
            return value.name != name ||
                   (mark < text.size() && number != (text[mark] == '@' ? value.line : value.assignment));
        });
    }
    if (values.empty() || name.empty())
        throw Error(ErrorKind::BadInput, fmt::format("the fusion has no value {}. Name a variable or a line", text));
    if (values.size() > 1)
        throw Error(ErrorKind::BadInput,
                    fmt::format("{0} stands for {1} values. Name one, from {2}#{3} to {2}#{4}", text, values.size(),
                                values[0].name, values.front().assignment, values.back().assignment));
    return values[0].id;
}

std::map<int, std::string> namesToCutAfter(const Definition& definition) {
    std::set<int> made;
    std::set<int> used;
    for (const Statement& statement : definition.statements) {
        if (statement.op.starts_with("define_") || statement.op == "size" || statement.op == "add_output")
            continue;
        made.insert(statement.results.begin(), statement.results.end());
        for (const int operand : operandsOf(statement))
            used.insert(operand);
    }
    const std::vector<std::string> all = namesOfValues(definition);
    std::map<int, std::string> names;
    for (const int value : made)
        if (used.contains(value))
            names[value] = value >= 0 && value < std::ssize(all) ? all[value] : fmt::format("%{}", value);
    return names;
}

ScheduleChoice choiceFrom(const std::string& text) {
    const size_t equals = std::min(text.find('='), text.size());
    const size_t dot = text.substr(0, equals).find('.');
    const size_t start = dot == std::string::npos ? 0 : dot + 1;
    const std::optional<int64_t> segment = start == 0 ? 0 : wholeNumber(text.substr(0, dot));
    const std::optional<int64_t> value = wholeNumber(text.substr(std::min(equals + 1, text.size())));
    if (!segment || !std::in_range<int>(*segment) || !value || start == equals)
        throw Error(ErrorKind::BadInput,
                    fmt::format("{} is not [SEGMENT.]FIELD=NUMBER, such as 1.threads_per_row=64", text));
    return {static_cast<int>(*segment), text.substr(start, equals - start), *value};
}

LayoutChoice layoutFrom(const Case& source, const std::string& text) {
    const auto [name, written] = sidesOf(text, "VALUE=LAYOUT, such as T0=channels-last or T0=0,2,1");
    LayoutChoice layout{.value = valueNamed(source.definition, name)};
    const std::vector<InputDescription> inputs = describeInputs(source);
    const Inference values = infer(source.definition, inputs);
    // The runner refuses a value that is no tensor, and an order that does not suit it.
    if (written == "any" || values.find(layout.value) == nullptr)
        return layout;
    std::vector<std::string> names;
    for (const auto& [known, order] : namedLayouts(values[layout.value].rank())) {
        if (written == known)
            return {layout.value, order};
        names.push_back(known);
    }
    std::istringstream words(written);
    for (std::string word; std::getline(words, word, ',');) {
        const std::optional<int64_t> axis = wholeNumber(word);
        if (!axis || !std::in_range<int>(*axis))
            throw Error(ErrorKind::BadInput,
                        fmt::format("{} is no layout of {}. Choose {}, or list its axes from the outermost, as in 1,0",
                                    written, name, joined(names, ", ")));
        layout.order.push_back(static_cast<int>(*axis));
    }
    return layout;
}

ImplementationChoice implementationFrom(const Definition& definition, const std::string& text) {
    auto [value, name] = sidesOf(text, "VALUE=NAME, such as T7=library");
    std::ranges::replace(name, '-', ' ');
    return {valueNamed(definition, value), name};
}

SchedulerChoice schedulerFrom(const std::string& text) {
    constexpr std::string_view form = "[SEGMENT=]NAME, such as 1=outer-reduction";
    auto [number, name] = sidesOf(text.find('=') == std::string::npos ? "0=" + text : text, form);
    const std::optional<int64_t> segment = wholeNumber(number);
    if (!segment || !std::in_range<int>(*segment))
        throw Error(ErrorKind::BadInput, fmt::format("{} is not {}", text, form));
    std::ranges::replace(name, '-', ' ');
    return {static_cast<int>(*segment), name};
}

KernelEdit editFrom(std::string source) {
    const auto isInName = [](unsigned char character) { return std::isalnum(character) != 0 || character == '_'; };
    // The name is the first word before a parenthesis that is no attribute, such as __launch_bounds__.
    for (size_t open = source.find('(', source.rfind("__global__")); open != std::string::npos;
         open = source.find('(', open + 1)) {
        const size_t end = source.find_last_not_of(" \n", open - 1) + 1;
        size_t start = end;
        while (start > 0 && isInName(source[start - 1]))
            --start;
        if (std::string name = source.substr(start, end - start); !name.empty() && !name.starts_with("__"))
            return {std::move(name), std::move(source)};
    }
    throw Error(ErrorKind::BadInput, "it defines no __global__ function; start from a kernel that `export` wrote");
}

WhatIf renumbered(WhatIf whatIf, const Definition& from, const Definition& to) {
    const std::vector<std::string> oldNames = namesOfValues(from);
    const std::vector<std::string> names = namesOfValues(to);
    const auto renumber = [&](int& value) {
        const std::string name = nameOfValue(oldNames, value);
        const auto found = std::ranges::find(names, name);
        if (found == names.end() && !name.starts_with('%'))
            throw Error(ErrorKind::BadInput, fmt::format("a choice is about {}, which the script no longer has", name));
        value = found == names.end() ? value : static_cast<int>(found - names.begin());
    };
    std::ranges::for_each(whatIf.cuts, renumber);
    std::ranges::for_each(whatIf.merges, renumber);
    std::ranges::for_each(whatIf.layouts, renumber, &LayoutChoice::value);
    std::ranges::for_each(whatIf.implementations, renumber, &ImplementationChoice::value);
    return whatIf;
}

} // namespace fuselens
