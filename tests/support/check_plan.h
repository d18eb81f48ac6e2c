// Checks a Plan against the reference in one call, on seeded random inputs:
//
//     EXPECT_TRUE(isRight(checkPlan(graph, makePlan(graph, options), device)));
#pragma once

#include "engine/reference/check.h"

#include <gtest/gtest.h>

namespace fuselens {

/// [lowest, limit).
struct IntegerRange {
    int64_t lowest = -9;
    int64_t limit = 10;
};

/// Storages and views with each input's sizes, strides and alignment. A storage ends with its view's last element, so
/// that a sanitizer sees an overrun. Inputs that share a storage number start at one address.
/// Elements are uniform, with floats in [−2, 2). Host scalars are 3, 0.75 or true.
Case randomCase(const Graph& graph, IntegerRange integers = {});

/// On an emulator, the reference runs on the host; on a GPU, there.
CheckReport checkPlan(const Graph& graph, const Plan& plan, Device& device);

/// Exact or rounding. A failure holds the bad outputs' details.
testing::AssertionResult isRight(const CheckReport& report);

} // namespace fuselens
