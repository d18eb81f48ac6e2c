#include "app/text/escape.h"
#include "app/text/page.h"

#include <gtest/gtest.h>

namespace fuselens {
namespace {

TEST(Escape, TextStaysText) {
    EXPECT_EQ(forTerminal("a\x1b[2J\r\u009Bé\n"), "a\\x1b[2J\\x0d\\x9bé\n");
    EXPECT_EQ(forXml("<a b=\"&\">\n\x01\uFFFF"), "&lt;a b=&quot;&amp;&quot;&gt;&#10;\\x01\uFFFD");
    EXPECT_EQ(forMarkdown("a_b _c_ |<i>\n[x](y)"), R"(a_b \_c\_ \|\<i\> \[x\](y))");
    EXPECT_EQ(forCsv("plain"), "plain");
    EXPECT_EQ(forCsv("=a,\"b\""), R"("'=a,""b""")");
}

TEST(Page, AlignsTablesByCharacters) {
    Table table{"lrl", {"name", "time", "unused"}, {{{"é"}, {"1.00 µs", Ink::Bad}}, {{"longer"}, {"2 s"}}}};
    table.dropEmptyColumns();
    Page page;
    page.table(1, table);
    EXPECT_EQ(page.text(), " name       time\n é       1.00 µs\n longer      2 s\n");
    EXPECT_EQ(markdownOf(table), "| name | time |\n|---|--:|\n| é | 1.00 µs |\n| longer | 2 s |\n");
}

TEST(Page, WrapsAndColoursOnlyForATerminal) {
    const std::string sentence = "one two three four five six seven eight " + std::string(40, 'x') + " nine";
    Page log;
    log.paragraph(0, sentence, Ink::Bad);
    EXPECT_EQ(log.text(), sentence + "\n");
    Page terminal({.isTerminal = true, .hasColour = true, .columns = 32});
    terminal.paragraph(2, sentence);
    terminal.line(0, {{"ok", Ink::Good}});
    EXPECT_EQ(terminal.text(), "  one two three four five six\n  seven eight\n  " + std::string(40, 'x') +
                                   "\n  nine\n\x1b[32mok\x1b[0m\n");
    EXPECT_EQ(clipped("éééé", 3), "éé…");
    EXPECT_EQ(clipped("éééé", 4), "éééé");
}

} // namespace
} // namespace fuselens
