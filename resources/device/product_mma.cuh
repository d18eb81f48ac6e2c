// One tile of a matrix product by mma.sync, on sm_80 and later. The operands pass through a ring of stages, each 32
// terms deep. A warp takes 32 rows and half of the columns.

// One stage of an operand. Its `lines` are the rows of the left operand, or the columns of the right one. `Operand`
// gives its strides, and says whether it is transposed, which puts neighbouring lines side by side.
template <class Gemm, class Operand, int lines>
struct OperandStage {
    using T = typename Gemm::Type;
    unsigned char bytes[lines * 64];

    __device__ __forceinline__ unsigned char* at(unsigned line, unsigned term) {
        return bytes + (Operand::isTransposed ? line / 64 * 4096 + swizzled<128>(term * 128 + line % 64 * 2)
                                              : swizzled<64>(line * 64 + term * 2));
    }

    // Starts the copy of the stage, with zeros beyond the matrix. What cp.async cannot move goes element by element.
    __device__ __forceinline__ void fill(const T* matrix, unsigned firstLine, unsigned firstTerm) {
        constexpr bool isTransposed = Operand::isTransposed;
        constexpr unsigned threads = 2 * Gemm::tileRows, vectorsPerRun = isTransposed ? lines / 8 : 4;
        constexpr unsigned runs = isTransposed ? unsigned(Gemm::depth) : unsigned(Operand::lines);
        constexpr unsigned runLength = isTransposed ? unsigned(Operand::lines) : unsigned(Gemm::depth);
        constexpr bool isAligned = Operand::leading % 8 == 0 && Operand::batchStride % 8 == 0;
#pragma unroll
        for (unsigned first = 0; first < lines * 4; first += threads) {
            const unsigned outer = (first + threadIdx.x) / vectorsPerRun, inner = threadIdx.x % vectorsPerRun * 8;
            const unsigned run = outer + (isTransposed ? firstTerm : firstLine);
            const unsigned start = inner + (isTransposed ? firstLine : firstTerm);
            const bool isInside = run < runs && start < runLength;
            const T* const from = isInside ? matrix + run * Operand::leading + start : matrix;
            unsigned char* const to = isTransposed ? at(inner, outer) : at(outer, inner);
            if (isAligned && (runLength % 8 == 0 || start + 8 <= runLength)) {
                copyOrZeroAsync(to, from, isInside);
                continue;
            }
            Pack<T, 8> elements = {};
#pragma unroll
            for (int lane = 0; lane < 8; ++lane)
                if (isInside && start + lane < runLength)
                    elements.set(lane, from[lane]);
            *reinterpret_cast<Pack<T, 8>*>(to) = elements;
        }
    }

    // The thread points at its row of the 8 x 8 matrix that starts at `line` and `term`.
    __device__ __forceinline__ void loadFragments(unsigned (&words)[4], unsigned line, unsigned term) {
        const unsigned row = threadIdx.x % 8;
        loadMatrices<Operand::isTransposed != 0>(words,
                                                 Operand::isTransposed ? at(line, term + row) : at(line + row, term));
    }
};

// The whole block calls this. The finished tile takes the place of the stages in `memory`.
template <class Gemm, class Left, class Right, class T>
__device__ __forceinline__ const FinishedTile<Gemm>& multiplyWithWarps(unsigned char* memory, TilePlace place,
                                                                       const T* left, const T* right,
                                                                       const typename Gemm::Type* bias) {
    struct Stage {
        OperandStage<Gemm, Left, Gemm::tileRows> left;
        OperandStage<Gemm, Right, Gemm::tileColumns> right;
    };
    Stage* const stages = reinterpret_cast<Stage*>(memory);
    constexpr unsigned steps = (Gemm::depth + 31) / 32, width = Gemm::tileColumns / 2;
    const auto fill = [&](unsigned step) {
        if (step < steps) {
            stages[step % Gemm::stages].left.fill(left + place.batch * Left::batchStride, place.row, 32 * step);
            stages[step % Gemm::stages].right.fill(right + place.batch * Right::batchStride, place.column, 32 * step);
        }
        commitCopies();
    };
    for (unsigned step = 0; step + 1 < Gemm::stages; ++step)
        fill(step);

    const unsigned warpRow = threadIdx.x / 64 * 32, warpColumn = threadIdx.x / 32 % 2 * width;
    const unsigned inner = threadIdx.x & 8, outer = threadIdx.x / 2 & 8; // They place the thread's 8 x 8 matrix.
    WarpBias<Gemm, width> warpBias;
    warpBias.load(bias, place.column + warpColumn);
    float upper[width / 2] = {}, lower[width / 2] = {};
#pragma unroll 1
    for (unsigned step = 0; step < steps; ++step) {
        waitForCopies<Gemm::stages - 2>();
        __syncthreads(); // This stage has arrived, and every warp has finished the one before.
        fill(step + Gemm::stages - 1);
        Stage& stage = stages[step % Gemm::stages];
#pragma unroll
        for (int term = 0; term < 32; term += 16) {
            unsigned upperRows[4], lowerRows[4];
            stage.left.loadFragments(upperRows, warpRow + inner, term + outer);
            stage.left.loadFragments(lowerRows, warpRow + 16 + inner, term + outer);
#pragma unroll
            for (int column = 0; column < width; column += 16) {
                unsigned columns[4];
                stage.right.loadFragments(columns, warpColumn + column + outer, term + inner);
#pragma unroll
                for (int half = 0; half < 2; ++half) {
                    multiplyFragments(upper + column / 2 + 4 * half, upperRows, columns + 2 * half, T{});
                    multiplyFragments(lower + column / 2 + 4 * half, lowerRows, columns + 2 * half, T{});
                }
            }
        }
    }

    FinishedTile<Gemm>& tile = *reinterpret_cast<FinishedTile<Gemm>*>(memory);
    __syncthreads();
    storeSums(tile, warpRow, warpColumn / 8, upper, warpBias);
    storeSums(tile, warpRow + 16, warpColumn / 8, lower, warpBias);
    __syncthreads();
    return tile;
}
