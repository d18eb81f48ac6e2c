#include "views/panels/summary_strip.h"

#include "engine/report/cells.h"
#include "engine/report/sentences.h"
#include "engine/report/statistics.h"
#include "views/model/text.h"
#include "views/widgets/controls.h"

namespace fuselens {
namespace {

struct Figure {
    QString value; ///< This is empty for what was not measured.
    QString caption;
    const char* role = "";
};

struct TileName {
    const char* name;
    std::string_view explanation;
};

constexpr std::array<TileName, 6> tileNames = {{
    {"Launches", "This counts every kernel, library call, memset and memcpy of one execution."},
    {"Time", "This is the median, over the timed executions, of the sum of the kernels' durations."},
    {"Multiple of the floor", floorMeaning},
    {"Speed-up over the replay",
     "PyTorch replays the definition op by op, casts included. Eager runs a script's own calls instead."},
    {"Verdict", verdictMeaning},
    {"Device", "This is where the figures were measured, or the GPU that the kernels were planned for."},
}};

Figure verdictOf(const std::optional<CheckReport>& check) {
    if (!check)
        return {{}, "not checked"};
    const bool right = isRight(check->verdict);
    return {(right ? "✓ " : "✗ ") + qt(verdictCell(check->verdict).text),
            check->ran == "interpreter" ? "verdict on the interpreter" : "verdict on the kernels",
            right ? "good" : "bad"};
}

Figure launchesOf(const ShownFusion& shown) {
    const int launches = shown.compilation().launches;
    // The strip says whose figures it shows wherever they could be another compiler's.
    const bool isAlone = shown.isOwn() && shown.fusion().others.empty();
    const QString noun =
        (launches == 1 ? "launch" : "launches") + qt(isAlone ? "" : " by " + labelOfCompiler(shown.compiler()));
    if (!shown.isPlanned() || launches < 0)
        return {{}, noun};
    // A recording that lists no cuts between its segments has left them out.
    if (shown.cuts().empty() && !shown.isOwn() && shown.segments().size() > 1)
        return {QString::number(launches), noun};
    return {QString::number(launches),
            noun + ", " + (shown.cuts().empty() ? "no cuts" : counted(shown.cuts().size(), "cut"))};
}

Figure deviceOf(const ShownFusion& shown) {
    if (!wasTimedHere(shown.fusion(), timingKeyOf(shown.compiler())))
        return {qt(shown.fusion().others.at(shown.compiler()).device), "GPU of the imported run"};
    const QString device = shown.environment("device");
    const QString arch = shown.environment("arch");
    if (device.isEmpty() || shown.fusion().timings.empty())
        return device.isEmpty() ? Figure{arch, "target GPU"} : Figure{device, "planned for " + arch};
    return {device, "recorded " + localTime(shown.report().createdAt)};
}

std::array<Figure, 6> figuresOf(const ShownFusion& shown) {
    const FusionReport& fusion = shown.fusion();
    const std::string key = timingKeyOf(shown.compiler());
    const auto time = medianUs(fusion, key);
    const auto replay = medianUs(fusion, "eager");
    const auto speedUp =
        time > 0 && replay && wasTimedHere(fusion, key) ? std::optional(*replay / *time) : std::nullopt;
    return {{launchesOf(shown),
             {qt(timeCell(time).text), time ? "kernel time" : "not timed"},
             {qt(multipleCell(multipleOfFloor(fusion, key, time)).text), "multiple of the floor"},
             {qt(multipleCell(speedUp).text),
              fusion.source.pytorchCalls.empty() ? "speed-up over replay" : "speed-up over eager",
              speedUp && *speedUp < 1 ? "warning" : ""},
             verdictOf(shown.compilation().check),
             deviceOf(shown)}};
}

} // namespace

SummaryStrip::SummaryStrip() {
    setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Preferred);
    auto* row = new QHBoxLayout(this);
    row->setContentsMargins(8, 1, 8, 1);
    row->setSpacing(20);
    for (size_t i = 0; i < m_tiles.size(); ++i) {
        Tile& tile = m_tiles[i] = {new ElidedLabel, new ElidedLabel("muted")};
        emphasise(tile.value, 1.45);
        tile.value->setAccessibleName(tileNames[i].name);
        auto* column = new QVBoxLayout;
        column->setSpacing(0);
        for (QLabel* label : {tile.value, tile.caption}) {
            label->setToolTip(qt(tileNames[i].explanation));
            column->addWidget(label);
        }
        row->addLayout(column);
    }
    row->addStretch();
}

void SummaryStrip::showFusion(bool) {
    const std::array<Figure, 6> figures = figuresOf(shown());
    for (size_t i = 0; i < m_tiles.size(); ++i) {
        const Figure& figure = figures[i];
        m_tiles[i].value->setText(figure.value.isEmpty() ? "–" : figure.value);
        m_tiles[i].value->setAccessibleDescription(figure.value + ' ' + figure.caption);
        setRole(m_tiles[i].value, figure.value.isEmpty() ? "muted" : figure.role);
        m_tiles[i].caption->setText(figure.caption);
    }
}

} // namespace fuselens
