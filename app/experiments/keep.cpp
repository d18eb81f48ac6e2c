#include "app/experiments/keep.h"

#include "app/text/escape.h"
#include "engine/export/case_parts.h"
#include "engine/export/input_layouts.h"
#include "engine/report/experiment_text.h"
#include "engine/report/wording.h"

#include <fmt/ranges.h>

#include <algorithm>

namespace fuselens {
namespace {

/// Returns the PyTorch calls that give a tensor this order in memory.
std::string callsForLayout(const Axes& order) {
    const std::string name = nameOfLayout(order);
    if (name == "row-major")
        return ".contiguous()";
    if (name == "channels-last")
        return fmt::format(".contiguous(memory_format=torch.channels_last{})", order.size() == 5 ? "_3d" : "");
    if (name == "column-major" || name == "transposed")
        return ".mT.contiguous().mT";
    Axes back(order.size());
    for (int place = 0; place < std::ssize(order); ++place)
        back.at(order[place]) = place;
    return fmt::format(".permute({}).contiguous().permute({})", fmt::join(order, ", "), fmt::join(back, ", "));
}

/// Says where PyTorch code makes or first uses the value.
std::string placeOf(const Definition& definition, int value) {
    const bool isKnown = value < std::ssize(definition.valueLocations) && definition.valueLocations[value].line > 0;
    return isKnown ? " (" + forOneLine(describeLocation(definition.valueLocations[value])) + ")" : "";
}

std::string editForLayout(const Case& source, const LayoutChoice& layout) {
    const Definition& definition = source.definition;
    const std::string name = forOneLine(nameOfValue(definition, layout.value));
    const std::string place = placeOf(definition, layout.value);
    if (const std::optional<int> slot = inputSlotOf(definition, layout.value)) {
        const InputRecipe& input = source.inputs.at(*slot);
        return fmt::format("# Make input {}, {}: {}{}, in this layout to begin with.\n"
                           "# A copy just before the fusion takes time that the experiment did not count.\n"
                           "x = x{}\n",
                           *slot, name, formatTensor(input.type, input.sizes), place, callsForLayout(layout.order));
    }
    const auto returnsIt = [&](const Statement& statement) {
        return statement.op == "add_output" && operandsOf(statement) == std::vector{layout.value};
    };
    if (std::ranges::none_of(definition.statements, returnsIt))
        return "";
    if (layout.order.empty())
        return fmt::format(
            "# Ask for no layout of the result {}{}: remove its .contiguous(), .clone() or stride_order.\n", name,
            place);
    if (!source.role.pass.empty())
        return fmt::format("# Ask for the result {}{} in this layout.\ny = y{}\n", name, place,
                           callsForLayout(layout.order));
    Axes places(layout.order.size());
    for (int i = 0; i < std::ssize(places); ++i)
        places.at(layout.order[i]) = static_cast<int>(places.size()) - 1 - i;
    return fmt::format("# Return the result in this layout.\nfd.add_output({}, stride_order=[{}])\n",
                       name.substr(0, name.find('#')), fmt::join(places, ", "));
}

} // namespace

std::string editToKeep(const FusionReport& whatIf) {
    const Case& source = whatIf.source;
    std::vector<std::string> edits;
    for (const LayoutChoice& layout : source.whatIf.layouts)
        if (std::string edit = layout.isCopy ? "" : editForLayout(source, layout); !edit.empty())
            edits.push_back(std::move(edit));
    if (source.whatIf.allowsTf32)
        edits.emplace_back(
            "# This lets PyTorch's own float32 products use TF32. Those of a FusionDefinition never do.\n"
            "torch.set_float32_matmul_precision(\"high\")\n");
    if (!source.whatIf.edits.empty())
        edits.emplace_back(
            "# Fuselens runs edited CUDA only in a what-if. Export the what-if to get a project with it.\n");
    return joined(edits, "\n");
}

void keepChoices(Workbench& bench, Case source, const WhatIf& whatIf) {
    source.whatIf = whatIf;
    bench.ask({.source = std::move(source),
               .arch = bench.job.request.arch,
               .compile = false,
               .preciseMath = bench.job.request.preciseMath,
               .keep = true,
               .useTuning = false});
}

} // namespace fuselens
