// An index that is out of range is clamped, so that no other memory is touched, and is reported to the host. The record
// is written in one 16-byte store, so the reports of two threads never mix.
struct __align__(16) IndexFault {
    long long index;
    long long sizeAndLine; // The axis size is in the low 40 bits. Bit-fields would make the store split.
};

// `isElement` is false where the thread has no element, and `index` therefore means nothing.
template <class T>
__device__ __forceinline__ T checkedIndex(T index, long long size, IndexFault* fault, long long line,
                                          bool isElement = true) {
    const T clamped = index < 0 ? 0 : index >= size ? T(size - 1) : index;
    if (isElement && clamped != index)
        *fault = {index, size | line << 40};
    return clamped;
}
