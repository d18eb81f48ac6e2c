// Decides what the graph shows: which cards, which of them open, what is folded, and every label.
#pragma once

#include "views/graph/scene.h"

namespace fuselens {

/// The Scene's nodes and labels have sizes, but no positions yet.
Scene buildScene(const Shown& shown, const Folds& folds);

/// Opens or closes a card, or unfolds a run of repeats. Returns false if the node does neither.
bool toggle(Folds& folds, const SceneNode& node);

} // namespace fuselens
