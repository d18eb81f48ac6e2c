// Passes a Case's inputs in the layouts that its what-if chooses.
#pragma once

#include "engine/report/definition.h"

namespace fuselens {

/// Returns the position among the inputs of a value that the Definition declares as one.
std::optional<int> inputSlotOf(const Definition& definition, int value);

/// Whether `order` names each axis of a tensor of that rank once.
bool isOrderOf(const Axes& order, size_t rank);

/// Returns dense strides in the order given, outermost axis first. An axis that is expanded stays so.
Shape stridesInOrder(Shape sizes, const Shape& strides, const Axes& order);

/// Changes the recipes and the declarations of those inputs. It skips a choice that `bindWhatIf` would refuse.
Case withChosenInputLayouts(Case source);

} // namespace fuselens
