// The equations that a Definition's ops imply between its sizes. Binding checks sizes that are given; these serve to
// choose them. The reader solves them to guess the inputs of a dump, and `resized` to carry a new size through the
// shapes that a script spells out. They only guide such a choice, and binding then judges it.
#pragma once

#include "engine/bind/inference.h"

#include <map>
#include <set>

namespace fuselens {

struct SizeEquations {
    /// Numbers in `unknowns`. Sizes that must be equal have one number.
    using List = std::vector<int>;

    struct Unknown {
        std::optional<int64_t> value; ///< This is what it comes to, where the Inference or a constant tells.
        int64_t least = 0;            ///< The furthest slice from it ends here, which is usually at its end.
    };
    /// The sizes of `left` multiply, or add up, to those of `right`.
    struct Relation {
        bool isProduct = false;
        List left;
        List right;
    };

    std::vector<Unknown> unknowns;
    std::vector<Relation> relations;
    std::map<int, List> axes;   ///< The key is a tensor's id.
    std::map<int, int> scalars; ///< The key is a scalar's id.
    std::set<int> sizeScalars;  ///< These scalars are used as sizes, and not only as offsets or in arithmetic.
    /// The entries of the shapes, bounds and widths that a statement spells out, by its first result and the parameter.
    std::map<std::pair<int, std::string>, List> entries;
};

/// `values` has accepted every statement, with or without inputs. The time is linear in the statements.
SizeEquations sizeEquationsOf(const Definition& definition, const Inference& values);

} // namespace fuselens
