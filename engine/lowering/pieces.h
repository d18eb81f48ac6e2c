// Gives a thread the same element of every piece of a tensor, where the pieces would otherwise repeat each other's
// work.
//
// An element of a cat or a pad computes every piece and then keeps one. For example, the gradient of a gated activation
// joins two halves of 2560 columns, which both need the gate's erf. Its Program gets 2560 columns, one erf and two
// stores, in place of 5120 columns, two erfs and one store.
//
// The forward pass may store the whole of such a tensor, and also the product of its halves. Those two Programs would
// each load it. Unrolled, the first has the columns of the second, and they become one.
#pragma once

#include "engine/lowering/program.h"

namespace fuselens {

/// Takes the Programs of one kernel. It leaves alone those that gather, combine the columns of a row, or have open
/// sizes.
void unrollPieces(const Context& context, std::vector<Program>& programs);

} // namespace fuselens
