// Everything known about a Selection, as rich text: a cut's reason and cost, an op, a segment's launch configuration.
// For a Scope that is not a fusion, it is that row's figures.
#pragma once

#include "views/model/scope.h"
#include "views/model/selection.h"

#include <QUrl>

#include <set>

namespace fuselens {

/// These parts are folded away until they are asked for. A link of the scheme `foldScheme` has one's number.
enum class DetailsFold { Schedule, Environment };
using DetailsFolds = std::set<DetailsFold>;
constexpr const char* foldScheme = "fold";

/// Returns rich text, whose links name ops, cuts, segments, kernels and folds.
QString detailsOf(const ShownFusion& shown, const Selection& selection, const Scope& scope, const DetailsFolds& open);
/// `link` is one that `detailsOf` wrote for the same fusion, with the segment `near` selected.
Selection followLink(const ShownFusion& shown, const QUrl& link, int near);

} // namespace fuselens
