#include "views/panels/summary_strip.h"

#include "engine/report/statistics.h"
#include "views/model/text.h"
#include "views/widgets/controls.h"

namespace fuselens {
namespace {

struct Figure {
    QString value; ///< Empty for what was not measured.
    QString caption;
    const char* role = "";
};

struct Meaning {
    const char* name;
    const char* explanation;
};

constexpr std::array<Meaning, 6> meanings = {{
    {"Launches", "Every kernel, library call, memset and memcpy of one execution."},
    {"Time", "The median, over the timed executions, of the sum of the kernels' durations."},
    {"Multiple of the copy", "The time over that of a plain copy of the same bytes. 1× is the practical limit."},
    {"Speed-up over eager", "Eager PyTorch replays the definition op by op, casts included."},
    {"Verdict", "The results against a float64 reference. Exact and rounding are both right."},
    {"Device", "Where the figures were measured, or the GPU that the kernels were planned for."},
}};

QString multiple(std::optional<double> value) {
    return value ? qt(formatMultiple(*value)) : QString();
}

Figure verdictOf(const FusionReport& fusion) {
    if (!fusion.check)
        return {{}, "not checked"};
    const bool right = isRight(fusion.check->verdict);
    return {(right ? "✓ " : "✗ ") + qt(nameOf(fusion.check->verdict)),
            fusion.check->ran == "kernels" ? "verdict on the kernels" : "verdict on the interpreter",
            right ? "good" : "bad"};
}

Figure deviceOf(const ShownFusion& shown) {
    const QString device = shown.environment("device");
    const QString arch = shown.environment("arch");
    if (device.isEmpty() || shown.fusion().timings.empty())
        return device.isEmpty() ? Figure{arch, "target GPU"} : Figure{device, "planned for " + arch};
    return {device, "recorded " + localTime(shown.report().createdAt)};
}

std::array<Figure, 6> figuresOf(const ShownFusion& shown) {
    const FusionReport& fusion = shown.fusion();
    const auto time = medianUs(fusion);
    const auto eager = medianUs(fusion, "eager");
    const auto speedUp = time > 0 && eager ? std::optional(*eager / *time) : std::nullopt;
    const QString cuts = fusion.cuts.empty() ? "no cuts" : counted(fusion.cuts.size(), "cut");
    const QString launches = fusion.launches == 1 ? "launch" : "launches";
    return {{{shown.isPlanned() ? QString::number(fusion.launches) : "",
              shown.isPlanned() ? launches + ", " + cuts : launches},
             {time ? qt(formatTime(*time)) : "", time ? "kernel time" : "not timed"},
             {multiple(multipleOfFloor(fusion, ownCompiler, medianUs(fusion))), "the copy's time"},
             {multiple(speedUp), "speed-up over eager", speedUp && *speedUp < 1 ? "warning" : ""},
             verdictOf(fusion),
             deviceOf(shown)}};
}

} // namespace

SummaryStrip::SummaryStrip() {
    setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Preferred);
    auto* row = new QHBoxLayout(this);
    row->setContentsMargins(8, 1, 8, 1);
    row->setSpacing(26);
    for (size_t i = 0; i < m_tiles.size(); ++i) {
        Tile& tile = m_tiles[i] = {new ElidedLabel, new ElidedLabel("muted")};
        emphasise(tile.value, 1.45);
        tile.value->setAccessibleName(meanings[i].name);
        auto* column = new QVBoxLayout;
        column->setSpacing(0);
        for (QLabel* label : {tile.value, tile.caption}) {
            label->setToolTip(meanings[i].explanation);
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
