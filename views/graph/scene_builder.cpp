#include "views/graph/scene_builder.h"

#include "engine/report/cells.h"
#include "engine/report/experiment_text.h"
#include "engine/report/sentences.h"
#include "engine/report/statistics.h"
#include "views/layout/repeats.h"
#include "views/model/text.h"

#include <QFontMetricsF>
#include <QHash>

#include <algorithm>
#include <map>
#include <numeric>
#include <span>

namespace fuselens {
namespace {

using Kind = SceneNode::Kind;

constexpr double cardWidth = 290;
/// A card grows up to this width, so that its text is whole.
constexpr double maxCardWidth = 420;
/// More titles than this would hide a graph that is too small to hold them in its cards.
constexpr size_t maxCostliestCards = 12;
constexpr int maxSmallTextLength = 60;
/// A card with more inputs, or more outputs, than this shows them as one port.
constexpr size_t maxPortsOfCard = 3;
/// Ports would triple the nodes to lay out, so a graph with more cards shows them only inside open ones.
constexpr size_t maxCardsWithPorts = 60;
/// A shorter run of repeated ops, such as three casts in a row, is not a layer, and stays unfolded.
constexpr int minFoldedOps = 12;

QString shortened(const QString& text) {
    return text.size() <= maxSmallTextLength ? text : text.left(maxSmallTextLength - 1) + u'…';
}

/// Breaks a cut's reason at spaces. Details has the rest of one that is longer still.
QString wrapped(QString text) {
    constexpr int maxLines = 4;
    QStringList lines;
    while (text.size() > maxSmallTextLength && lines.size() + 1 < maxLines) {
        const qsizetype space = text.lastIndexOf(' ', maxSmallTextLength);
        lines << text.left(space > 0 ? space : maxSmallTextLength);
        text = text.mid(lines.back().size()).trimmed();
    }
    return (lines << shortened(text)).join('\n');
}

QSizeF sizeOfLines(const QStringList& lines, double margin) {
    constexpr double padding = 9;
    double width = 0;
    for (const QString& line : lines)
        width = std::max(width, sceneStyle::smallTextWidth(line));
    const auto filled = std::max<qsizetype>(lines.size() - lines.count(QString()), 1);
    return {std::ceil(width + margin), padding + sceneStyle::smallLineHeight * static_cast<double>(filled)};
}

double widthOfCard(const SceneNode& card) {
    constexpr double margins = 20;
    const double badge = card.badge.isEmpty() ? 0 : sceneStyle::smallTextWidth(card.badge) + margins;
    const QFontMetricsF text(sceneStyle::textFont());
    const double title = QFontMetricsF(sceneStyle::titleFont()).horizontalAdvance(card.title);
    const double widest = std::max({title + badge + sceneStyle::cardHeading, text.horizontalAdvance(card.detail),
                                    text.horizontalAdvance(card.figures)});
    return std::clamp(std::ceil(widest + margins), cardWidth, maxCardWidth);
}

size_t signatureOf(const OpReport& op) {
    return qHashRange(op.shape.begin(), op.shape.end(),
                      qHashMulti(0, std::hash<std::string>()(op.name), static_cast<int>(op.dtype)));
}

/// Splits a sequence into runs of repeats, and breaks those that are not to be folded into single items.
template <class IsFolded>
std::vector<Repeat> piecesOf(const std::vector<size_t>& signatures, int shortest, IsFolded isFolded) {
    std::vector<Repeat> pieces;
    for (const Repeat& run : splitIntoRepeats(signatures, shortest)) {
        if (isFolded(run))
            pieces.push_back(run);
        else
            for (int item = 0; item < run.length(); ++item)
                pieces.push_back({run.first + item});
    }
    return pieces;
}

class Builder {
public:
    Builder(const Shown& shown, const Folds& folds) : m_shown(*shown), m_fusion(shown->fusion()), m_folds(folds) {
        m_scene.shown = shown;
        for (int output = 0; output < m_fusion.outputs.size(); ++output)
            m_outputOfOp.emplace(m_fusion.outputs[output].op, output);
    }

