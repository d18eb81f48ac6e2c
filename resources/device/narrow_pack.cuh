// Floats narrowed to a 16-bit type, two to an instruction.
template <class T, int lanes>
__device__ __forceinline__ Pack<T, lanes> narrowPack(const float (&wide)[lanes]) {
    Pack<T, lanes> pack;
#pragma unroll
    for (int word = 0; word < lanes / 2; ++word)
        pack.words[word] = narrowPair(wide[2 * word], wide[2 * word + 1], T{});
    return pack;
}
