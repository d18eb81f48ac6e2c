// Matrix products, which attention is also made of.
#pragma once

#include "engine/bind/expression.h"

namespace fuselens {

/// [batch…, m, k] × [batch…, k, n], plus a bias [n] if there is one, in any real type and rounded once.
Expr multiplyMatrices(Expr a, Expr b, Expr bias = {});

} // namespace fuselens