    Scene build() && {
        std::vector<size_t> signatures;
        signatures.reserve(m_segments.size());
        for (const SegmentReport& segment : m_segments)
            signatures.push_back(signatureOf(segment));
        const auto isFolded = [&](const Repeat& run) {
            return m_folds.foldRepeats && !m_folds.unfoldedSegments.count(run.first) && formsLayers(run);
        };
        const std::vector<Repeat> pieces = piecesOf(signatures, 1, isFolded);
        for (const Repeat& piece : pieces)
            addCard(piece, pieces.size() <= maxCardsWithPorts);
        joinCards();
        addViewOutputs();
        addUnmatchedOps();
        for (SceneEdge& edge : m_scene.edges)
            if (m_scene.nodes[edge.from].kind == Kind::Card && m_scene.nodes[edge.to].kind == Kind::Card)
                label(edge);
        findCostliestCards();
        return std::move(m_scene);
    }

private:
    /// Returns true if each copy feeds the next, as layers do, or if there are too many copies to show one by one.
    bool formsLayers(const Repeat& run) const {
        const int second = run.first + run.period;
        for (int segment = second; run.count > 1 && segment < second + run.period; ++segment)
            for (const int op : m_segments[segment].reads)
                if (m_shown.writerOf(op) >= run.first && m_shown.writerOf(op) < second)
                    return true;
        return run.count >= minFoldedTwins;
    }

    void findCostliestCards() {
        std::vector<int>& cards = m_scene.costliestCards;
        for (int node = 0; node < m_scene.nodes.size(); ++node)
            if (m_scene.nodes[node].kind == Kind::Card)
                cards.push_back(node);
        std::ranges::stable_sort(cards, std::greater<>(), [&](int node) { return m_scene.nodes[node].lostUs; });
        cards.resize(std::min(cards.size(), maxCostliestCards));
    }

    int add(SceneNode node) {
        if (node.kind != Kind::Card) {
            node.title = shortened(node.title);
            node.detail = shortened(node.detail);
            const QString heading = node.badge.isEmpty() ? node.title : node.title + "   " + node.badge;
            node.rect.setSize(sizeOfLines({heading, node.detail}, 16));
        }
        m_scene.nodes.push_back(std::move(node));
        return static_cast<int>(m_scene.nodes.size()) - 1;
    }

    /// Returns the one edge between two nodes, after adding `values` to those that it carries.
    SceneEdge& join(int from, int to, const std::vector<int>& values) {
        const auto [found, isNew] = m_edgeBetween.emplace(std::pair(from, to), m_scene.edges.size());
        if (isNew)
            m_scene.edges.push_back({from, to});
        SceneEdge& edge = m_scene.edges[found->second];
        edge.values.insert(edge.values.end(), values.begin(), values.end());
        return edge;
    }

    void label(SceneEdge& edge) const {
        std::ranges::sort(edge.values);
        edge.values.erase(std::unique(edge.values.begin(), edge.values.end()), edge.values.end());
        const ComparedCut* const cut = edge.cut >= 0 ? &m_shown.comparedCut(edge.cut) : nullptr;
        if (edge.values.empty())
            edge.type = m_shown.isOwn() ? "no data" : "cut";
        else
            edge.type = shortened(edge.values.size() > 1 ? qt(listOps(m_fusion, edge.values))
                                                         : m_shown.typeOf(edge.values.front()));
        const QString name = edge.values.size() == 1 ? m_shown.nameOf(edge.values.front()) + " · " : QString();
        edge.bytes = shortened(name) + partMoved(m_scene.nodes[edge.to].segments, edge.values) +
                     qt(cut ? describeCut(m_fusion, *cut) : formatBytes(bytesOfOps(m_fusion, edge.values)));
        if (cut && !cut->fusedBy.empty())
            edge.reason = wrapped(qt(reasonOfCut(*cut->cut)).simplified());
        edge.label.setSize(sizeOfLines(QStringList{edge.type, edge.bytes} + edge.reason.split('\n'), cut ? 42 : 12));
    }

    /// "cast, add, sum": each name once, as many as a line can hold.
    QString opNames(std::span<const int> ops) const {
        QStringList names;
        for (size_t i = 0; i < ops.size() && names.size() < 10; ++i)
            if (const QString name = qt(m_fusion.ops[ops[i]].name); !names.contains(name))
                names << name;
        return names.join(", ");
    }

    /// Lists a segment's ops except its inputs and constants, which would only clutter a drawing.
    std::vector<int> workOf(int segment) const {
        std::vector<int> ops = m_segments[segment].ops;
        std::erase_if(ops, [&](int op) { return isLeaf(m_fusion.ops[op]) && m_shown.writerOf(op) < 0; });
        return ops;
    }

