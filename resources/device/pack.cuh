// Vectors of elements, and moving them. A Pack is whole words, so narrow elements share registers.
template <int bytes>
struct WordOf {
    using Type = unsigned;
};
template <>
struct WordOf<1> {
    using Type = unsigned char;
};
template <>
struct WordOf<2> {
    using Type = unsigned short;
};
template <>
struct WordOf<8> {
    using Type = unsigned long long;
};

template <class To, class From>
__device__ __forceinline__ To sameBits(From from) {
    union {
        From from;
        To to;
    } both = {from};
    return both.to;
}

template <class T, int lanes>
struct alignas(sizeof(T) * lanes < 16 ? sizeof(T) * lanes : 16) Pack {
    using Bits = typename WordOf<sizeof(T)>::Type;
    using Word =
        typename WordOf<(sizeof(T) >= 4 || sizeof(T) * lanes < 4 ? sizeof(T) * (sizeof(T) < 4 ? lanes : 1) : 4)>::Type;
    static constexpr int perWord = sizeof(Word) / sizeof(T);
    Word words[lanes / perWord];

    __device__ __forceinline__ T get(int lane) const {
        return sameBits<T>(Bits(words[lane / perWord] >> lane % perWord * 8 * sizeof(T)));
    }
    // The Pack must start as zeros, and each lane may be set only once.
    __device__ __forceinline__ void set(int lane, T value) {
        words[lane / perWord] |= Word(sameBits<Bits>(value)) << lane % perWord * 8 * sizeof(T);
    }
    // Hides where the words came from. The compiler would otherwise keep all that it computed from them, in more
    // registers.
    __device__ __forceinline__ void keepPacked() {
#ifdef __CUDA_ARCH__
        if constexpr (sizeof(Word) == 4)
#pragma unroll
            for (Word& word : words)
                asm volatile("" : "+r"(word));
#endif
    }
};

// Moves `width` lanes from one Pack to another.
template <int width, class To, class From>
__device__ __forceinline__ void moveLanes(To& to, int toLane, const From& from, int fromLane) {
#pragma unroll
    for (int i = 0; i < width; ++i)
        if constexpr (To::perWord != From::perWord)
            to.set(toLane + i, from.get(fromLane + i));
        else if (i % To::perWord == 0)
            to.words[(toLane + i) / To::perWord] = from.words[(fromLane + i) / To::perWord];
}

// `lanes` adjacent elements, `width` to an instruction.
template <int lanes, int width, class T>
__device__ __forceinline__ Pack<T, lanes> loadPack(const T* from) {
    Pack<T, lanes> pack = {};
#pragma unroll
    for (int lane = 0; lane < lanes; lane += width) {
        const Pack<T, width> piece = *reinterpret_cast<const Pack<T, width>*>(from + lane);
        moveLanes<width>(pack, lane, piece, 0);
    }
    return pack;
}

template <int width, class T, int lanes>
__device__ __forceinline__ void storePack(T* to, const Pack<T, lanes>& pack) {
#pragma unroll
    for (int lane = 0; lane < lanes; lane += width) {
        Pack<T, width> piece = {};
        moveLanes<width>(piece, 0, pack, lane);
        *reinterpret_cast<Pack<T, width>*>(to + lane) = piece;
    }
}
