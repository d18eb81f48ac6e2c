#include "app/experiments/program.h"
#include "app/export/graph_formats.h"
#include "app/text/escape.h"
#include "engine/report/encoding.h"
#include "engine/report/fusion_tables.h"
#include "engine/report/sentences.h"
#include "engine/report/standings.h"
#include "engine/report/wording.h"
#include "views/layout/layers.h"
#include "views/layout/palette.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

namespace fuselens {
namespace {

/// Beyond this many, ops are too small to read in a picture of the whole.
constexpr size_t maxDrawnOps = 150;
constexpr size_t maxPortLines = 5;
constexpr int maxLineColumns = 56;
constexpr double layoutSeconds = 15;
// These describe the fixed-pitch font, whose text needs no measuring.
constexpr double characterWidth = 7.3;
constexpr double lineHeight = 15;
constexpr double ascent = 11.5;
constexpr double padding = 6;
constexpr double margin = 16;

constexpr const char* textColour = "#1c2330";
constexpr const char* mutedColour = "#5b6575";
constexpr const char* lineColour = "#7d8797";
constexpr const char* portColour = "#f8f9fb";
constexpr const char* cutColour = "#bf2f1c";

struct Caption {
    std::vector<std::string> lines;
    std::string toolTip;
    std::string colour; ///< Only a segment has a colour.

    Rect size() const {
        int widest = 0;
        for (const std::string& line : lines)
            widest = std::max(widest, std::min(widthOf(forOneLine(line)), maxLineColumns));
        if (lines.empty())
            return {};
        return {0, 0, widest * characterWidth + 2 * padding,
                static_cast<double>(lines.size()) * lineHeight + 2 * padding};
    }
};

/// A Diagram, with a Caption for each box and each link.
class Picture {
public:
    Picture(const FusionReport& fusion, const std::string& compiler, int number)
        : m_fusion(fusion), m_compiler(compiler), m_segments(compilationOf(fusion, compiler).segments),
          m_arrowId(fmt::format("arrow{}", number)) {
        size_t ops = 0;
        for (int segment = 0; segment < std::ssize(m_segments); ++segment) {
            addBox(segmentCaption(segment));
            ops += m_segments[segment].ops.size();
            for (const int op : m_segments[segment].writes)
                m_writers[op] = segment;
        }
        const std::vector<ComparedCut> cuts = compareCuts(fusion, compiler);
        for (int segment = 0; segment < std::ssize(m_segments); ++segment) {
            addReads(segment, cuts);
            if (ops <= maxDrawnOps)
                addOps(segment);
        }
        addOutputs();
        if (const std::vector<int> unmatched = unmatchedOpsOf(fusion, compiler); !unmatched.empty())
            addBox({{formatCount(std::ssize(unmatched), "unmatched op"), listOps(fusion, unmatched)}});
    }

    Diagram diagram;

    void draw(pugi::xml_node parent) const {
        const std::string notice = describeProvenance(m_fusion, m_compiler);
        double width = widthOf(notice) * characterWidth;
        double height = 0;
        const auto include = [&](const Rect& rect) {
            width = std::max(width, rect.right());
            height = std::max(height, rect.bottom());
        };
        for (const Box& box : diagram.boxes)
            include(box.rect);
        for (const Link& link : diagram.links) {
            include(link.label);
            for (const Point& point : link.path)
                include({point.x, point.y});
        }
        const double noticeY = height + 2 * lineHeight;
        width = std::round(width + 2 * margin);
        height = std::round(noticeY + 2 * margin);
        const pugi::xml_node svg = addElement(parent, "svg",
                                              {{"xmlns", "http://www.w3.org/2000/svg"},
                                               {"width", width},
                                               {"height", height},
                                               {"viewBox", fmt::format("-{0} -{0} {1} {2}", margin, width, height)},
                                               {"font-family", "DejaVu Sans Mono, Menlo, Consolas, monospace"},
                                               {"font-size", "12"},
                                               {"fill", textColour}});
        addElement(svg, "title", {}, m_fusion.name);
        const pugi::xml_node arrow = addElement(svg, "marker",
                                                {{"id", m_arrowId},
                                                 {"viewBox", "0 0 8 8"},
                                                 {"refX", "8"},
                                                 {"refY", "4"},
                                                 {"markerWidth", "7"},
                                                 {"markerHeight", "7"},
                                                 {"markerUnits", "userSpaceOnUse"},
                                                 {"orient", "auto"}});
        addElement(arrow, "path", {{"d", "M0 0L8 4L0 8z"}, {"fill", mutedColour}});
        addElement(svg, "rect",
                   {{"x", -margin}, {"y", -margin}, {"width", width}, {"height", height}, {"fill", "white"}});
        for (size_t i = 0; i < diagram.boxes.size(); ++i)
            drawBox(addGroup(svg, m_boxes[i]), diagram.boxes[i], m_boxes[i]);
        for (size_t i = 0; i < diagram.links.size(); ++i)
            drawLink(addGroup(svg, m_links[i]), diagram.links[i], m_links[i]);
        addElement(svg, "text", {{"y", noticeY}, {"fill", mutedColour}}, notice);
    }

private:
    int addBox(Caption caption, int parent = -1) {
        diagram.boxes.push_back({caption.size(), parent});
        m_boxes.push_back(std::move(caption));
        return static_cast<int>(m_boxes.size()) - 1;
    }