    void addFigures(SceneNode& card) const {
        std::optional<TimeFigure> time;
        int64_t bytes = 0;
        for (const int segment : card.segments) {
            const Standing& standing = m_shown.standing(segment);
            if (standing.time)
                time = TimeFigure{time.value_or(TimeFigure()).us + standing.time->us, standing.time->isEstimate};
            card.lostUs += standing.lostUs.value_or(0);
            card.loss = std::max(card.loss, standing.loss);
            bytes = bytes < 0 || m_segments[segment].bytes < 0 ? notKnown : bytes + m_segments[segment].bytes;
        }
        const std::optional<FlopRate> rate = m_shown.standing(card.segments.front()).rate;
        QStringList figures;
        if (time)
            figures << qt(timeCell(*time).text);
        if (time && rate && card.segments.size() == card.repeats) {
            const Span cell = flopRateCell(rate, time->isEstimate);
            figures << qt(cell.text) << qt(cell.detail);
        } else {
            if (time && card.loss != Loss::Unknown)
                figures << (card.lostUs < leastShownUs
                                ? "at its floor"
                                : qt(timeCell(TimeFigure{card.lostUs, time->isEstimate}).text) + " lost");
            if (bytes >= 0)
                figures << qt(formatBytes(bytes));
        }
        card.figures = figures.join(" · ");
    }

    void addCard(const Repeat& piece, bool withPorts) {
        SceneNode card = {.kind = Kind::Card, .repeats = piece.count};
        card.segments.resize(piece.length());
        std::iota(card.segments.begin(), card.segments.end(), piece.first);
        QStringList names;
        QStringList schedulers;
        std::vector<int> ops;
        for (int segment = piece.first; segment < piece.first + piece.period; ++segment) {
            // A run of layers spans many lines.
            const QString name = qt(m_shown.standing(segment).name);
            names << (piece.count > 1 ? name.section(", line ", 0, 0) : name);
            schedulers << qt(labelOfScheduler(m_segments[segment].scheduler));
            std::ranges::copy(workOf(segment), std::back_inserter(ops));
        }
        card.title = names.join(" → ");
        card.detail = qt(titleOfSegment(m_shown.compilation(), piece.first));
        if (piece.count > 1) {
            card.detail =
                QString("segments %1–%2: ").arg(piece.first).arg(card.segments.back()) + schedulers.join(" + ");
            card.badge = QString("×%1").arg(piece.count);
        }
        if (const size_t unmatched = m_segments[piece.first].unmatchedOps.size(); unmatched > 0)
            card.detail += ", " + counted(unmatched, "unmatched op");
        addFigures(card);
        card.isOpen = piece.count == 1 && !ops.empty() && m_folds.openSegments.count(piece.first);
        card.rect.setSize({widthOfCard(card), sceneStyle::cardHeight});

        const int node = add(card);
        m_cardOfSegment.resize(piece.first + piece.length(), node);
        if (card.isOpen)
            addInside(node, piece.first, ops);
        else if (withPorts)
            addPorts(node, card.segments);
    }

    /// Returns "1.02 kB of " where a segment moves only part of the tensors, as a gather does of its table.
    QString partMoved(const std::vector<int>& segments, const std::vector<int>& ops) const {
        if (segments.size() > 1)
            return {};
        double moved = 0;
        for (const int op : ops)
            moved += static_cast<double>(bytesMovedOf(m_fusion, m_segments[segments.front()], op));
        const std::string part = formatBytes(wholeBytes(moved));
        return part == formatBytes(bytesOfOps(m_fusion, ops)) ? QString() : qt(part + " of ");
    }

    /// Gives the bytes, and a lone tensor's layout unless that is the usual one.
    QString figuresOfPort(const std::vector<int>& segments, const std::vector<int>& ops) const {
        const OpReport& first = m_fusion.ops[ops.front()];
        const std::string layout = ops.size() == 1 ? nameOfLayout(first.shape, first.strides) : "";
        return " · " + partMoved(segments, ops) + qt(formatBytes(bytesOfOps(m_fusion, ops))) +
               (layout.empty() || layout == "row-major" ? QString() : qt(" · " + layout));
    }

    QString outputName(int op) const { return QString("output %1").arg(m_outputOfOp.at(op)); }

    QString titleOfOutput(int op) const {
        return m_fusion.ops[op].variable.empty() ? outputName(op) : "output " + m_shown.nameOf(op);
    }

