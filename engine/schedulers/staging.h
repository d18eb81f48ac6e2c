// Staging serves the accesses of a row kernel that a row group cannot make in aligned vectors. The whole block moves
// them between memory and a tile in shared memory, in the order that suits memory. The tile spans the block's rows, and
// each row group reads or writes its own row of it.
#pragma once

#include "engine/schedulers/footprint.h"
#include "engine/schedulers/vectorise.h"

namespace fuselens {

constexpr int warpThreads = 32;

struct Staging {
    enum class Kind {
        None,
        /// The tensors are column-major. For example, a block has 32 pixels × 128 channels of an NCHW tensor of
        /// bfloat16. Four neighbouring threads load the 32 pixels of one channel, 8 each, and scatter them into the
        /// tile. Each row group then reads its pixel's channels from the tile, in vectors.
        Transposed,
        /// The rows are short and odd. For example, 8 rows of 197 are one flat run of 197 aligned vectors of 8, and
        /// the block copies those to the tile. Each row group then reads its row from the tile, an element at a time.
        Flat,
    };
    Kind kind = Kind::None;
    std::vector<ValueId> loads; ///< These are Loads, and in a flat run also random numbers.
    std::vector<int> stores;    ///< Positions in Program::stores.
    Vectorised vectors;         ///< The staged accesses alone, with lanes in the order of memory.
    int loadedBytes = 0;        ///< Per element.
    int bytes = 0;              ///< Per element, over all the tiles.
    int64_t tileRows = 0;
    int64_t tileColumns = 0;

    explicit operator bool() const { return kind != Kind::None; }
    /// The tile's rows come in groups of as many as one vector spans. This is the distance between two groups, in
    /// elements of this size. It is padded so that the threads of a warp scatter into different banks.
    int64_t groupPitch(int elementBytes) const;
    int64_t tileBytes(int elementBytes) const;
};

/// A row of up to this many columns can go to a single warp, and so leave a block enough rows to be worth staging.
constexpr int64_t maxStagedColumns = 1280;

/// Finds the accesses that could be staged, but chooses no vectors yet. It finds none where the tiles would not fit.
Staging findStaging(const Context& context, const Program& program);

/// The column-major accesses of a reduction, whether or not they could be staged.
Staging columnMajorAccesses(const Context& context, const Program& program);

/// Chooses the widest vectors that every staged access can use, in a tile of this many rows.
void chooseStagedVectors(const Context& context, const Program& program, int64_t tileRows, Staging& staging);

/// The shared memory of all the tiles.
int64_t stagedSharedBytes(const Program& program, const Staging& staging);

} // namespace fuselens
