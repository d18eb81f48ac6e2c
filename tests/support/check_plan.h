// Checks a Plan against the reference in one call, on seeded random inputs:
//
//     EXPECT_TRUE(isRight(checkPlan(graph, makePlan(graph, options), device)));
#pragma once

#include "engine/reference/check.h"

#include <gtest/gtest.h>

namespace fuselens {

struct RandomInputs {
    uint64_t seed = 1;
    /// Floats are uniform in [low, high).
    double low = -2;
    double high = 2;
    /// So are integers, in [lowestInteger, integerLimit).
    int64_t lowestInteger = -9;
    int64_t integerLimit = 10;
    /// By input: a host scalar's value, or a value for every element of a tensor. Other scalars are 3, 0.75 or true.
    std::map<int, Scalar> values;
};

/// Storages and views with each input's sizes, strides and alignment. A storage ends with its view's last element, so
/// that a sanitizer sees an overrun. Inputs that share a storage number start at one address.
Case randomCase(const Graph& graph, const RandomInputs& inputs = {});

/// On an emulator, the reference runs on the host; on a GPU, there.
CheckReport checkPlan(const Graph& graph, const Plan& plan, Device& device, const RandomInputs& inputs = {});

/// Exact or rounding. A failure holds the bad outputs' details.
testing::AssertionResult isRight(const CheckReport& report);

} // namespace fuselens