    void addPorts(int card, const std::vector<int>& segments) {
        std::set<int> inputs;
        std::set<int> outputs;
        for (const int segment : segments) {
            std::ranges::copy_if(m_segments[segment].reads, std::inserter(inputs, inputs.end()),
                                 [&](int op) { return m_shown.writerOf(op) < 0; });
            std::ranges::copy_if(m_segments[segment].writes, std::inserter(outputs, outputs.end()),
                                 [&](int op) { return m_outputOfOp.contains(op); });
        }
        const auto addPort = [&](const QString& title, const std::vector<int>& ops, bool isInput) {
            const int port = add({.kind = Kind::Port,
                                  .title = title + figuresOfPort(segments, ops),
                                  .detail = ops.size() == 1 ? m_shown.typeOf(ops.front()) : "",
                                  .segments = segments,
                                  .ops = ops});
            join(isInput ? port : card, isInput ? card : port, ops);
        };
        for (const bool isInput : {true, false}) {
            const std::set<int>& ops = isInput ? inputs : outputs;
            if (ops.size() > maxPortsOfCard)
                addPort(counted(ops.size(), isInput ? "input" : "output"), {ops.begin(), ops.end()}, isInput);
            else
                for (const int op : ops)
                    addPort(isInput ? "input " + m_shown.nameOf(op) : titleOfOutput(op), {op}, isInput);
        }
    }

    /// Finds the casts and broadcasts that only pass a value on to another op of the segment. Edges stand for these.
    std::set<int> opsAlongEdges(int segment, const std::vector<int>& ops) const {
        std::set<int> along;
        for (const int user : ops)
            for (const int op : m_fusion.ops[user].operands)
                if (const OpReport& report = m_fusion.ops[op]; (report.name == "cast" || report.name == "broadcast") &&
                                                               report.operands.size() == 1 &&
                                                               m_shown.writerOf(op) < 0 && !m_shown.rivalCutAfter(op) &&
                                                               std::ranges::binary_search(m_segments[segment].ops, op))
                    along.insert(op);
        return along;
    }

    void addInside(int card, int segment, std::vector<int> ops) {
        const std::set<int> along = opsAlongEdges(segment, ops);
        std::erase_if(ops, [&](int op) { return along.contains(op); });
        // This lists an operand and then what it comes from, back to the first op that has a node.
        const auto chainOf = [&](int operand) {
            std::vector<int> chain = {operand};
            while (along.contains(chain.back()))
                chain.push_back(m_fusion.ops[chain.back()].operands.front());
            return chain;
        };
        std::vector<size_t> signatures;
        signatures.reserve(ops.size());
        for (const int op : ops)
            signatures.push_back(signatureOf(m_fusion.ops[op]));
        const auto isFolded = [&](const Repeat& run) {
            return m_folds.foldRepeats && !m_folds.unfoldedOps.count(ops[run.first]);
        };
        const std::vector<int>& reads = m_segments[segment].reads;
        const std::set<int> isRead(reads.begin(), reads.end());
        std::map<int, int> nodeOfOp;
        const auto addNode = [&](SceneNode node) {
            node.segments = {segment};
            node.parent = card;
            for (const int op : node.ops)
                nodeOfOp[op] = static_cast<int>(m_scene.nodes.size());
            return add(std::move(node));
        };

        for (const Repeat& piece : piecesOf(signatures, minFoldedOps, isFolded)) {
            const std::span<const int> members = std::span(ops).subspan(piece.first, piece.length());
            std::set<int> operands;
            for (const int op : members)
                operands.insert(m_fusion.ops[op].operands.begin(), m_fusion.ops[op].operands.end());
            std::vector<int> unseen;
            for (const int operand : operands)
                if (const int op = chainOf(operand).back();
                    isRead.contains(op) && !nodeOfOp.contains(op) && std::ranges::count(unseen, op) == 0)
                    unseen.push_back(op);
            if (unseen.size() > maxPortsOfCard && piece.count > 1)
                addNode({.kind = Kind::Port, .title = "reads " + counted(unseen.size(), "tensor"), .ops = unseen});
            else
                for (const int op : unseen)
                    addNode(readNode(segment, op));
            const int node = addNode(opNode(segment, members, piece));
            for (const int operand : operands) {
                const std::vector<int> chain = chainOf(operand);
                if (const auto source = nodeOfOp.find(chain.back());
                    source != nodeOfOp.end() && source->second != node) {
                    std::vector<int>& folded = join(source->second, node, {operand}).folded;
                    folded.insert(folded.end(), chain.rbegin() + 1, chain.rend());
                }
            }
        }
    }

