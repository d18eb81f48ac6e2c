#include "app/experiments/variation.h"

#include "app/experiments/choice_words.h"
#include "app/job/fusion_choice.h"
#include "engine/bind/signatures.h"
#include "engine/export/python_text.h"
#include "engine/export/resize.h"
#include "engine/export/retype.h"
#include "engine/platform/error.h"
#include "engine/report/experiment_text.h"
#include "engine/report/wording.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace fuselens {
namespace {

constexpr size_t maxPoints = 1000;
/// If doubling would give a range more points than this, it grows by a larger factor.
constexpr int maxDoublings = 10;

[[noreturn]] void refuse(const std::string& reason) {
    throw Error(ErrorKind::BadInput, reason);
}

void appendRange(const std::string& text, std::vector<std::string>& values) {
    const size_t dots = text.find("..");
    const size_t plus = std::min(text.find('+'), text.size());
    const int64_t first = wholeNumber(text.substr(0, dots)).value_or(0);
    const int64_t last = wholeNumber(text.substr(dots + 2, plus - dots - 2)).value_or(0);
    const int64_t step = plus < text.size() ? wholeNumber(text.substr(plus + 1)).value_or(0) : 1;
    if (first < 1 || last < first || step < 1 || std::max(last, step) > int64_t{1} << 48)
        refuse(text + " is not a rising range of positive numbers, such as 64..4096 or 100..200+10");
    const auto factor = static_cast<int64_t>(std::exp2(
        std::max(std::ceil(std::log2(static_cast<double>(last) / static_cast<double>(first)) / maxDoublings), 1.0)));
    for (int64_t value = first; value < last && values.size() <= maxPoints;
         value = plus < text.size() ? value + step : value * factor)
        values.push_back(std::to_string(value));
    values.push_back(std::to_string(last));
}

/// Accepts nvFuser's name for the type, or PyTorch's.
DType floatingTypeNamed(const std::string& name) {
    for (const DType type :
         {DType::Float8E4M3, DType::Float8E5M2, DType::Half, DType::BFloat16, DType::Float, DType::Double})
        if (name == nameOf(type) || "torch." + name == torchName(type))
            return type;
    refuse(name + " is not a floating type, such as Half, BFloat16, Float or Double");
}

std::vector<std::string> namesOfInputs(const Definition& definition) {
    const std::vector<std::string> names = namesOfValues(definition);
    std::vector<std::string> inputs;
    for (const Statement& statement : definition.statements)
        if (declaresInput(statement))
            inputs.push_back(nameOfValue(names, statement.results.at(0)));
    return inputs;
}

} // namespace

Variation variationFrom(const std::string& text) {
    const size_t equals = text.find('=');
    if (equals == 0 || equals == std::string::npos)
        refuse(text +
               " is not NAME=VALUES, such as LAYERS=10..3000, T0[1]=768,1024, 0.threads=128,256 or dtype=Half,Float");
    Variation variation{text.substr(0, equals)};
    const std::string list = text.substr(equals + 1) + ",";
    for (size_t start = 0, end = 0; (end = list.find(',', start)) != std::string::npos; start = end + 1) {
        std::string entry = list.substr(start, end - start);
        std::erase(entry, ' ');
        if (entry.empty())
            refuse(text + " has an empty value");
        if (entry.find("..") != std::string::npos)
            appendRange(entry, variation.values);
        else
            variation.values.push_back(entry);
        if (variation.values.size() > maxPoints)
            refuse(fmt::format("{} has more than {} values", text, maxPoints));
    }
    return variation;
}

Varier::Varier(const FusionReport& fusion, std::string_view scriptText, const Variation& variation)
    : m_source(fusion.source) {
    if (!std::exchange(m_source.whatIf.edits, {}).empty())
        m_notes.emplace_back("The edited CUDA is left out, since it fits only the kernel that it was made from.");
    if (!m_source.whatIf.empty())
        m_notes.push_back(fmt::format("Every point has {}.", describeChanges(m_source.definition, m_source.whatIf)));
    if (variation.name == "dtype") {
        m_subject = Subject::Type;
        m_notes.push_back(fmt::format("The {} inputs vary.", nameOf(mainTypeOf(m_source))));
    } else if (findAxis(variation.name)) {
        m_subject = Subject::Size;
    } else if (findField(fusion, scriptText, variation.name)) {
        m_subject = Subject::Schedule;
    }
    for (const std::string& value : variation.values) {
        if (m_subject == Subject::Size && wholeNumber(value).value_or(0) < 1)
            refuse(value + " is not a size");
        if (m_subject == Subject::Schedule && m_field.field != "scheduler" && !wholeNumber(value))
            refuse(value + " is not a whole number");
        if (m_subject == Subject::Type)
            floatingTypeNamed(value);
    }
}