    void addLink(int from, int to, Caption caption = {}) {
        diagram.links.push_back({from, to, caption.size()});
        m_links.push_back(std::move(caption));
    }

    static Caption listCaption(std::vector<std::string> lines) {
        if (const size_t count = lines.size(); count > maxPortLines) {
            lines.resize(maxPortLines);
            lines.back() = fmt::format("… and {} more", count - maxPortLines + 1);
        }
        return {std::move(lines)};
    }

    Caption segmentCaption(int number) const {
        const SegmentReport& segment = m_segments[number];
        return {{m_standings[number].name, titleOfSegment(compilationOf(m_fusion, m_compiler), number),
                 textOf(inlineFacts(segmentFacts(m_fusion, m_compiler, number)))},
                segment.why,
                hexColour(lossRgb(m_standings[number].loss))};
    }

    void addReads(int number, const std::vector<ComparedCut>& cuts) {
        std::map<int, std::set<int>> opsFrom;
        for (const int op : m_segments[number].reads)
            opsFrom[m_writers.contains(op) ? m_writers.at(op) : -1].insert(op);
        std::map<int, const ComparedCut*> cutFrom;
        for (const ComparedCut& compared : cuts) {
            if (compared.cut->to == number) {
                cutFrom[compared.cut->from] = &compared;
                opsFrom[compared.cut->from].insert(compared.cut->values.begin(), compared.cut->values.end());
            }
        }
        for (const auto& [writer, ops] : opsFrom) {
            std::vector<std::string> tensors;
            for (const int op : ops)
                tensors.push_back(nameOfOp(m_fusion, op) + ": " + typeOfOp(m_fusion, op));
            Caption caption = listCaption(std::move(tensors));
            if (writer < 0) {
                addLink(addBox(std::move(caption)), number);
                continue;
            }
            if (const ComparedCut* const cut = cutFrom[writer]) {
                const std::string summary = describeCut(m_fusion, *cut);
                caption.lines.insert(caption.lines.begin(), summary.empty() ? "cut" : "cut, " + summary);
                caption.toolTip = reasonOfCut(*cut->cut);
            }
            if (writer != number)
                addLink(writer, number, std::move(caption));
        }
    }

    void addOps(int number) {
        const SegmentReport& segment = m_segments[number];
        std::set<int> ops(segment.ops.begin(), segment.ops.end());
        ops.insert(segment.reads.begin(), segment.reads.end());
        std::map<int, int> boxes;
        for (const int id : ops) {
            const OpReport& op = m_fusion.ops[id];
            const bool isRead = std::ranges::count(segment.reads, id) > 0;
            if (op.name == "constant")
                continue;
            boxes[id] =
                addBox({{isRead ? "load " + nameOfOp(m_fusion, id) : titleOfOp(m_fusion, id)}, op.text}, number);
            for (const int operand : std::set(op.operands.begin(), op.operands.end()))
                if (!isRead && boxes.contains(operand))
                    addLink(boxes[operand], boxes[id]);
        }
    }

