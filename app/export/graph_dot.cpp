#include "app/export/graph_formats.h"
#include "app/text/escape.h"
#include "engine/report/encoding.h"
#include "engine/report/standings.h"
#include "engine/report/wording.h"
#include "views/layout/palette.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

namespace fuselens {
namespace {

/// Quotes lines so that Graphviz finds neither escapes nor entities in them.
std::string quoted(const std::vector<std::string>& lines) {
    std::string text;
    for (const std::string& line : lines) {
        text += text.empty() ? "" : "\\n";
        // Older versions refuse a string of more than 16 kB.
        for (const char character : clipped(forOneLine(line), 1000))
            text += character == '&'                        ? "&amp;"
                    : character == '"' || character == '\\' ? std::string{'\\', character}
                                                            : std::string(1, character);
    }
    return '"' + text + '"';
}

std::string labelOf(const FusionReport& fusion, int id) {
    return quoted({titleOfOp(fusion, id), typeOfOp(fusion, id)});
}

} // namespace

std::string dotOf(const FusionReport& fusion) {
    std::string text = fmt::format("digraph fusion {{\n  label={};\n  labelloc=t;\n  fontname=sans;\n"
                                   "  node [shape=box, style=\"rounded,filled\", fillcolor=white, fontname=sans];\n"
                                   "  edge [fontname=sans];\n",
                                   quoted({fusion.name, std::string(provenanceNotice)}));
    // An op that is recomputed has a node in each of its segments. Others know it by the one that writes it.
    std::map<int, std::string> homes;
    for (size_t segment = 0; segment < fusion.segments.size(); ++segment)
        for (const int op : fusion.segments[segment].writes)
            homes[op] = fmt::format("s{}_t{}", segment, op);
    std::string edges;
    const auto homeOf = [&](int op) {
        const auto [home, isNew] = homes.try_emplace(op, fmt::format("t{}", op));
        if (isNew)
            text += fmt::format("  t{} [label={}, style=dashed];\n", op, labelOf(fusion, op));
        return home->second;
    };
    // A view that no kernel computes is drawn outside the clusters, between its operand and its users.
    const auto linkOutside = [&](int op) {
        for (std::vector<int> pending = {op}; !pending.empty();) {
            const int user = pending.back();
            pending.pop_back();
            for (const int operand : fusion.ops[user].operands) {
                if (!homes.contains(operand))
                    pending.push_back(operand);
                edges += fmt::format("  {} -> t{};\n", homeOf(operand), user);
            }
        }
    };
    const auto reach = [&](int op) {
        const bool isNew = !homes.contains(op);
        std::string home = homeOf(op);
        if (isNew)
            linkOutside(op);
        return home;
    };

    const std::vector<Standing> standings = standingsOf(fusion, ownCompiler);
    for (size_t number = 0; number < fusion.segments.size(); ++number) {
        const SegmentReport& segment = fusion.segments[number];
        std::set<int> ops(segment.ops.begin(), segment.ops.end());
        ops.insert(segment.writes.begin(), segment.writes.end());
        std::string cluster =
            fmt::format("  subgraph cluster_{} {{\n    label={};\n    color=\"{}\";\n    penwidth=2;\n", number,
                        quoted({standings[number].name, titleOfSegment(fusion, static_cast<int>(number))}),
                        hexColour(lossRgb(standings[number].loss)));
        for (const int op : ops) {
            cluster += fmt::format("    s{}_t{} [label={}];\n", number, op, labelOf(fusion, op));
            for (const int operand : fusion.ops[op].operands) {
                const bool isInside = ops.contains(operand);
                const std::string from = isInside ? fmt::format("s{}_t{}", number, operand) : reach(operand);
                const auto cut = std::ranges::find_if(fusion.cuts, [&](const CutReport& each) {
                    return !isInside && each.to == number && std::ranges::count(each.values, operand) > 0;
                });
                edges += fmt::format(
                    "  {} -> s{}_t{}{};\n", from, number, op,
                    cut == fusion.cuts.end()
                        ? ""
                        : fmt::format(" [label=\" cut\", color=\"#bf2f1c\", tooltip={}]", quoted({cut->reason})));
            }
        }
        text += cluster + "  }\n";
    }
    for (size_t i = 0; i < fusion.outputs.size(); ++i) {
        const std::string from = reach(fusion.outputs[i].op);
        edges += fmt::format("  output{0} [label=\"output {0}\", style=dashed];\n  {1} -> output{0};\n", i, from);
    }
    return text + edges + "}\n";
}

} // namespace fuselens