    SceneNode readNode(int segment, int op) const {
        const int writer = m_shown.writerOf(op);
        const QString title =
            writer < 0 ? "input " + m_shown.nameOf(op) : m_shown.nameOf(op) + QString(" from segment %1").arg(writer);
        return {.kind = Kind::Port,
                .title = title + figuresOfPort({segment}, {op}),
                .detail = m_shown.typeOf(op),
                .ops = {op}};
    }

    SceneNode opNode(int segment, std::span<const int> members, const Repeat& piece) const {
        const int last = members.back();
        SceneNode node = {.detail = m_shown.typeOf(last), .ops = {members.begin(), members.end()}};
        if (piece.count > 1) {
            node.title = opNames(members.first(piece.period));
            node.badge = QString("×%1").arg(piece.count);
            node.repeats = piece.count;
            if (const auto outputs = std::ranges::count_if(members, [&](int op) { return m_outputOfOp.contains(op); }))
                node.detail += ", " + counted(outputs, "output");
        } else {
            node.title = qt(titleOfOp(m_fusion, last));
            if (m_shown.writerOf(last) == segment) {
                node.badge = m_outputOfOp.contains(last) ? outputName(last) : "stored";
                node.detail += " · " + qt(formatBytes(bytesOfOps(m_fusion, {last})));
            }
            if (const ShownFusion::RivalCut* const rival = m_shown.rivalCutAfter(last)) {
                node.badge = qt(labelOfCompiler(rival->compiler)) + " cuts";
                node.isMarked = true;
            }
        }
        return node;
    }

    void joinCards() {
        for (int segment = 0; segment < m_segments.size(); ++segment)
            for (const int op : m_segments[segment].reads)
                if (const int writer = m_shown.writerOf(op);
                    writer >= 0 && m_cardOfSegment[writer] != m_cardOfSegment[segment])
                    join(m_cardOfSegment[writer], m_cardOfSegment[segment], {op});
        for (int index = 0; index < m_shown.cuts().size(); ++index) {
            const CutReport& cut = m_shown.cuts()[index];
            if (m_cardOfSegment[cut.from] == m_cardOfSegment[cut.to])
                continue;
            SceneEdge& edge = join(m_cardOfSegment[cut.from], m_cardOfSegment[cut.to], cut.values);
            if (edge.cut < 0 || !m_shown.comparedCut(index).fusedBy.empty())
                edge.cut = index;
        }
    }

    /// Follows a chain of views back to its input.
    int baseOf(int op) const {
        while (!m_fusion.ops[op].operands.empty())
            op = m_fusion.ops[op].operands.front();
        return op;
    }

    /// Adds the outputs that only view an input, and so belong to no card.
    void addViewOutputs() {
        for (int index = 0; index < m_fusion.outputs.size(); ++index)
            if (const OutputReport& output = m_fusion.outputs[index];
                m_shown.isOwn() && output.viewOfInput && m_shown.writerOf(output.op) < 0)
                add({.kind = Kind::Port,
                     .title =
                         QString("output %1 views %2: no kernel").arg(index).arg(m_shown.nameOf(baseOf(output.op))),
                     .detail = m_shown.typeOf(output.op),
                     .ops = {output.op}});
    }

    void addUnmatchedOps() {
        if (const std::vector<int> ops = unmatchedOpsOf(m_fusion, m_shown.compiler()); !ops.empty())
            add({.kind = Kind::Port,
                 .title = counted(ops.size(), "unmatched op"),
                 .detail = opNames(ops),
                 .ops = ops,
                 .isMarked = true});
    }

    const ShownFusion& m_shown;
    const FusionReport& m_fusion;
    const Folds& m_folds;
    const std::vector<SegmentReport>& m_segments = m_shown.segments();
    Scene m_scene;
    std::map<int, int> m_outputOfOp;
    std::vector<int> m_cardOfSegment;
    std::map<std::pair<int, int>, size_t> m_edgeBetween;
};

} // namespace

Scene buildScene(const Shown& shown, const Folds& folds) {
    return Builder(shown, folds).build();
}

bool toggle(Folds& folds, const SceneNode& node) {
    if (node.repeats > 1 && node.kind == Kind::Card)
        folds.unfoldedSegments.insert(node.segments.front());
    else if (node.repeats > 1)
        folds.unfoldedOps.insert(node.ops.front());
    else if (node.kind != Kind::Card)
        return false;
    else if (!folds.openSegments.erase(node.segments.front()))
        folds.openSegments.insert(node.segments.front());
    return true;
}

} // namespace fuselens
