// Writes what a thread does with one vector: whole-vector loads, the element code in a loop over lanes, then stores.
// The caller has defined `vector`, and for ragged vectors `mask`. Value n's vector is the Pack vn.
#pragma once

#include "engine/codegen/value_writer.h"

namespace fuselens {

struct VectorWork {
    std::map<ValueId, std::string> packs;    ///< Values that are already in a Pack.
    std::map<ValueId, std::string> elements; ///< Values that an expression gives lane by lane.
    std::map<ValueId, std::string> captures; ///< Packs that receive values.
    std::vector<int> stores;                 ///< Positions in Program::stores.
    /// A statement that runs for each lane. In it, {} stands for the value converted to the type, or for two Factors.
    struct Use {
        std::vector<ValueId> values;
        DType type;
        std::string statement;
        NodeId op;
    };
    std::vector<Use> uses;
};

class VectorWriter {
public:
    VectorWriter(KernelText& kernel, const Vectorised& vectorised)
        : m_kernel(kernel), m_out(kernel.out), m_vectorised(vectorised), m_program(vectorised.program),
          m_width(vectorised.lanes.width) {}

    void write(const ValueWriter& outer, const VectorWork& work);
    /// Loads into `pack`, a variable that starts as zeros.
    void load(const ValueWriter& outer, ValueId id, const std::string& pack);
    /// Starts a copy into a Pack in shared memory. A masked load fills it with zeros instead.
    void copyAsync(ValueId id, const std::string& pack);
    bool canCopyAsync(ValueId id) const;
    /// Whether it is a 16-bit weight with no alignment, which is loaded in aligned vectors and shifted into place.
    bool isOddWeight(ValueId id) const;
    /// Stores elements that an expression gives lane by lane.
    void store(int number, const std::string& element);
    /// Stores a whole Pack, where the store is a vector access.
    void storePack(int number, const std::string& pack);

    /// "lane", or "0" where there is only one.
    std::string lane() const { return m_width > 1 ? "lane" : "0"; }
    void openLanes(bool needsColumn = false);
    /// These describe the Pack that holds a value. It has a single lane if all lanes are equal.
    std::string packType(const ValueWriter& values, ValueId id) const;
    int packBytes(ValueId id) const;
    std::string laneOf(ValueId id, const std::string& pack) const;

private:
    bool isVector(ValueId id) const { return m_vectorised.loads[id].form == Access::Form::Vector; }
    /// Whether one expression gives all the value's lanes.
    bool isPacked(ValueId id) const {
        return isVector(id) || (m_program[id].kind == Value::Kind::Load && m_vectorised.loads[id].runs);
    }
    int lanesOf(ValueId id) const { return m_vectorised.varies[id] ? m_width : 1; }
    std::string laneCondition() const { return m_vectorised.ragged ? "mask >> lane & 1" : ""; }
    bool usesColumn(Index index, const Guard& guard) const;
    std::string packExpression(const ValueWriter& values, ValueId id);
    std::string edgeArguments(ValueId id);
    /// Whether a store's lanes stay floats until the vector is complete, and are then narrowed two to an instruction.
    bool narrowsInPairs(int number, const VectorWork& work) const;
    void declareStored(int number);
    void storeLane(int number, const std::string& element);
    void storeVector(int number);
    void report(NodeId node, bool isStore, const Access& access);

    KernelText& m_kernel;
    SourceWriter& m_out;
    const Vectorised& m_vectorised;
    const Program& m_program;
    int m_width;
};

} // namespace fuselens
