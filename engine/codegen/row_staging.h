// Writes a row kernel's staged accesses; see engine/schedulers/staging.h. Staged load 7 waits in the registers q7, one
// iteration ahead of its use, and then enters tile7. Staged store 2 leaves through resultTile2.
#pragma once

#include "engine/codegen/row_storage.h"

#include <algorithm>

namespace fuselens {

class RowStaging : RowCode {
public:
    explicit RowStaging(const RowCode& code) : RowCode(code) {}

    /// Declares the tiles, and issues the loads of the block's first rows.
    void prepare(const ValueWriter& values);
    /// Fills the tiles with the current rows, and issues the loads of the next ones.
    void stageIn(const ValueWriter& values);
    /// Within the scope of a vector, directs the staged accesses of `work` to the tiles.
    void beginVector(const std::string& lane, VectorWork& work);
    void endVector(const RowPass& pass);
    /// Stores the current rows from the tiles.
    void stageOut();

private:
    /// The staged stores that take over a load's tile. Tiles of open rows have room for the longest of their bucket,
    /// and would otherwise cost the SM some blocks.
    std::map<int, ValueId> reusedTiles() const;
    /// The first of the block's current rows, or of those so many iterations ahead.
    std::string blockRow(int ahead = 0) const;
    /// Opens the scope of one of the vectors that this thread moves, for the rows that start at `firstRow`.
    void openMovedVector(const std::string& firstRow);
    /// Where one lane of that vector lies in a transposed tile.
    std::string movedElement(const std::string& tile, DType type) const;
    /// Where the vector that this thread computes lies in a tile.
    std::string ownVector(const std::string& tile, DType type) const;
    int64_t movedVectorsPerThread() const;
    bool isStaged(int store) const { return std::ranges::binary_search(m_staging.stores, store); }
    DType typeOfStore(int number) const { return m_program[m_program.stores[number].value].type; }

    const Staging& m_staging = m_schedule.staging;
    const bool m_isFlat = m_staging.kind == Staging::Kind::Flat;
    const int m_width = m_staging.vectors.lanes.width;
    VectorWriter m_moved{m_kernel, m_staging.vectors};
};

} // namespace fuselens
