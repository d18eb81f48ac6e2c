#include "engine/report/experiment_text.h"

#include "engine/ir/axes.h"
#include "engine/report/wording.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <functional>

namespace fuselens {
namespace {

/// Only a plain variable is safe in a shell, so any other value goes by its number.
std::string wordForValue(const std::vector<std::string>& names, int value) {
    const std::string name = nameOfValue(names, value);
    const auto isSafe = [](unsigned char letter) {
        return std::isalnum(letter) != 0 || letter == '_' || letter == '#';
    };
    return name[0] != '#' && std::ranges::all_of(name, isSafe) ? name : fmt::format("%{}", value);
}

std::string wordForLayout(const Axes& order) {
    if (order.empty())
        return "any";
    for (const auto& [name, axes] : namedLayouts(order.size()))
        if (axes == order)
            return name;
    return fmt::to_string(fmt::join(order, ","));
}

template <class Choice, class Subject>
void addReplacing(std::vector<Choice>& choices, const std::vector<Choice>& more, Subject subjectOf) {
    for (const Choice& choice : more) {
        std::erase_if(choices,
                      [&](const Choice& old) { return std::invoke(subjectOf, old) == std::invoke(subjectOf, choice); });
        choices.push_back(choice);
    }
}

/// Returns a phrase for each choice.
std::vector<std::string> changesOf(const Definition& definition, const WhatIf& whatIf) {
    std::vector<std::string> changes;
    changes.reserve(whatIf.cuts.size() + whatIf.merges.size());
    const std::vector<std::string> names = namesOfValues(definition);
    const auto name = [&](int value) { return nameOfValue(names, value); };
    for (const int value : whatIf.cuts)
        changes.push_back("a cut after " + name(value));
    for (const int value : whatIf.merges)
        changes.push_back("no cut after " + name(value));
    for (const LayoutChoice& layout : whatIf.layouts)
        changes.push_back(
            fmt::format("{}{} laid out {}", layout.isCopy ? "a copy of " : "", name(layout.value),
                        layout.order.empty() ? "as the compiler likes" : "as " + nameOfLayout(layout.order)));
    for (const ImplementationChoice& choice : whatIf.implementations)
        changes.push_back(fmt::format("the {} implementation of {}", choice.name, name(choice.value)));
    for (const SchedulerChoice& choice : whatIf.schedulers)
        changes.push_back(fmt::format("the {} scheduler in segment {}", choice.name, choice.segment));
    for (const ScheduleChoice& choice : whatIf.choices)
        changes.push_back(choiceText(choice));
    for (const KernelEdit& edit : whatIf.edits)
        changes.push_back("edited CUDA for " + edit.kernel);
    if (whatIf.allowsTf32)
        changes.emplace_back("float32 products in TF32");
    return changes;
}

} // namespace

std::vector<std::pair<std::string, Axes>> namedLayouts(size_t rank) {
    const Axes rowMajor = identityAxes(rank);
    std::vector<std::pair<std::string, Axes>> layouts = {{"row-major", rowMajor}};
    if (rank == 4 || rank == 5) {
        Axes& order = layouts.emplace_back("channels-last", rowMajor).second;
        std::rotate(order.begin() + 1, order.begin() + 2, order.end());
    }
    if (rank >= 2) {
        Axes& order = layouts.emplace_back(rank == 2 ? "column-major" : "transposed", rowMajor).second;
        std::swap(order[rank - 2], order[rank - 1]);
    }
    return layouts;
}

std::string nameOfLayout(const Axes& order) {
    for (const auto& [name, axes] : namedLayouts(order.size()))
        if (axes == order)
            return name;
    return fmt::format("axes {}", fmt::join(order, ", "));
}

std::string nameOfLayout(const Shape& sizes, const Shape& strides) {
    if (strides.size() != sizes.size())
        return "";
    // The place of an axis means nothing if it has one element or is expanded.
    const auto meaningful = [&](Axes order) {
        std::erase_if(order, [&](int axis) { return sizes[axis] <= 1 || strides[axis] == 0; });
        return order;
    };
    Axes order = memoryOrderOf(strides);
    for (const auto& [name, axes] : namedLayouts(sizes.size())) {
        if (meaningful(axes) == meaningful(order)) {
            order = axes;
            break;
        }
    }
    int64_t span = 1;
    int64_t elements = 1;
    bool isExpanded = false;
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
        span += std::max<int64_t>(sizes[axis] - 1, 0) * strides[axis];
        elements *= strides[axis] == 0 ? 1 : std::max<int64_t>(sizes[axis], 1);
        isExpanded |= sizes[axis] > 1 && strides[axis] == 0;
    }
    return nameOfLayout(order) + (isExpanded ? ", expanded" : "") + (span > elements ? ", with gaps" : "");
}

