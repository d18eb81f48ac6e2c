#include "engine/standalone/padding.h"

#include <gmock/gmock.h>

#include <array>

namespace fuselens {
namespace {

TEST(Padding, IsNotCopiedAtAnyDepth) {
    struct Inner {
        short wide;
        char narrow;
    };
    struct Outer {
        char first;
        Inner table[2][1];
        int last;
    };
    Outer from{};
    std::memset(&from, 7, sizeof from);
    std::array<char, sizeof from> to{};
    copyWithoutPadding(from, reinterpret_cast<std::byte*>(to.data()));
    EXPECT_THAT(to, testing::ElementsAre(7, 0, 7, 7, 7, 0, 7, 7, 7, 0, 0, 0, 7, 7, 7, 7));
}

} // namespace
} // namespace fuselens
