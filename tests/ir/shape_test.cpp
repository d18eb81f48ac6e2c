#include "engine/ir/shape.h"

#include <gtest/gtest.h>

namespace fuselens {

TEST(Shape, StridesFollowTheMemoryOrder) {
    EXPECT_EQ(denseStrides({2, 3, 4}), (Shape{12, 4, 1}));
    EXPECT_EQ(denseStrides({2, 3, 4}, {0, 2, 1}), (Shape{12, 1, 3}));
}

TEST(Shape, SpanReachesTheLastElement) {
    EXPECT_EQ(storageSpan({4, 5, 6}, {1, 0, 8}), 44);
    EXPECT_EQ(storageSpan({4, 0}, {1, 4}), 0);
    EXPECT_EQ(storageSpan({}, {}), 1);
}

} // namespace fuselens
