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

template <class From, class To>
PORTABLE void runCast(const ElementwiseJob& job, Items items) {
    for (Cursor cursor = seek(job.walk, items.first); cursor.index < items.limit;
         advance(job.walk, cursor, items.step)) {
        To result;
        cast(load<From>(job.operands[0], cursor.at[0]), job.rounding.type, result);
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
            store(job.result, cursor.at[3], settle(job.rounding, result, cursor.index));
        }
    }
}

template <class Element>
PORTABLE void runOn(const ElementwiseJob& job, Items items) {
    if (job.operation.op == Op::Where)
        runWhere<Element>(job, items);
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
