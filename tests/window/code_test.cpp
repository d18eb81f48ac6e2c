#include "engine/report/listing_lines.h"
#include "tests/window/window_driver.h"

#include <QClipboard>
#include <QLabel>
#include <QTabBar>
#include <QTextBlock>

namespace fuselens {
namespace {

using testing::AllOf;
using testing::ElementsAre;

class Code : public WindowDriver {
protected:
    void clickTab(int index) {
        auto* const tabs = named<QTabBar>("Form of the code");
        click(tabs, tabs->tabRect(index).center());
        settle();
    }
    CodeView* code() { return named<CodeView>("Code"); }
};

TEST_F(Code, AScriptLineSelectsItsOpSegmentCudaLineAndTimingRow) {
    Report report = chainReport();
    addTimings(report.fusions[0]);
    open(report);
    EXPECT_EQ(selection().segment, 2) << "the slowest comes first";
    clickLine("Script", 10);
    EXPECT_EQ(selection(), (Selection{.segment = 1, .ops = {7}}));
    settle();
    EXPECT_EQ(graph()->accessibleDescription(), "t7: Float[64, 1024] = mul(t6)");
    EXPECT_THAT(textOf("Code"), Has("void kernel_1("));
    EXPECT_THAT(code()->markedLines(), ElementsAre(madeHelperLines + 3));
    EXPECT_EQ(named<TableView>("Kernel times")->currentIndex().siblingAtColumn(1).data().toString(), "kernel_1");
    press(QKeySequence("Alt+4, Down"));
    EXPECT_THAT(selection().ops, ElementsAre(8));
}

TEST_F(Code, ACardACudaLineAndAnIrLineSelectScriptLines) {
    open(chainReport());
    const auto marked = [&] { return named<CodeView>("Script")->markedLines(); };
    click(graph(), pointOf({1}));
    EXPECT_THAT(marked(), ElementsAre(9, 10, 11, 12));
    clickLine("Code", madeHelperLines + 4);
    EXPECT_THAT(marked(), ElementsAre(11));
    clickTab(1);
    EXPECT_THAT(code()->markedLines(), ElementsAre(9));
    clickLine("Code", 13);
    EXPECT_EQ(selection(), (Selection{.segment = 2, .ops = {12}}));
    EXPECT_THAT(marked(), ElementsAre(15));
}

TEST_F(Code, DetailsGiveTheLaunchConfigurationAndFoldTheSchedulesFields) {
    open(chainReport());
    EXPECT_THAT(textOf("Details"),
                AllOf(Has("Grid 75×8×1 · 600 blocks Block 256×1×1"), Has("Cluster 2 blocks Shared memory 8.32 kB"),
                      Has("Registers 40 Spills none"),
                      Has("Theoretical occupancy 75% · 6 blocks per SM, limited by registers"), Has("32-bit"),
                      Has("The rows fit in registers."), testing::Not(Has("unroll"))));
    press(QKeySequence("Alt+3, Tab, Tab, Return"));
    EXPECT_THAT(textOf("Details"), Has("unroll 4"));
    press(QKeySequence("Tab, Return"));
    EXPECT_EQ(selection().cut, 0);
}

TEST_F(Code, HelpersAreFoldedUntilClickedOrFoundIn) {
    open(chainReport());
    const auto helpersVisible = [&] { return code()->document()->findBlockByNumber(2).isVisible(); };
    EXPECT_FALSE(helpersVisible());
    EXPECT_EQ(code()->rectOfLine(madeHelperLines + 1).top(), code()->rectOfLine(1).bottom() + 1);
    clickLine("Code", 1);
    EXPECT_TRUE(helpersVisible());
    click(named("Show the device helpers"));
    EXPECT_FALSE(helpersVisible());
    click(named("Find in the code"));
    type("float");
    EXPECT_FALSE(helpersVisible());
    type(" widen");
    EXPECT_TRUE(helpersVisible());
}

TEST_F(Code, FindGoesRoundInBothDirectionsAndCopyTakesTheSelection) {
    open(chainReport());
    clickLine("Script", 1);
    press(QKeySequence::Find);
    type("TANH");
    const auto line = [&] { return named<CodeView>("Script")->textCursor().blockNumber() + 1; };
    EXPECT_EQ(line(), 6);
    press(Qt::Key_Return);
    EXPECT_EQ(line(), 11);
    press(QKeySequence("Shift+Return, Shift+Return"));
    EXPECT_EQ(line(), 16);
    press(QKeySequence("Esc, Ctrl+C"));
    EXPECT_EQ(QApplication::clipboard()->text(), "tanh");

    click(named("Copy all of the code"));
    EXPECT_EQ(QApplication::clipboard()->text().toStdString(),
              chainReport().fusions[0].segments[selection().segment].kernels[0].source);
}

TEST_F(Code, SassIsLinkedWithTheOpsThatItComputes) {
    Report report = chainReport({.segments = 1});
    KernelReport& kernel = report.fusions[0].segments[0].kernels[0];
    const SourceSpan first = kernel.spans.front();
    const SourceSpan last = kernel.spans.back();
    kernel.ptx = "ret;\n";
    kernel.sass = listingMark(first.first, "a") + "LDG\n" + listingMark(last.first, "b") + "STG\n" +
                  listingMark(first.first, "a") + "FADD";
    open(report);
    clickTab(3);
    clickLine("Code", 2);
    EXPECT_THAT(selection().ops, ElementsAre(first.op));
    EXPECT_THAT(code()->markedLines(), ElementsAre(1, 2, 5, 6));
    clickLine("Code", 4);
    EXPECT_THAT(selection().ops, ElementsAre(last.op));
}

TEST_F(Code, PtxIsFetchedWhenAskedForAndMissingSassIsExplained) {
    Report report = chainReport();
    addTimings(report.fusions[0]);
    open(report);
    clickTab(2);
    EXPECT_EQ(textOf("Code"), "ld.global.f32 %f1, [%rd1];");
    EXPECT_EQ(textOf("Time"), "60.0 µs") << "the recorded times stay";
    clickTab(3);
    EXPECT_TRUE(says("nvdisasm"));
}

TEST_F(Code, LinesOnScreenAreColouredInTheTheme) {
    open(chainReport());
    const auto keywordColour = [&] {
        named("Script")->grab();
        return named<CodeView>("Script")
            ->document()
            ->firstBlock()
            .layout()
            ->formats()
            .at(0)
            .format.foreground()
            .color();
    };
    const QColor light = keywordColour();
    EXPECT_EQ(light, theme().keyword);
    press(QKeySequence("Alt+V, T, D"));
    EXPECT_NE(theme().keyword, light);
    EXPECT_EQ(keywordColour(), theme().keyword);
    EXPECT_EQ(loadSettings().appearance, Appearance::Dark);
    EXPECT_LT(graph()->grab().toImage().pixelColor(1, 1).lightness(), 64);
}

TEST_F(Code, OddLinesKeepTheirNumbersAndLongOnesAreCutShort) {
    Report report = chainReport();
    report.scriptText = "a\u2029b\r\n" + std::string(1'000'000, '1') + "\nthird\n";
    open(report);
    const QTextDocument* const script = named<CodeView>("Script")->document();
    EXPECT_EQ(script->blockCount(), 3);
    EXPECT_EQ(script->lastBlock().text(), "third");
    EXPECT_LT(script->characterCount(), 3000);
}

TEST_F(Code, TextFromAScriptIsNeverMarkup) {
    const std::string markup = "<img src=x>&amp;<a href='op:999'>%1</a>";
    Report report = chainReport();
    FusionReport& fusion = report.fusions[0];
    fusion.ops[6].variable = fusion.cuts[0].reason = fusion.segments[0].why = report.environment["device"] = markup;
    fusion.notes = {markup};
    open(report);
    EXPECT_EQ(textOf("Details").count(markup.c_str()), 3);
    click(graph(), pointOf({.cut = 0}));
    EXPECT_EQ(textOf("Details").count(markup.c_str()), 2);
    EXPECT_EQ(named<QLabel>("Device")->textFormat(), Qt::PlainText);
}

/// The text of each token, after a letter for its kind.
QStringList tokensOf(const QStringList& lines, Language language) {
    QStringList texts;
    Carried carried = Carried::Nothing;
    for (const QString& line : lines)
        for (const Token& token : tokenize(line, language, carried))
            texts << "KTNSCF"[static_cast<int>(token.kind)] + line.mid(token.start, token.length).prepend(' ');
    return texts;
}

TEST(Syntax, TokensOfEachLanguage) {
    EXPECT_THAT(tokensOf({R"(def f(x='#\'', t=DataType.Half): 1.5 # if)"}, Language::Python),
                ElementsAre("K def", "F f", R"(S '#\'')", "T Half", "N 1.5", "C # if"));
    EXPECT_THAT(tokensOf({"'''a", "if", "''' if"}, Language::Python), ElementsAre("S '''a", "S if", "S '''", "K if"));
    EXPECT_THAT(tokensOf({"#pragma unroll /* a", "*/ float t1; // b"}, Language::Cuda),
                ElementsAre("K #pragma", "C /* a", "C */", "T float", "C // b"));
    EXPECT_THAT(tokensOf({"@P0 LDG.E R2, 0x10"}, Language::Assembly),
                ElementsAre("K @P0", "F LDG.E", "T R2", "N 0x10"));
    EXPECT_THAT(tokensOf({"\"open\\"}, Language::Cuda), ElementsAre("S \"open\\"));
}

} // namespace
} // namespace fuselens
