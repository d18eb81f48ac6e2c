#include "app/experiments/offers.h"

#include "app/experiments/choice_words.h"
#include "app/job/fusion_choice.h"
#include "engine/bind/signatures.h"
#include "engine/ir/axes.h"
#include "engine/report/experiment_text.h"
#include "engine/report/wording.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

namespace fuselens {
namespace {

/// A longer menu would not fit on a small screen. Any other value is a right-click on its op away.
constexpr size_t maxEntries = 24;

/// Adds offers, inside the submenus of `path`.
void addUnder(std::vector<Offer>& offers, const std::vector<std::string>& path, std::vector<Offer> more) {
    for (Offer& offer : more) {
        offer.path.insert(offer.path.begin(), path.begin(), path.end());
        offers.push_back(std::move(offer));
    }
}

/// Offers the named layouts, and those of the fusion's other tensors of that shape, but for the one that it has.
std::vector<Offer> layoutOffers(const FusionReport& fusion, int id, bool isCopy) {
    const OpReport& op = fusion.ops[id];
    if (!op.value || std::ranges::count_if(op.shape, [](int64_t size) { return size > 1; }) < 2)
        return {};
    std::vector<std::pair<std::string, Axes>> layouts = namedLayouts(op.shape.size());
    for (int other = 0; other < std::ssize(fusion.ops); ++other)
        if (const OpReport& tensor = fusion.ops[other]; tensor.shape == op.shape &&
                                                        tensor.strides.size() == op.shape.size() &&
                                                        std::ranges::count(tensor.strides, 0) == 0)
            layouts.emplace_back("like " + nameOfOp(fusion, other), memoryOrderOf(tensor.strides));
    std::set<std::string> seen = {nameOfLayout(op.shape, op.strides)};
    std::vector<Offer> offers;
    for (const auto& [name, order] : layouts)
        if (seen.insert(nameOfLayout(op.shape, denseStrides(op.shape, order))).second && offers.size() < maxEntries)
            offers.push_back({{name}, {.layouts = {{*op.value, order, isCopy}}}});
    return offers;
}

bool crossesCut(const FusionReport& fusion, int value) {
    return std::ranges::any_of(fusion.cuts, [&](const CutReport& cut) {
        return std::ranges::any_of(cut.values, [&](int op) { return fusion.ops[op].value == value; });
    });
}

/// Lists a few values of a knob, around the one that the segment has.
std::vector<int64_t> valuesOfKnob(const SegmentReport& segment, const Knob& knob) {
    constexpr int64_t reach = 8; // Values further than this factor from the scheduler's own are seldom of use.
    const auto field = segment.schedule.find(knob.name);
    const int64_t current = field == segment.schedule.end() ? 0 : wholeNumber(field->second).value_or(0);
    std::set<int64_t> values = {current, 0, 3};
    for (int64_t power = 1; power <= std::min<int64_t>(knob.max, 1 << 20); power *= 2)
        if (current == 0 || (power * reach >= current && power / reach <= current))
            values.insert(power);
    std::erase_if(values, [&](int64_t value) { return !knob.admits(value); });
    return {values.begin(), values.end()};
}

} // namespace

std::vector<Offer> offersForOp(const FusionReport& fusion, int op) {
    const std::optional<int> value = fusion.ops[op].value;
    if (!value || fusion.ops[op].shape.empty())
        return {};
    const std::string name = nameOfValue(fusion.source.definition, *value);
    std::vector<Offer> offers;
    if (fusion.ops[op].name == "input") {
        addUnder(offers, {fmt::format("Pass {} as", name)}, layoutOffers(fusion, op, false));
        addUnder(offers, {fmt::format("First copy {} to", name)}, layoutOffers(fusion, op, true));
        return offers;
    }
    const bool isUsed = namesToCutAfter(fusion.source.definition).contains(*value);
    if (crossesCut(fusion, *value))
        offers.push_back({{"Remove the cut after " + name}, {.merges = {*value}}});
    else if (isUsed)
        offers.push_back({{"Cut after " + name}, {.cuts = {*value}}});
    const bool isReturned = std::ranges::count(fusion.outputs, op, &OutputReport::op) > 0;
    if (isReturned || isUsed)
        addUnder(offers, {fmt::format("{} {} as", isReturned ? "Return" : "Store", name)},
                 layoutOffers(fusion, op, false));
    return offers;
}

std::vector<Offer> offersForCut(const FusionReport& fusion, int cut) {
    constexpr size_t maxValues = 4; // Removing the cut after any one of its values removes it for all.
    std::vector<Offer> offers;
    const std::vector<int>& values = fusion.cuts[cut].values;
    for (size_t i = 0; i < std::min(values.size(), maxValues); ++i)
        addUnder(offers, {}, offersForOp(fusion, values[i]));
    return offers;
}

std::vector<Offer> offersForSegment(const FusionReport& fusion, int number) {
    const SegmentReport& segment = fusion.segments[number];
    const Definition& definition = fusion.source.definition;
    std::vector<Offer> offers;
    std::map<int, std::string> names = namesToCutAfter(definition);
    for (const int id : segment.ops) {
        const OpReport& op = fusion.ops[id];
        if (op.value && !op.shape.empty() && offers.size() < maxEntries && names.contains(*op.value) &&
            names[*op.value] == nameOfOp(fusion, id) && !crossesCut(fusion, *op.value)) {
            offers.push_back({{"Cut after", titleOfOp(fusion, id)}, {.cuts = {*op.value}}});
            names.erase(*op.value);
        }
    }
    size_t cuts = 0;
    for (const CutReport& cut : fusion.cuts)
        if ((cut.from == number || cut.to == number) && !cut.values.empty() && fusion.ops[cut.values[0]].value &&
            ++cuts <= maxEntries)
            offers.push_back(
                {{"Remove the cut", fmt::format("{}, after {}", titleOfCut(cut), listOps(fusion, cut.values))},
                 {.merges = {*fusion.ops[cut.values[0]].value}}});
    size_t inputs = 0;
    for (const int id : segment.reads)
        if (std::vector<Offer> layouts = layoutOffers(fusion, id, false);
            fusion.ops[id].name == "input" && !layouts.empty() && ++inputs <= maxEntries)
            addUnder(
                offers,
                {"Change an input's layout", fmt::format("{}, now {}", nameOfOp(fusion, id),
                                                         nameOfLayout(fusion.ops[id].shape, fusion.ops[id].strides))},
                std::move(layouts));
    for (const std::string& name : segment.otherSchedulers)
        offers.push_back({{"Use another scheduler", name}, {.schedulers = {{number, name}}}});
    for (const Knob& knob : segment.knobs) {
        const std::string current = segment.schedule.contains(knob.name) ? segment.schedule.at(knob.name) : "0";
        for (const int64_t value : valuesOfKnob(segment, knob))
            if (std::to_string(value) != current)
                offers.push_back(
                    {{"Set a field of the schedule",
                      fmt::format("{}, now {}", knob.name, current == "0" ? "off" : current), std::to_string(value)},
                     {.choices = {{number, knob.name, value}}}});
    }
    WhatIf library;
    bool hasFloatProduct = false;
    for (const int id : segment.ops) {
        if (const OpReport& op = fusion.ops[id]; op.name == "matmul" && op.value) {
            library.implementations.push_back({*op.value, "library"});
            hasFloatProduct |= op.dtype == DType::Float;
        }
    }
    if (segment.libraryCall.empty() && !library.empty())
        offers.push_back({{"Leave the products to cuBLASLt"}, library});
    if (!segment.libraryCall.empty() && hasFloatProduct && !fusion.source.whatIf.allowsTf32)
        offers.push_back({{"Allow TF32"}, {.allowsTf32 = true}});
    return offers;
}

std::vector<std::pair<std::string, std::string>> variationsFor(const FusionReport& fusion, int segment) {
    const Case& source = fusion.source;
    const std::vector<std::string> names = namesOfValues(source.definition);
    std::vector<std::pair<std::string, std::string>> variations;
    // Equal sizes vary together, so only the first axis of each is listed. A size of 1 is listed only as a batch.
    std::set<int64_t> seen = {0};
    size_t slot = 0;
    for (const Statement& statement : source.definition.statements) {
        if (!declaresInput(statement) || statement.results.empty() || slot >= source.inputs.size())
            continue;
        const size_t value = statement.results[0];
        const std::string name = value < names.size() ? names[value] : std::to_string(slot);
        const Shape& sizes = source.inputs[slot++].sizes;
        for (size_t axis = 0; axis < sizes.size(); ++axis)
            if (const int64_t size = sizes[axis]; (size > 1 || (axis == 0 && slot == 1)) && seen.insert(size).second)
                variations.emplace_back(fmt::format("{}[{}]", name, axis),
                                        size == 1 ? "1..32"
                                                  : fmt::format("{}..{}", std::max<int64_t>(size / 16, 2), 2 * size));
    }
    variations.emplace_back("dtype", "Half,BFloat16,Float");
    if (segment >= 0 && segment < std::ssize(fusion.segments))
        for (const Knob& knob : fusion.segments[segment].knobs)
            variations.emplace_back(fmt::format("{}.{}", segment, knob.name),
                                    fmt::to_string(fmt::join(valuesOfKnob(fusion.segments[segment], knob), ",")));
    return variations;
}

} // namespace fuselens
