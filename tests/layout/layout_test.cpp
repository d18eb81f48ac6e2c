#include "engine/platform/error.h"
#include "views/layout/layers.h"
#include "views/layout/repeats.h"

#include <gmock/gmock.h>

#include <cstdio>
#include <filesystem>
#include <fstream>
#include <random>

namespace fuselens {
namespace {

using testing::ElementsAre;

/// The program's output, and its exit code.
std::pair<std::string, int> runProgram(const std::string& input) {
    const std::string path = testing::TempDir() + "diagram-" + std::to_string(getpid());
    std::ofstream(path) << input;
    FILE* const pipe = popen(("'" LAYOUT_PROGRAM "' <'" + path + "' 2>/dev/null").c_str(), "r");
    std::string output;
    for (int character = 0; (character = fgetc(pipe)) != EOF;)
        output += static_cast<char>(character);
    const int status = pclose(pipe);
    std::filesystem::remove(path);
    return {output, WEXITSTATUS(status)};
}

/// Cards with labelled links between them; every third card holds a small graph of its own.
Diagram randomDiagram(unsigned seed, int cards) {
    std::mt19937 random(seed);
    const auto below = [&](int limit) { return static_cast<int>(random() % limit); };
    Diagram diagram;
    for (int card = 0; card < cards; ++card) {
        diagram.boxes.push_back({{0, 0, 100.0 + below(100), 60}});
        for (int link = 0; card > 0 && link < 2; ++link)
            diagram.links.push_back({below(card), card, {0, 0, 80, 30}});
    }
    for (int card = 0; card < cards; card += 3) {
        const int first = static_cast<int>(diagram.boxes.size());
        for (int op = 0; op < 6; ++op) {
            diagram.boxes.push_back({{0, 0, 40.0 + below(80), 30}, card});
            if (op > 0)
                diagram.links.push_back({first + below(op), first + op});
        }
    }
    return diagram;
}

bool overlap(const Rect& a, const Rect& b) {
    return a.x < b.right() && b.x < a.right() && a.y < b.bottom() && b.y < a.bottom();
}

bool holds(const Rect& outer, const Rect& inner) {
    return outer.x <= inner.x && inner.right() <= outer.right() && outer.y <= inner.y &&
           inner.bottom() <= outer.bottom();
}

bool touches(const Rect& rect, Point point) {
    return holds({rect.x - 2, rect.y - 2, rect.width + 4, rect.height + 4}, {point.x, point.y, 0, 0});
}

void expectSound(const Diagram& diagram) {
    for (size_t i = 0; i < diagram.boxes.size(); ++i) {
        const Box& box = diagram.boxes[i];
        if (box.parent >= 0) {
            EXPECT_TRUE(holds(diagram.boxes[box.parent].rect, box.rect)) << "box " << i;
            EXPECT_GE(box.rect.y, diagram.boxes[box.parent].rect.y + 60) << "box " << i << " covers a heading";
        }
        for (size_t j = 0; j < i; ++j)
            EXPECT_FALSE(diagram.boxes[j].parent == box.parent && overlap(box.rect, diagram.boxes[j].rect))
                << i << ", " << j;
    }
    for (const Link& link : diagram.links) {
        ASSERT_EQ(link.path.size() % 3, 1);
        EXPECT_TRUE(touches(diagram.boxes[link.from].rect, link.path.front()));
        EXPECT_TRUE(touches(diagram.boxes[link.to].rect, link.path.back()));
    }
}

TEST(Layout, GraphvizKeepsBoxesAndLabelsApartAndLinksRunDown) {
    for (unsigned seed = 0; seed < 10; ++seed) {
        const auto [text, code] = runProgram(diagramText(randomDiagram(seed, 12)));
        ASSERT_EQ(code, 0);
        const Diagram diagram = parseDiagram(text);
        expectSound(diagram);
        for (const Link& link : diagram.links) {
            EXPECT_LT(diagram.boxes[link.from].rect.bottom(), diagram.boxes[link.to].rect.y);
            for (const Box& box : diagram.boxes)
                EXPECT_FALSE(link.label.width > 0 && overlap(link.label, box.rect));
        }
    }
}

TEST(Layout, LongLinksOfALargeGraphAreDrawnToo) {
    Diagram ladder;
    constexpr int count = 200;
    for (int box = 0; box < count; ++box) {
        ladder.boxes.push_back({{0, 0, 100, 60}});
        if (box > 0)
            ladder.links.push_back({box - 1, box});
        if (box > count / 2)
            ladder.links.push_back({count - 1 - box, box});
    }
    const auto [text, code] = runProgram(diagramText(ladder));
    ASSERT_EQ(code, 0);
    expectSound(parseDiagram(text));
}

TEST(Layout, ThePlainLayoutIsSound) {
    for (unsigned seed = 0; seed < 30; ++seed) {
        Diagram diagram = randomDiagram(seed, 20);
        layOut(diagram, placeInLayers);
        expectSound(diagram);
    }
}

TEST(Layout, ThePlainLayoutSurvivesACycle) {
    Diagram diagram = {{{{0, 0, 50, 20}}, {{0, 0, 50, 20}}, {{0, 0, 50, 20}}}, {{0, 1}, {1, 2}, {2, 1}}};
    layOut(diagram, placeInLayers);
    expectSound(diagram);
}

TEST(Diagram, TextGivesTheSameDiagram) {
    Diagram diagram = randomDiagram(1, 5);
    diagram.links.front().path = {{1.5, 2}, {3, 4}, {5, 6}, {-7, 8}};
    EXPECT_EQ(parseDiagram(diagramText(diagram)), diagram);
}

TEST(Diagram, BadTextIsRefused) {
    for (const char* text : {"", "1 0", "-1 0", "999999999999 0", "1 0\n0 0 0 1 1", "1 1\n-1 0 0 1 1\n0 5 0 0 0 0 0"}) {
        EXPECT_THROW(parseDiagram(text), Error) << text;
        EXPECT_EQ(runProgram(text).second, 4) << text;
    }
}

std::vector<Repeat> repeatsIn(std::string_view letters, int shortest = 1) {
    return splitIntoRepeats({letters.begin(), letters.end()}, shortest);
}

TEST(Repeats, AreFoundAtAnyPeriodAndPlace) {
    EXPECT_THAT(repeatsIn(""), ElementsAre());
    EXPECT_THAT(repeatsIn("aaa"), ElementsAre(Repeat{0, 1, 3}));
    EXPECT_THAT(repeatsIn("xabababa"), ElementsAre(Repeat{0}, Repeat{1, 2, 3}, Repeat{7}));
    EXPECT_THAT(repeatsIn("aaabaaabaaab"), ElementsAre(Repeat{0, 4, 3}));
    EXPECT_THAT(repeatsIn("aaabbbb"), ElementsAre(Repeat{0, 1, 3}, Repeat{3, 1, 4}));
}

TEST(Repeats, TwoCopiesAndShortRunsAreLeftAlone) {
    EXPECT_EQ(repeatsIn("abab").size(), 4);
    EXPECT_EQ(repeatsIn("aaaa", 5).size(), 4);
}

} // namespace
} // namespace fuselens
