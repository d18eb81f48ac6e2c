// Paints a Scene. A frame costs what is visible, and detail falls away as the zoom does.
#pragma once

#include "views/graph/scene.h"

class QPainter;

namespace fuselens {

/// The painter's transform maps the scene to the screen; `visible` is in the scene's coordinates.
void paintScene(QPainter& painter, const Scene& scene, const QRectF& visible, const Selection& selection);

/// Returns the part of a card that opens, closes or unfolds it with one click.
QRectF handleOf(const SceneNode& card);

} // namespace fuselens