    void addOutputs() {
        std::map<int, std::vector<std::string>> outputsOf;
        for (size_t i = 0; i < m_fusion.outputs.size(); ++i) {
            const OutputReport& output = m_fusion.outputs[i];
            int base = output.op;
            while (!m_writers.contains(base) && !m_fusion.ops[base].operands.empty())
                base = m_fusion.ops[base].operands[0];
            // Another compiler's recording may not say which segment writes an output.
            if (!m_writers.contains(base) && m_compiler != ownCompiler)
                continue;
            outputsOf[m_writers.contains(base) ? m_writers.at(base) : -1].push_back(
                fmt::format("output {}: {}{}", i, formatTensor(output.dtype, output.shape),
                            m_writers.contains(base) ? "" : ", a view"));
        }
        for (auto& [writer, outputs] : outputsOf)
            if (const int port = addBox(listCaption(std::move(outputs))); writer >= 0)
                addLink(writer, port);
    }

    static pugi::xml_node addGroup(pugi::xml_node svg, const Caption& caption) {
        const pugi::xml_node group = addElement(svg, "g");
        if (!caption.toolTip.empty())
            addElement(group, "title", {}, caption.toolTip);
        return group;
    }

    static void drawLines(pugi::xml_node group, const Rect& rect, const Caption& caption,
                          const XmlAttribute& ofFirstLine) {
        for (size_t i = 0; i < caption.lines.size(); ++i)
            addElement(group, "text",
                       {{"x", rect.x + padding},
                        {"y", rect.y + padding + static_cast<double>(i) * lineHeight + ascent},
                        {ofFirstLine.name, i == 0 ? ofFirstLine.value : ""}},
                       clipped(forOneLine(caption.lines[i]), maxLineColumns));
    }

    static void drawBox(pugi::xml_node group, const Box& box, const Caption& caption) {
        const bool isSegment = !caption.colour.empty();
        const bool isPort = !isSegment && box.parent < 0;
        addElement(group, "rect",
                   {{"x", box.rect.x},
                    {"y", box.rect.y},
                    {"width", box.rect.width},
                    {"height", box.rect.height},
                    {"rx", "5"},
                    {"fill", isSegment ? caption.colour
                             : isPort  ? portColour
                                       : "white"},
                    {"fill-opacity", isSegment ? "0.12" : ""},
                    {"stroke", isSegment ? caption.colour : lineColour},
                    {"stroke-width", isSegment ? "2" : ""},
                    {"stroke-dasharray", isPort ? "4 3" : ""}});
        drawLines(group, box.rect, caption, {"font-weight", isSegment ? "bold" : ""});
    }

    void drawLink(pugi::xml_node group, const Link& link, const Caption& caption) const {
        std::string path;
        for (size_t i = 0; i < link.path.size(); ++i)
            path += fmt::format("{}{:.1f} {:.1f}", i == 0 ? "M" : i == 1 ? "C" : " ", link.path[i].x, link.path[i].y);
        const bool isCut = !caption.toolTip.empty();
        addElement(group, "path",
                   {{"d", path},
                    {"fill", "none"},
                    {"stroke", isCut ? cutColour : lineColour},
                    {"marker-end", fmt::format("url(#{})", m_arrowId)}});
        drawLines(group, link.label, caption, {"fill", isCut ? cutColour : ""});
    }

    const FusionReport& m_fusion;
    const std::string& m_compiler;
    const std::vector<SegmentReport>& m_segments;
    const std::vector<Standing> m_standings = standingsOf(m_fusion, m_compiler);
    std::string m_arrowId;
    std::map<int, int> m_writers;
    std::vector<Caption> m_boxes;
    std::vector<Caption> m_links;
};

std::optional<Diagram> laidOutBy(const std::filesystem::path& program, const Diagram& diagram,
                                 const Supervision& supervision) {
    try {
        return parseLayoutOf(diagram, runOnFile({program}, "diagram", diagramText(diagram), supervision).output);
    } catch (const Error&) {
        return std::nullopt;
    }
}

} // namespace

void addGraphSvg(pugi::xml_node parent, const FusionReport& fusion, const std::string& compiler, int number,
                 const std::filesystem::path& layoutProgram, Supervision supervision) {
    Picture picture(fusion, compiler, number);
    supervision.timeoutSeconds = layoutSeconds;
    if (std::optional<Diagram> laidOut = laidOutBy(layoutProgram, picture.diagram, supervision))
        picture.diagram = std::move(*laidOut);
    else
        layOut(picture.diagram, placeInLayers);
    picture.draw(parent);
}

} // namespace fuselens
