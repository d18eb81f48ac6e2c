// Times what a PyTorch model runs besides its fusions: the calls that are left to PyTorch, and its whole step.
#pragma once

#include "app/job/conversation.h"

namespace fuselens {

using PartialSink = std::function<void(Partial&&)>;
using RequestServer = std::function<Outcome(const Request&, const PartialSink&)>;

/// Fills in the times of `report.model`, with the peers and the samples of `profile`. What fails becomes a note.
/// Returns the Outcome that ends the job early, such as a cancellation, or else that of a job that is done.
Outcome timePyTorchWork(Report& report, const Request& profile, const RequestServer& serve);

/// Times from another run must not pass for this run's.
std::optional<ModelReport> withoutTimes(std::optional<ModelReport> model);

} // namespace fuselens
