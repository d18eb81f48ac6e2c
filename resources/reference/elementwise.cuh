// The job for every elementwise op. An item is an element.

struct ElementwiseJob {
    Operation operation;
    Rounding rounding;
    bool isPredicate;
    int arity;
    Planes operands[3];
    Planes result;
    Walk walk; ///< The operands, and in the last place the result.
};

PORTABLE Real declaredResult(const Operation& operation, Real a, Real b) {
    return exactly(realResult(operation.op, operation.type, a.value, b.value));
}
PORTABLE Whole declaredResult(const Operation& operation, Whole a, Whole b) {
    return rangeOf(operation, a, b);
}

/// An op gives equal operands equal results wherever they lie, so a trial draws its error from the operands' bits.
template <class Element>
PORTABLE long long jitterKey(Element a, Element b) {
    return scramble(withBitsOf<unsigned long long>(a.value)) ^ withBitsOf<unsigned long long>(b.value);
}

/// The reference holds a Float in float64. A kernel has rounded it before it narrows it, which decides some ties.
PORTABLE Real asCastOperand(const ElementwiseJob& job, Real x) {
    if (job.operation.type == DType::Float && job.rounding.type != DType::Double && !isWhole(job.rounding.type))
        x.value = float(x.value);
    return x;
}
PORTABLE Whole asCastOperand(const ElementwiseJob&, Whole x) {
    return x;
}

template <class From, class To>
PORTABLE void runCast(const ElementwiseJob& job, Items items) {
    for (Cursor cursor = seek(job.walk, items.first); cursor.index < items.limit;
         advance(job.walk, cursor, items.step)) {
        To result;
        cast(asCastOperand(job, load<From>(job.operands[0], cursor.at[0])), job.rounding.type, result);
        store(job.result, cursor.at[3], result);
    }
}

template <class Element>
PORTABLE void runWhere(const ElementwiseJob& job, Items items) {
    for (Cursor cursor = seek(job.walk, items.first); cursor.index < items.limit;
         advance(job.walk, cursor, items.step)) {
        const Whole condition = load<Whole>(job.operands[0], cursor.at[0]);
        const Element a = load<Element>(job.operands[1], cursor.at[1]),
                      b = load<Element>(job.operands[2], cursor.at[2]);
        const Element chosen = condition.value ? a : b;
        store(job.result, cursor.at[3], isPoint(condition) ? chosen : either(chosen, condition.value ? b : a));
    }
}

template <class Element>
PORTABLE void runOp(const ElementwiseJob& job, Items items) {
    for (Cursor cursor = seek(job.walk, items.first); cursor.index < items.limit;
         advance(job.walk, cursor, items.step)) {
        const Element a = load<Element>(job.operands[0], cursor.at[0]);
        const Element b = job.arity == 1 ? a : load<Element>(job.operands[1], cursor.at[1]);
        if (job.isPredicate) {
            store(job.result, cursor.at[3], truthOf(job.operation, a, b));
        } else if (job.operation.op == Op::Set) {
            store(job.result, cursor.at[3], a);
        } else {
            const Element result = job.rounding.arithmetic == Arithmetic::Declared ? declaredResult(job.operation, a, b)
                                                                                   : rangeOf(job.operation, a, b);
            store(job.result, cursor.at[3], settle(job.rounding, result, jitterKey(a, b)));
        }
    }
}

PORTABLE void runMultiplyAdd(const ElementwiseJob& job, Items items) {
    const Op op = job.operation.op;
    const DType type = job.operation.type;
    const int first = op == Op::MulAdd || op == Op::MulSub ? 0 : 1, addend = first == 0 ? 2 : 0;
    for (Cursor cursor = seek(job.walk, items.first); cursor.index < items.limit;
         advance(job.walk, cursor, items.step)) {
        const auto operand = [&](int position, bool isSubtracted) {
            const Real x = load<Real>(job.operands[position], cursor.at[position]);
            return isSubtracted && !isAnything(x) ? Real{-x.value, -x.high, -x.low} : x;
        };
        const Real a = operand(first, op == Op::SubMul), b = operand(first + 1, false),
                   c = operand(addend, op == Op::MulSub);
        Real result = exactly(type == DType::Double ? fma(a.value, b.value, c.value)
                                                    : fmaf(float(a.value), float(b.value), float(c.value)));
        if (job.rounding.arithmetic != Arithmetic::Declared)
            result = rangeOf({Op::Add, type}, productRange({Op::Mul, type}, a, b), c);
        store(job.result, cursor.at[3], settle(job.rounding, result, jitterKey(a, b) ^ jitterKey(c, c)));
    }
}

template <class Element>
PORTABLE void runOn(const ElementwiseJob& job, Items items) {
    if (job.operation.op == Op::Where)
        runWhere<Element>(job, items);
    else if (job.arity == 3)
        runMultiplyAdd(job, items);
    else if (job.operation.op != Op::Cast)
        runOp<Element>(job, items);
    else if (isWhole(job.rounding.type))
        runCast<Element, Whole>(job, items);
    else
        runCast<Element, Real>(job, items);
}

PORTABLE void run(const ElementwiseJob& job, Items items) {
    isWhole(job.operation.type) ? runOn<Whole>(job, items) : runOn<Real>(job, items);
}
