// The jobs that read results. An item is a chunk of consecutive elements, and writes one record for the host to add up.

struct CompareJob {
    DType type;
    Planes reference;
    Planes actual;
    Walk walk; ///< It walks both tensors.
    long long count;
    long long chunkElements;
    unsigned long long records;
};

PORTABLE void countOutside(Differences& differences, long long index) {
    if (differences.outside++ == 0)
        differences.firstOutside = index;
}
PORTABLE void countUnlike(Differences& differences, long long index) {
    if (differences.unlike++ == 0)
        differences.firstUnlike = index;
}

PORTABLE void measure(Differences& differences, long long index, double expected, double actual) {
    // The cap keeps sums of squares finite.
    const double error = lesser(fabs(actual - expected), 0x1p480), size = lesser(fabs(expected), 0x1p480);
    if (error > differences.largestError) {
        differences.largestError = error;
        differences.worst = index;
    }
    differences.largestValue = greater(differences.largestValue, size);
    differences.squaredErrors += error * error;
    differences.squaredValues += size * size;
}

PORTABLE void compareOne(Differences& differences, long long index, DType type, Real reference, Real actual) {
    // A Float8E5M2 input may hold an infinity, though no rounding gives one.
    const double expected = isFiniteNumber(reference.value) ? roundReal(type, reference.value) : reference.value;
    const bool isSame = actual.value == expected || (actual.value != actual.value && expected != expected);
    differences.inexact += !isSame;
    differences.undefined += expected != expected;
    if (!isSame && !admits(reference, actual.value))
        countOutside(differences, index);
    if (isFiniteNumber(expected) && isFiniteNumber(actual.value))
        measure(differences, index, expected, actual.value);
    else if (!isSame)
        countUnlike(differences, index);
    // A range is useful up to four steps of a narrow type, or about half of the digits of a wider one.
    const double usefulWidth = type == DType::Double  ? 0x1p-26
                               : type == DType::Float ? 0x1p-11
                                                      : 4.0 / (1 << formatOf(type).mantissa);
    differences.vague +=
        !isPoint(reference) && !(reference.high - reference.low <= usefulWidth * fabs(expected) + 0x1p-120);
}

PORTABLE void compareOne(Differences& differences, long long index, DType, Whole reference, Whole actual) {
    if (actual.value < reference.low || actual.value > reference.high)
        countOutside(differences, index);
    if (actual.value != reference.value) {
        ++differences.inexact;
        countUnlike(differences, index);
    }
    differences.vague += !isPoint(reference);
    measure(differences, index, double(reference.value), double(actual.value));
}

template <class Element>
PORTABLE Differences compareChunk(const CompareJob& job, long long chunk) {
    Differences differences = {};
    const long long limit = lesser((chunk + 1) * job.chunkElements, job.count);
    for (Cursor cursor = seek(job.walk, chunk * job.chunkElements); cursor.index < limit; advance(job.walk, cursor, 1))
        compareOne(differences, cursor.index, job.type, load<Element>(job.reference, cursor.at[0]),
                   load<Element>(job.actual, cursor.at[1]));
    return differences;
}

PORTABLE void run(const CompareJob& job, Items items) {
    for (long long item = items.first; item < items.limit; item += items.step)
        pointerTo<Differences>(job.records)[item] =
            isWhole(job.type) ? compareChunk<Whole>(job, item) : compareChunk<Real>(job, item);
}

/// Adds up a hash of each element's bits and offset, so the fingerprints of disjoint parts add up to the whole's.
struct FingerprintJob {
    unsigned long long memory;
    int elementBytes;
    Walk walk;
    long long count;
    long long chunkElements;
    unsigned long long records;
};

PORTABLE unsigned long long bitsAt(const FingerprintJob& job, long long at) {
    switch (job.elementBytes) {
    case 1: return pointerTo<unsigned char>(job.memory)[at];
    case 2: return pointerTo<unsigned short>(job.memory)[at];
    case 4: return pointerTo<unsigned>(job.memory)[at];
    default: return pointerTo<unsigned long long>(job.memory)[at];
    }
}

PORTABLE void run(const FingerprintJob& job, Items items) {
    for (long long item = items.first; item < items.limit; item += items.step) {
        unsigned long long sum = 0;
        const long long limit = lesser((item + 1) * job.chunkElements, job.count);
        for (Cursor cursor = seek(job.walk, item * job.chunkElements); cursor.index < limit;
             advance(job.walk, cursor, 1))
            sum += randomBits(bitsAt(job, cursor.at[0]), cursor.at[0]);
        pointerTo<unsigned long long>(job.records)[item] = sum;
    }
}
