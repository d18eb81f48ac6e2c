// What a sweep varies, and the Case that each of its values gives.
#pragma once

#include "engine/report/report.h"

namespace fuselens {

struct Variation {
    /// "dtype"; an axis, as `T0[1]` or by its size; a schedule's field, as `0.threads`; a segment's scheduler, as
    /// `0.scheduler`; or else a variable of the script.
    std::string name;
    std::vector<std::string> values;
};

/// Reads `NAME=A,B,C`. An entry may also be `FIRST..LAST`, which grows geometrically, or `FIRST..LAST+STEP`.
/// Throws Error(BadInput), saying how to write it.
Variation variationFrom(const std::string& text);

/// Varies one fusion, which keeps its what-if's choices.
class Varier {
public:
    enum class Subject { Size, Type, Schedule, Variable };

    /// Throws Error(BadInput) if the fusion has nothing of that name, or if a value is of the wrong kind.
    Varier(const FusionReport& fusion, std::string_view scriptText, const Variation& variation);

    Subject subject() const { return m_subject; }
    /// Says what else varies, and what is left out.
    const std::vector<std::string>& notes() const { return m_notes; }

    /// It serves every subject but a variable. It throws Error(BadInput) where an op refuses the value.
    Case caseAt(const std::string& value) const;
    /// Gives the choices to a Case that was read with another value of the variable. Values are found by their names.
    Case withChoices(Case read) const;

private:
    bool findAxis(const std::string& name);
    bool findField(const FusionReport& fusion, std::string_view scriptText, const std::string& name);

    Case m_source;
    Subject m_subject = Subject::Variable;
    int64_t m_size = 0;
    std::vector<int> m_grownInputs; ///< Where the size is 1, only `m_axis` of these inputs varies.
    int m_axis = 0;
    ScheduleChoice m_field;
    std::vector<std::string> m_notes;
};

} // namespace fuselens
