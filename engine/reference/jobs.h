// The reference's kernels, as the host compiler sees them. device_machine.cpp gives the same files to a Device.
#pragma once

#include "engine/ir/portable.h"

#include <variant>

namespace fuselens::portable {

// clang-format off
#include "resources/reference/ranges.cuh"
#include "resources/reference/tensors.cuh"
#include "resources/reference/op_ranges.cuh"
#include "resources/reference/elementwise.cuh"
#include "resources/reference/tallies.cuh"
#include "resources/reference/reduce.cuh"
#include "resources/reference/matmul.cuh"
#include "resources/reference/indexing.cuh"
#include "resources/reference/sort.cuh"
#include "resources/reference/sources.cuh"
#include "resources/reference/differences.cuh"
#include "resources/reference/comparison.cuh"
// clang-format on

using Job = std::variant<FillJob, RandomJob, ElementwiseJob, ReduceJob, LikenessJob, PackJob, ProductJob,
                         MatmulTotalJob, GatherJob, ScatterJob, SortJob, CompareJob, FingerprintJob>;

} // namespace fuselens::portable
