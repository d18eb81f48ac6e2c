// Schedules a matrix product on the tensor cores, with its epilogue. Of the tile shapes that fit the GPU, it takes the
// one whose estimate is lowest.
#pragma once

#include "engine/schedulers/schedule.h"

namespace fuselens {

/// Estimates the kernel's time under its default schedule, with its launch. It is absent if no tile fits the GPU.
std::optional<double> tensorCoreUs(const Context& context, KernelProducts products, const Program& epilogue);

/// The product must have an estimate.
ScheduledProgram scheduleTensorCoreProduct(const Context& context, KernelProducts products, Program epilogue,
                                           const ScheduleOptions& options);

} // namespace fuselens
