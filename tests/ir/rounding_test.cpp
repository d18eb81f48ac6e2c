#include "engine/ir/rounding.h"

#include <gtest/gtest.h>

#include <cmath>

namespace fuselens {
namespace {

double roundedTo(DType type, double x) {
    return realOf(convert(x, type));
}

double valueOfBits(DType type, uint16_t bits) {
    return realOf(loadElement(type, &bits));
}

TEST(Rounding, EveryNarrowValueSurvivesAndTiesGoToEven) {
    for (const DType type : {DType::Float8E4M3, DType::Float8E5M2, DType::Half, DType::BFloat16}) {
        for (int bits = 0; bits < 1 << 8 * bytesOf(type); ++bits) {
            const double value = valueOfBits(type, bits), next = valueOfBits(type, bits + 1);
            uint16_t stored = 0;
            storeElement(type, &stored, 0, value);
            ASSERT_TRUE(std::isnan(value) ? std::isnan(valueOfBits(type, stored)) : stored == bits) << bits;
            if (std::isfinite(value + next)) {
                ASSERT_EQ(roundedTo(type, (value + next) / 2), bits % 2 ? next : value) << bits;
            }
        }
    }
}

TEST(Rounding, OverflowsAndUnderflowsAsNvfuserDoes) {
    EXPECT_EQ(roundedTo(DType::Half, 65519), 65504);
    EXPECT_EQ(roundedTo(DType::Half, -65520), -HUGE_VAL);
    EXPECT_EQ(roundedTo(DType::Half, 4e-8), 0x1p-24);
    EXPECT_EQ(roundedTo(DType::Float8E4M3, 464), 448);
    EXPECT_EQ(roundedTo(DType::Float8E4M3, -HUGE_VAL), -448);
    EXPECT_EQ(roundedTo(DType::Float8E5M2, 61440), 57344);
    EXPECT_EQ(roundedTo(DType::Float8E5M2, -HUGE_VAL), -57344);
    EXPECT_EQ(roundedTo(DType::Float8E8M0, 1.1), 2);
    EXPECT_EQ(roundedTo(DType::Float8E8M0, HUGE_VAL), 0x1p127);
    EXPECT_EQ(roundedTo(DType::Float8E8M0, -3), 4);
    EXPECT_EQ(roundedTo(DType::Float8E8M0, 0), 0x1p-127);
}

TEST(Rounding, ConvertsBetweenKinds) {
    EXPECT_EQ(convert(-2.9, DType::Int32), Scalar(int64_t{-2}));
    EXPECT_EQ(convert(1e30, DType::Int), Scalar(INT64_MAX));
    EXPECT_EQ(convert(std::nan(""), DType::Int), Scalar(int64_t{0}));
    EXPECT_EQ(convert(int64_t{1} << 31, DType::Int32), Scalar(int64_t{INT32_MIN}));
    EXPECT_EQ(convert(int64_t{16777217}, DType::Float), Scalar(16777216.0));
    EXPECT_EQ(convert(std::complex(0.0, 1.0), DType::Bool), Scalar(true));
    EXPECT_EQ(convert(true, DType::ComplexFloat), Scalar(std::complex(1.0, 0.0)));
}

} // namespace
} // namespace fuselens
