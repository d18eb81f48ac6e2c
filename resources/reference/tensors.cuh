// How the reference's kernels, called jobs, reach their tensors. A job is a struct with a `run` that does some of its
// items. Items never depend on each other, so the CPU and a GPU give the same results.

/// The items first, first + step, … below `limit`.
struct Items {
    long long first;
    long long limit;
    long long step;
};

/// The addresses of a tensor's first element. An exact tensor has values only, and its `low` is 0.
struct Planes {
    unsigned long long value;
    unsigned long long low;
    unsigned long long high;
    DType valueType;
    DType endType;
    bool zerosAreSigned; ///< True for data as given. Honest arithmetic may give a zero either sign.
};

template <class T>
PORTABLE T* pointerTo(unsigned long long address) {
    return reinterpret_cast<T*>(address);
}

PORTABLE void load(const Planes& planes, long long at, Real& x) {
    x = exactly(readReal(planes.valueType, pointerTo<void>(planes.value), at));
    if (planes.low == 0)
        return;
    const bool single = planes.endType == DType::Float;
    x.low = single ? pointerTo<float>(planes.low)[at] : pointerTo<double>(planes.low)[at];
    x.high = single ? pointerTo<float>(planes.high)[at] : pointerTo<double>(planes.high)[at];
}
PORTABLE void load(const Planes& planes, long long at, Whole& x) {
    x = exactly(readWhole(planes.valueType, pointerTo<void>(planes.value), at));
    if (planes.low == 0)
        return;
    x.low = readWhole(planes.endType, pointerTo<void>(planes.low), at);
    x.high = readWhole(planes.endType, pointerTo<void>(planes.high), at);
}
template <class Element>
PORTABLE Element load(const Planes& planes, long long at) {
    Element x;
    load(planes, at, x);
    return x;
}

PORTABLE void store(const Planes& planes, long long at, Real x) {
    writeReal(planes.valueType, pointerTo<void>(planes.value), at, x.value);
    if (planes.low == 0)
        return;
    if (planes.endType == DType::Float) {
        pointerTo<float>(planes.low)[at] = float(x.low);
        pointerTo<float>(planes.high)[at] = float(x.high);
    } else {
        pointerTo<double>(planes.low)[at] = x.low;
        pointerTo<double>(planes.high)[at] = x.high;
    }
}
PORTABLE void store(const Planes& planes, long long at, Whole x) {
    writeWhole(planes.valueType, pointerTo<void>(planes.value), at, x.value);
    if (planes.low == 0)
        return;
    writeWhole(planes.endType, pointerTo<void>(planes.low), at, x.low);
    writeWhole(planes.endType, pointerTo<void>(planes.high), at, x.high);
}

constexpr int walkAxes = 16;
constexpr int walkTensors = 4;

/// A row-major pass over several tensors of one shape. Its rank is at least 1, and no size is 0.
struct Walk {
    int rank;
    long long sizes[walkAxes];
    long long strides[walkAxes][walkTensors];
};

struct Cursor {
    long long index;
    long long column; ///< The coordinate along the last axis.
    long long at[walkTensors];
};

PORTABLE Cursor seek(const Walk& walk, long long index) {
    Cursor cursor = {index, 0, {}};
    for (int axis = walk.rank - 1; axis >= 0; --axis) {
        const long long outer = axis == 0 ? 0 : index / walk.sizes[axis], coordinate = index - outer * walk.sizes[axis];
        if (axis == walk.rank - 1)
            cursor.column = coordinate;
        for (int tensor = 0; tensor < walkTensors; ++tensor)
            cursor.at[tensor] += coordinate * walk.strides[axis][tensor];
        index = outer;
    }
    return cursor;
}

PORTABLE void advance(const Walk& walk, Cursor& cursor, long long step) {
    cursor.index += step;
    cursor.column += step;
    if (cursor.column >= walk.sizes[walk.rank - 1]) {
        cursor = seek(walk, cursor.index);
        return;
    }
    for (int tensor = 0; tensor < walkTensors; ++tensor)
        cursor.at[tensor] += step * walk.strides[walk.rank - 1][tensor];
}