std::string choiceText(const ScheduleChoice& choice) {
    return fmt::format("{} = {} in segment {}", choice.field, choice.value, choice.segment);
}

std::string describeChanges(const Definition& definition, const WhatIf& whatIf) {
    constexpr size_t maxListed = 12; // More would bury the rest of the sentence.
    std::vector<std::string> changes = changesOf(definition, whatIf);
    if (changes.size() > maxListed) {
        const size_t rest = changes.size() - maxListed;
        changes.resize(maxListed);
        changes.push_back(fmt::format("and {} more", rest));
    }
    return joined(changes, ", ");
}

std::vector<std::string> describeWhatIf(const Case& source) {
    std::vector<std::string> sentences = changesOf(source.definition, source.whatIf);
    for (std::string& sentence : sentences)
        sentence = fmt::format("{}{}.", whatIfPrefix, sentence);
    return sentences;
}

std::string titleOfChanges(const Definition& definition, const WhatIf& whatIf) {
    std::string text = describeChanges(definition, whatIf);
    // A variable keeps its spelling, even at the start of a sentence.
    const bool startsWithVariable =
        whatIf.cuts.empty() && whatIf.merges.empty() && !whatIf.layouts.empty() && !whatIf.layouts[0].isCopy;
    const bool startsWithField = !whatIf.choices.empty() && text.starts_with(whatIf.choices[0].field);
    if (!text.empty() && !startsWithVariable && !startsWithField)
        text[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(text[0])));
    return text;
}

std::string argumentsOfFusion(const Report& report, int fusion, bool isNarrowed, const std::string& file) {
    const auto isPlain = [](char letter) {
        return std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
               std::string_view("_-./:").find(letter) != std::string_view::npos;
    };
    const std::string word = !file.empty() && file[0] != '-' && std::ranges::all_of(file, isPlain) ? file : "FILE";
    // A what-if's Report holds just one of the script's fusions too, so its place there is not its number in the
    // script.
    const auto isWhatIf = [](const FusionReport& each) { return !each.source.whatIf.empty(); };
    if (isNarrowed || std::ranges::any_of(report.fusions, isWhatIf))
        return word + " --fusion NAME";
    return report.fusions.size() > 1 ? fmt::format("{} --fusion {}", word, fusion) : word;
}

std::string whatIfCommand(const std::string& arguments, const Definition& definition, const WhatIf& whatIf) {
    std::vector<std::string> words = {"fuselens what-if", arguments};
    const auto add = [&](const char* option, const std::string& word) { words.insert(words.end(), {option, word}); };
    const std::vector<std::string> names = namesOfValues(definition);
    const auto name = [&](int value) { return wordForValue(names, value); };
    for (const int value : whatIf.cuts)
        add("--cut", name(value));
    for (const int value : whatIf.merges)
        add("--merge", name(value));
    for (const LayoutChoice& layout : whatIf.layouts)
        add(layout.isCopy ? "--copy" : "--layout", name(layout.value) + "=" + wordForLayout(layout.order));
    const auto hyphenated = [](std::string text) {
        std::ranges::replace(text, ' ', '-');
        return text;
    };
    for (const ImplementationChoice& choice : whatIf.implementations)
        add("--implementation", name(choice.value) + "=" + hyphenated(choice.name));
    for (const SchedulerChoice& choice : whatIf.schedulers)
        add("--scheduler", fmt::format("{}={}", choice.segment, hyphenated(choice.name)));
    for (const ScheduleChoice& choice : whatIf.choices)
        add("--set", fmt::format("{}.{}={}", choice.segment, choice.field, choice.value));
    if (whatIf.allowsTf32)
        words.emplace_back("--tf32");
    return joined(words, " ");
}

WhatIf combined(WhatIf whatIf, const WhatIf& more) {
    // Removing a cut that the what-if itself has made only takes that choice back, and the other way round.
    const auto addOrUndo = [](int value, std::vector<int>& same, std::vector<int>& opposite) {
        if (std::erase(opposite, value) == 0 && std::ranges::count(same, value) == 0)
            same.push_back(value);
    };
    for (const int value : more.cuts)
        addOrUndo(value, whatIf.cuts, whatIf.merges);
    for (const int value : more.merges)
        addOrUndo(value, whatIf.merges, whatIf.cuts);
    addReplacing(whatIf.layouts, more.layouts, &LayoutChoice::value);
    addReplacing(whatIf.implementations, more.implementations, &ImplementationChoice::value);
    addReplacing(whatIf.schedulers, more.schedulers, &SchedulerChoice::segment);
    addReplacing(whatIf.choices, more.choices,
                 [](const ScheduleChoice& choice) { return std::pair(choice.segment, choice.field); });
    addReplacing(whatIf.edits, more.edits, &KernelEdit::kernel);
    whatIf.allowsTf32 |= more.allowsTf32;
    return whatIf;
}

} // namespace fuselens
