// A second product of few terms, which an epilogue computes for itself by mma.sync, so that it is never stored. A warp
// takes a square of 32 x 32 results at a time, and loads the operands straight into its registers. Their lines and
// terms may go to the instruction in any order, so each thread loads adjacent terms and gets whole vectors of results.
template <class Gemm, class Left, class Right>
struct ShallowSquare {
    using T = typename Gemm::Type;

    // Thread t has vector t % 4 of row firstRow(), and of every eighth row after it. They are rounded as if stored.
    Pack<T, 8> rows[4];

    // Neighbouring groups of four threads are four rows apart, so that they meet different banks of a finished tile.
    static __device__ __forceinline__ unsigned firstRow() { return (threadIdx.x & 4) + threadIdx.x % 32 / 8; }

    // The whole warp calls this. `place` is the square's corner.
    __device__ __forceinline__ void multiply(TilePlace place, const T* left, const T* right,
                                             const typename Gemm::Type* bias) {
        const unsigned group = threadIdx.x % 32 / 4, member = threadIdx.x % 4;
        float sums[2][16] = {}; // Each half has 16 rows.
#pragma unroll 2
        for (unsigned first = 0; first < Gemm::depth; first += 16) {
            Pack<T, 4> ofRows[4], ofColumns[4];
#pragma unroll
            for (unsigned i = 0; i < 4; ++i) {
                const unsigned column = place.column + group / 2 * 8 + 2 * i + group % 2;
                ofRows[i] = loadTerms<Left>(left, place.batch, place.row + firstRow() + 8 * i, first + 4 * member);
                ofColumns[i] = loadTerms<Right>(right, place.batch, column, first + 4 * member);
            }
#pragma unroll
            for (int half = 0; half < 2; ++half) {
                const Pack<T, 4>&upper = ofRows[2 * half], &lower = ofRows[2 * half + 1];
                const unsigned words[4] = {upper.words[0], lower.words[0], upper.words[1], lower.words[1]};
#pragma unroll
                for (int pair = 0; pair < 4; ++pair)
                    multiplyFragments(sums[half] + 4 * pair, words, ofColumns[pair].words, T{});
            }
        }
#pragma unroll
        for (int i = 0; i < 4; ++i) {
            float wide[8];
#pragma unroll
            for (int lane = 0; lane < 8; ++lane) {
                wide[lane] = sums[i / 2][lane / 2 * 4 + i % 2 * 2 + lane % 2];
                if (const unsigned column = place.column + 8 * member + lane; Gemm::hasBias && column < Right::lines)
                    wide[lane] = __fadd_rn(wide[lane], widen(bias[column]));
            }
            rows[i] = narrowPack<T>(wide);
        }
    }

private:
    // Loads four terms of one line, with zeros beyond the matrix.
    template <class Operand>
    static __device__ __forceinline__ Pack<T, 4> loadTerms(const T* matrices, unsigned batch, unsigned line,
                                                           unsigned term) {
        constexpr unsigned long long lineStride = Operand::isTransposed ? 1ull : Operand::leading;
        constexpr unsigned long long termStride = Operand::isTransposed ? Operand::leading : 1ull;
        constexpr bool isVector =
            termStride == 1 && lineStride % 4 == 0 && Operand::batchStride % 4 == 0 && Gemm::depth % 4 == 0;
        const unsigned long long offset = batch * Operand::batchStride + line * lineStride + term * termStride;
        Pack<T, 4> terms = {};
        if constexpr (isVector) {
            if (line < Operand::lines && (Gemm::depth % 16 == 0 || term < Gemm::depth))
                terms = *reinterpret_cast<const Pack<T, 4>*>(matrices + offset);
        } else {
#pragma unroll
            for (unsigned i = 0; i < 4; ++i)
                if (line < Operand::lines && (Gemm::depth % 16 == 0 || term + i < Gemm::depth))
                    terms.set(i, matrices[offset + i * termStride]);
        }
        return terms;
    }
};
