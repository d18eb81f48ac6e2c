#include "app/diff/diff_tables.h"

#include <fmt/core.h>

namespace fuselens {

Span changeCell(Change change) {
    constexpr std::array words = {"the same", "changed", "only before", "only after"}; // In the order of Change.
    return {words.at(static_cast<size_t>(change)), change == Change::Same ? Ink::Plain : Ink::Warning};
}

std::string titleOfSegment(const SegmentDiff& segment) {
    const Match& match = segment.match;
    const std::string owner = segment.hasRival ? nameOfCompiler(segment.compiler) + "'s " : "";
    if (match.before && match.after && match.before != match.after)
        return fmt::format("{}segment {}, was {}", owner, *match.after, *match.before);
    return fmt::format("{}segment {}", owner, match.after.value_or(match.before.value_or(0)));
}

std::vector<Span> sentencesOf(const FusionDiff& fusion) {
    std::vector<Span> sentences;
    if (!fusion.verdict.text.empty())
        sentences.push_back(fusion.verdict);
    for (const std::string& sentence : fusion.worse)
        sentences.push_back({"worse: " + sentence, Ink::Bad});
    for (const std::string& sentence : fusion.better)
        sentences.push_back({"better: " + sentence, Ink::Good});
    for (const std::string& sentence : fusion.remarks)
        sentences.push_back({sentence});
    return sentences;
}

Table figureTable(const std::vector<FigureDiff>& figures) {
    using Row = const FigureDiff&;
    const auto side = [](Row figure, const std::string& text) {
        return Span{text.empty() ? "-" : text, figure.differs() ? Ink::Strong : Ink::Plain};
    };
    return tabulate<FigureDiff>("", figures,
                                {{{"Figure"}, [](Row figure) { return Span{figure.label}; }},
                                 {{"Before", Holds::Figures}, [&](Row figure) { return side(figure, figure.before); }},
                                 {{"After", Holds::Figures}, [&](Row figure) { return side(figure, figure.after); }},
                                 {{"Remark", Holds::Prose}, [](Row figure) { return Span{figure.remark}; }}});
}

} // namespace fuselens
