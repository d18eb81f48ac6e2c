// Everything known about a Selection, as rich text: a cut's reason and cost, an op, a segment's launch configuration.
#pragma once

#include "views/model/selection.h"

#include <QUrl>

namespace fuselens {

/// Returns rich text, whose links name ops, cuts, segments and kernels.
QString detailsOf(const ShownFusion& shown, const Selection& selection);
/// `link` is one that `detailsOf` wrote for the same fusion, with the segment `near` selected.
Selection followLink(const ShownFusion& shown, const QUrl& link, int near);

} // namespace fuselens
