#include "engine/ir/device_helpers.h"

#include <gtest/gtest.h>

namespace fuselens {
namespace {

TEST(DeviceHelpers, AreOnlyThoseNamedAsWholeWords) {
    EXPECT_EQ(helpersFor("float rowMaximum = halfway + converted;"), "");
    const std::string helpers = helpersFor("fastExp(x)");
    EXPECT_NE(helpers.find("float fastExp("), std::string::npos);
    EXPECT_EQ(helpers.find("struct Half"), std::string::npos);
}

TEST(DeviceHelpers, ComeAfterThoseTheyUse) {
    const std::string helpers = helpersFor("Float8E5M2 x;");
    ASSERT_NE(helpers.find("struct Float8E5M2"), std::string::npos);
    EXPECT_LT(helpers.find("struct Half"), helpers.find("struct Float8E5M2"));
}

} // namespace
} // namespace fuselens
