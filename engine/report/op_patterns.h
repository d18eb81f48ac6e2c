// Recognises the well-known computations among a fusion's ops, such as RMSNorm, RoPE or SwiGLU. It goes by how the ops
// are connected, through any views and casts, and serves only to name things: nothing is compiled differently for it.
#pragma once

#include "engine/report/report.h"

#include <span>

namespace fuselens {

class OpPatterns {
public:
    /// The fusion must outlive this.
    explicit OpPatterns(const FusionReport& fusion);

    /// Names the patterns that `ops` hold, as in "dropout + LayerNorm". Where they hold none, it names their costliest
    /// ops, as in "sum, exp". It says "backward" only for a model's backward pass, or for a pattern's derivative.
    std::string nameOf(std::span<const int> ops) const;

private:
    /// The part that one op plays in a pattern.
    struct Mark {
        std::string_view pattern;
        bool isBackward = false;
        bool isStatistic = false; ///< It reduces for a norm, whose elements another segment may then scale.
    };

    const OpReport& at(int op) const { return m_fusion.ops[op]; }
    /// Returns the op behind an operand's views and casts, or -1 if there is no such operand.
    int operand(int op, size_t position) const;
    /// Returns the first of the ops behind `op`'s operands that has that name, or -1.
    int operandNamed(int op, std::string_view name) const;
    /// Searches up to `depth` operands back for an op that has one of the names. Returns -1 if there is none.
    int ancestorNamed(int op, std::initializer_list<std::string_view> names, int depth) const;
    bool hasConstantNear(int op, std::string_view digits, int depth) const;
    /// Returns x if `op` is sigmoid(x), however that is spelt, and otherwise -1.
    int sigmoidArgument(int op) const;

    Mark markOfActivation(int op) const;
    Mark markOfNorm(int rsqrt) const;
    Mark markOf(int op) const;
    void markNormGradients();
    void markSoftmaxGradients();
    void markNormalisedElements();
    std::string costliestOf(std::span<const int> ops) const;

    const FusionReport& m_fusion;
    std::vector<int> m_origins;
    std::vector<Mark> m_marks;
};

} // namespace fuselens
