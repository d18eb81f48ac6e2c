// Loads by the Tensor Memory Accelerator (TMA) of sm_90 and later. One thread starts the copy of a whole box of a
// tensor into shared memory, and an mbarrier counts its bytes.

// A CUtensorMap, which holds a tensor's address, sizes and strides, and the size of the box. It must be a
// `const __grid_constant__` parameter of the kernel.
struct TensorMap {
    alignas(64) unsigned long long words[16];
};

#define TMA_LOAD(rank, operands, modifier, ...)                                                                        \
    asm volatile("cp.async.bulk.tensor." #rank "d.shared::cluster.global.mbarrier::complete_tx::bytes" modifier        \
                 " [%0], [%1, " operands ::"r"(sharedAddress(to)),                                                     \
                 "l"(&map), "r"(sharedAddress(&arrival)), "h"(blocks), __VA_ARGS__                                     \
                 : "memory")
#define TMA_LOAD_OF_RANK(rank, coordinates, ...)                                                                       \
    if constexpr (sizeof...(Coordinates) == rank && blocks == 0)                                                       \
        TMA_LOAD(rank, coordinates "], [%2];", "", __VA_ARGS__);                                                       \
    else if constexpr (sizeof...(Coordinates) == rank)                                                                 \
    TMA_LOAD(rank, coordinates "], [%2], %3;", ".multicast::cluster", __VA_ARGS__)

// Loads the box that starts at the coordinates, which are given outermost first. Its rows arrive swizzled, so `to` must
// be a multiple of eight rows. Elements outside the tensor arrive as zeros, and count among the bytes.
// Unless `blocks` is 0, it has a bit for each block of the cluster that gets the box, at the same `to` and `arrival`.
template <unsigned short blocks = 0, class... Coordinates>
__device__ __forceinline__ void loadBox(void* to, const TensorMap& map, Mbarrier& arrival, Coordinates... coordinates) {
    const int at[] = {int(coordinates)...};
#ifdef __CUDA_ARCH__
    TMA_LOAD_OF_RANK(2, "{%5, %4}", "r"(at[0]), "r"(at[1]));
    TMA_LOAD_OF_RANK(3, "{%6, %5, %4}", "r"(at[0]), "r"(at[1]), "r"(at[2]));
    TMA_LOAD_OF_RANK(4, "{%7, %6, %5, %4}", "r"(at[0]), "r"(at[1]), "r"(at[2]), "r"(at[3]));
    TMA_LOAD_OF_RANK(5, "{%8, %7, %6, %5, %4}", "r"(at[0]), "r"(at[1]), "r"(at[2]), "r"(at[3]), "r"(at[4]));
#else
    emulatedLoadBox(to, &map, &arrival, at, sizeof...(Coordinates), blocks);
#endif
}
#undef TMA_LOAD
#undef TMA_LOAD_OF_RANK
