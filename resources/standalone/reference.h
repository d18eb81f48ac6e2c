// Makes the inputs and judges the outputs as `fuselens check` does, by replaying reference.txt: a recording of the
// launches of reference.cu that evaluate the fusion op by op in float64, with each element's range of honest results.
#pragma once

#include "launcher.h"

#include <fstream>
#include <map>

#define PORTABLE inline
#include <cmath>

#include "differences.cuh"

class Reference {
public:
    /// `folder` holds reference.txt and reference.cubin.
    explicit Reference(const std::string& folder);

    /// The memory lives as long as this object. The outputs start as NaN.
    Arguments makeArguments();
    /// After exactly one execution on those arguments. Prints a verdict for each output; true if all are right.
    bool judge();

private:
    /// An output, or an input that must come through unchanged.
    struct Claim {
        std::string label;
        long long elements = 0;
        bool isReal = false;
        double unit = 0; ///< The coarsest rounding that goes into it.
        Differences found = {};
        Differences trials = {};

        bool exceedsTrials() const;
    };

    /// Up to the next line that says "end". False if there was none.
    bool replaySection(bool isTrial);
    void replay(const std::string& verb, std::istream& words, bool isTrial);
    void launch(std::istream& words);
    /// "@BLOCK+OFFSET", or a number in hexadecimal.
    gpu::Word wordFrom(const std::string& text) const;
    gpu::Word nextWord(std::istream& words) const;

    std::string m_folder;
    std::ifstream m_recording;
    std::map<std::string, gpu::Kernel> m_kernels;
    std::map<long long, gpu::Memory> m_blocks;
    Arguments m_arguments = Launcher::scriptArguments();
    std::vector<Claim> m_claims;
};
