// Complex arithmetic on pairs of real nodes, so that nothing after binding knows of complex numbers.
#pragma once

#include "engine/bind/expression.h"

namespace fuselens {

/// The nodes of one value. A real value has no `im`; a complex one's parts have one shape.
struct Parts {
    Expr re;
    Expr im;

    /// Applies the same step to each part.
    template <typename Step>
    Parts map(Step step) const {
        return {step(re), im ? step(im) : Expr{}};
    }
};

/// Both operands are real, or both are complex.
Parts operator+(Parts a, Parts b);
Parts operator-(Parts a, Parts b);
Parts operator*(Parts a, Parts b);
Parts operator/(Parts a, Parts b);
Parts where(Expr condition, Parts a, Parts b);

/// An elementwise op on complex operands; a unary op ignores the second. The result may be real.
using ComplexFunction = Parts (*)(Parts, Parts);
/// Returns null where the op is not defined on complex numbers.
ComplexFunction complexFunction(Op op);

} // namespace fuselens
