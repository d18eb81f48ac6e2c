#include "app/text/escape.h"
#include "app/text/page.h"
#include "app/text/xml.h"
#include "engine/report/encoding.h"

#include <gtest/gtest.h>

namespace fuselens {
namespace {

TEST(Escape, TextStaysText) {
    EXPECT_EQ(forTerminal("a\x1b[2J\r\u009Bé\n"), "a\\x1b[2J\\x0d\\x9bé\n");
    EXPECT_EQ(forMarkdown("a_b _c_ |<i>\n[x](y)"), R"(a_b \_c\_ \|\<i\> \[x\](y))");
    EXPECT_EQ(forCsv("plain"), "plain");
    EXPECT_EQ(forCsv("=a,\"b\""), R"("'=a,""b""")");
}

TEST(Xml, TextStaysText) {
    const std::string awkward("<a b=\"&\">\n\x01\0\uFFFF", 15);
    pugi::xml_document written;
    addElement(written, "p", {{"title", awkward}, {"class", ""}, {"x", 1.26}}, awkward);
    pugi::xml_document read;
    ASSERT_TRUE(read.load_string(xmlTextOf(written).c_str()));
    EXPECT_STREQ(read.child_value("p"), "<a b=\"&\">\n\\x01\\x00\uFFFD");
    EXPECT_STREQ(read.child("p").attribute("title").value(), read.child_value("p"));
    EXPECT_STREQ(read.child("p").attribute("x").value(), "1.3");
    EXPECT_FALSE(read.child("p").attribute("class"));
}

TEST(Page, AlignsTablesByCharacters) {
    Table table{{{"name"}, {"time", Holds::Figures}, {"unused"}},
                {{{"é"}, {"1.00 µs", Ink::Bad}}, {{"longer"}, {"2 s"}}}};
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
    EXPECT_EQ(widthOf("张量e\u0301"), 5);
    EXPECT_EQ(clipped("张量形状", 6), "张量…");
}

} // namespace
} // namespace fuselens
