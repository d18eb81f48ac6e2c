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

double emulatedErfinv(double x);
double emulatedErfcinv(double x);
}
