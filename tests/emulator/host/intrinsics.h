// What the emulator's host process gives to the kernels that it loads. This text also opens every translation unit of
// kernels, so it includes nothing.
#pragma once

extern "C" {

struct EmulatedIndex {
    unsigned x, y, z;
};
extern EmulatedIndex threadIdx, blockIdx, blockDim, gridDim;

/// A translation unit ends in an array of these, named `emulatedKernels`.
struct EmulatedKernel {
    void (*run)(const unsigned long long* parameters);
    int parameterCount;
};

unsigned char* emulatedShared();
unsigned emulatedLane();
/// Waits for the whole block, all of which must come from the same `line`.
void emulatedBlockSync(int line);
/// Waits for the whole warp, and gives the value that lane `from` brought.
unsigned long long emulatedExchange(unsigned mask, unsigned long long value, unsigned from);

void emulatedClusterSync();
/// The address in block `rank` of the cluster that matches `mine`, an address in this block's shared memory.
void* emulatedClusterShared(void* mine, unsigned rank);

/// cp.async: the target cannot be touched until the issuing thread has waited for the copy's group.
void emulatedCopyAsync(void* to, const void* from, int bytes);
void emulatedCopyCommit();
void emulatedCopyWait(int groupsLeftPending);

/// ldmatrix.x4 and mma.sync.m16n8k16, which wait for the whole warp.
void emulatedLoadMatrices(unsigned* words, const void* row, bool transposed);
void emulatedMultiplyFragments(float* sums, const unsigned* left, const unsigned* right, bool isBFloat16);

void emulatedMbarrierInit(void* barrier, unsigned arrivals);
void emulatedMbarrierArrive(void* barrier, unsigned expectedBytes);
void emulatedMbarrierWait(void* barrier, unsigned parity);
void emulatedNamedBarrier(unsigned number, unsigned threads, bool waits);

/// The emulator's own content of a tensor map. The outermost axis comes first.
struct EmulatedTensorMap {
    unsigned long long address;
    int elementBytes;
    int rank;
    int sizes[5];             // NOLINT(modernize-avoid-c-arrays): this file includes nothing.
    int box[5];               // NOLINT(modernize-avoid-c-arrays)
    long long strideBytes[5]; // NOLINT(modernize-avoid-c-arrays)
};
/// TMA: the target holds NaNs until a thread has waited for the barrier's phase.
void emulatedLoadBox(void* to, const void* map, void* barrier, const int* coordinates, int rank, unsigned blocks);

/// wgmma: the operands are read, and the sums written, only when the warp waits for the product's group.
struct EmulatedProduct {
    float* sums;
    int count;
    const unsigned* leftWords; ///< It is null where `left` describes the operand.
    unsigned long long left;
    unsigned long long right;
    bool transposesLeft;
    bool transposesRight;
    bool accumulates;
    bool isBFloat16;
};
void emulatedMultiplyTiles(EmulatedProduct product);
void emulatedProductsCommit();
void emulatedProductsWait(int groupsLeftPending);

double emulatedErfinv(double x);
double emulatedErfcinv(double x);
}