bool Varier::findAxis(const std::string& name) {
    if (const std::optional<int64_t> size = wholeNumber(name)) {
        m_size = *size;
        if (std::ranges::none_of(m_source.inputs,
                                 [&](const InputRecipe& input) { return std::ranges::count(input.sizes, m_size) > 0; }))
            refuse("no input has an axis of size " + name);
        if (m_size < 2)
            refuse(fmt::format("name the axis of size {} that should vary, as in T0[0]", m_size));
        m_notes.push_back(fmt::format("Every axis of size {} varies with it.", m_size));
        return true;
    }
    const size_t open = name.find('[');
    if (open == std::string::npos || !name.ends_with(']'))
        return false;
    const std::vector<std::string> inputs = namesOfInputs(m_source.definition);
    const std::string tensor = name.substr(0, open);
    const int64_t slot = wholeNumber(tensor).value_or(std::ranges::find(inputs, tensor) - inputs.begin());
    if (slot < 0 || slot >= std::ssize(m_source.inputs))
        refuse(fmt::format("{} is not the name or the number of an input; the inputs are {}", tensor,
                           joined(inputs, ", ")));
    const Shape& sizes = m_source.inputs[slot].sizes;
    const int64_t axis = wholeNumber(name.substr(open + 1, name.size() - open - 2)).value_or(std::ssize(sizes));
    if (axis < -std::ssize(sizes) || axis >= std::ssize(sizes))
        refuse(fmt::format("{} is not an axis of {}", name, formatTensor(m_source.inputs[slot].type, sizes)));
    m_axis = static_cast<int>(axis < 0 ? axis + std::ssize(sizes) : axis);
    m_size = sizes[m_axis];
    if (m_size == 0)
        refuse(name + " is empty, and cannot be varied");
    if (m_size > 1)
        return findAxis(std::to_string(m_size));
    m_grownInputs = inputsThatShareUnitAxis(m_source, static_cast<int>(slot), m_axis);
    std::vector<std::string> grown(m_grownInputs.size());
    std::ranges::transform(m_grownInputs, grown.begin(), [&](int input) { return inputs.at(input); });
    m_notes.push_back(fmt::format("Axis {} varies in {}. Other axes of size 1 stay.", m_axis, joined(grown, ", ")));
    return true;
}

bool Varier::findField(const FusionReport& fusion, std::string_view scriptText, const std::string& name) {
    const size_t dot = name.find('.');
    if (dot != std::string::npos && !wholeNumber(name.substr(0, dot)))
        return false;
    if (dot == std::string::npos) {
        // A variable of the script comes before a field of that name.
        const bool isField =
            name == "scheduler" ||
            (!fusion.segments.empty() && std::ranges::count(fusion.segments[0].knobs, name, &Knob::name) > 0);
        if (!isField || scriptText.find(name) != std::string_view::npos)
            return false;
    }
    m_field = choiceFrom(name + "=0");
    return true;
}

Case Varier::caseAt(const std::string& value) const {
    if (m_subject == Subject::Type)
        return retyped(m_source, floatingTypeNamed(value));
    const int64_t number = wholeNumber(value).value_or(0);
    if (m_subject == Subject::Size)
        return m_size > 1 ? resized(m_source, m_size, number)
                          : withUnitAxisGrown(m_source, m_grownInputs, m_axis, number);
    WhatIf choice;
    if (m_field.field == "scheduler")
        choice.schedulers = {schedulerFrom(fmt::format("{}={}", m_field.segment, value))};
    else
        choice.choices = {{m_field.segment, m_field.field, number}};
    Case source = m_source;
    source.whatIf = combined(source.whatIf, choice);
    return source;
}

Case Varier::withChoices(Case read) const {
    read.whatIf = renumbered(m_source.whatIf, m_source.definition, read.definition);
    return read;
}

} // namespace fuselens
