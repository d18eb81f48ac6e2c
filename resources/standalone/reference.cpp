#include "reference.h"

#include <algorithm>
#include <cstdio>
#include <sstream>
#include <stdexcept>

namespace {

/// All ones are NaN in every floating type, so an element that is never written cannot pass.
constexpr unsigned char poison = 0xff;

template <class T>
T next(std::istream& words) {
    T value{};
    if (!(words >> value))
        throw std::runtime_error("a line of reference.txt is cut short");
    return value;
}

void upload(gpu::Address to, const void* from, size_t bytes) {
    gpu::check(cuMemcpyHtoD(to, from, bytes), "copy to the GPU");
}

} // namespace

bool Reference::Claim::exceedsTrials() const {
    return needsTrials(found, elements) && excessOf(found, trials, isReal, unit) != Excess::None;
}

Reference::Reference(const std::string& folder) : m_folder(folder), m_recording(folder + "/reference.txt") {}

Arguments Reference::makeArguments() {
    if (!replaySection(false))
        throw std::runtime_error("cannot read the inputs from " + m_folder + "/reference.txt");
    return m_arguments;
}

bool Reference::judge() {
    if (!replaySection(false))
        throw std::runtime_error("reference.txt is cut short");
    const auto isUnexplained = [](const Claim& claim) { return claim.exceedsTrials(); };
    while (std::any_of(m_claims.begin(), m_claims.end(), isUnexplained) && replaySection(true)) {
    }

    bool allRight = true;
    for (const Claim& claim : m_claims) {
        const Differences& found = claim.found;
        const bool isWrong = found.outside > 0 || claim.exceedsTrials();
        allRight = allRight && !isWrong;
        if (found.outside > 0)
            std::printf("%s: wrong in %lld of %lld elements; the first is number %lld\n", claim.label.c_str(),
                        found.outside, claim.elements, found.firstOutside);
        else if (isWrong || claim.label.rfind("unchanged", 0) != 0)
            std::printf("%s: %s, relative error %.2g\n", claim.label.c_str(),
                        isWrong             ? "wrong, being further off than trial evaluations"
                        : found.inexact > 0 ? "rounding"
                                            : "exact",
                        distanceOf(found));
    }
    return allRight;
}

bool Reference::replaySection(bool isTrial) {
    for (std::string line; std::getline(m_recording, line);) {
        if (line == "end")
            return true;
        if (std::istringstream words(line); !line.empty() && line[0] != '#')
            replay(next<std::string>(words), words, isTrial);
    }
    return false;
}

void Reference::replay(const std::string& verb, std::istream& words, bool isTrial) {
    if (verb == "launch") {
        launch(words);
    } else if (verb == "allocate") {
        const auto block = next<long long>(words);
        m_blocks[block] = gpu::Memory(next<long long>(words), poison);
    } else if (verb == "release") {
        m_blocks.erase(next<long long>(words));
    } else if (verb == "write") {
        const gpu::Address address = nextWord(words);
        const auto digits = next<std::string>(words);
        std::vector<unsigned char> bytes(digits.size() / 2);
        for (size_t i = 0; i < bytes.size(); ++i)
            bytes[i] = std::stoi(digits.substr(2 * i, 2), nullptr, 16);
        upload(address, bytes.data(), bytes.size());
    } else if (verb == "input") {
        Input& input = m_arguments.inputs.at(next<size_t>(words));
        input.address = nextWord(words);
    } else if (verb == "output") {
        m_arguments.outputs.push_back(nextWord(words));
    } else if (verb == "claim") {
        Claim claim{"", next<long long>(words), next<bool>(words), next<double>(words)};
        std::getline(words >> std::ws, claim.label);
        m_claims.push_back(claim);
    } else if (verb == "differences") {
        Claim& claim = m_claims.at(next<size_t>(words));
        const gpu::Address address = nextWord(words);
        std::vector<Differences> records(next<size_t>(words));
        gpu::check(cuMemcpyDtoH(records.data(), address, records.size() * sizeof(Differences)), "run the reference");
        Differences total = {};
        for (const Differences& record : records)
            total = joined(total, record);
        if (isTrial)
            keepWorst(claim.trials, total);
        else
            claim.found = total;
    } else {
        throw std::runtime_error("reference.txt has the unknown step " + verb);
    }
}

void Reference::launch(std::istream& words) {
    const auto name = next<std::string>(words);
    const auto items = next<gpu::Word>(words);
    std::vector<gpu::Word> job(next<size_t>(words));
    for (size_t position = 0; words >> position && words.get() == '=';)
        job.at(position) = nextWord(words);

    const gpu::Memory memory(job.size() * sizeof(gpu::Word), 0);
    upload(memory.address(), job.data(), job.size() * sizeof(gpu::Word));
    constexpr unsigned threads = 128;
    const auto blocks = static_cast<unsigned>(std::min<gpu::Word>(
        (items + threads - 1) / threads, 8 * gpu::attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)));
    const gpu::Kernel& kernel = m_kernels.try_emplace(name, m_folder + "/reference.cubin", name).first->second;
    kernel.launch({blocks, 1, 1}, {threads, 1, 1}, 0, nullptr, {memory.address(), items});
    gpu::synchronize();
}

gpu::Word Reference::wordFrom(const std::string& text) const {
    if (text[0] != '@')
        return std::stoull(text, nullptr, 16);
    return m_blocks.at(std::stoll(text.substr(1))).address() + std::stoll(text.substr(text.find('+') + 1));
}

gpu::Word Reference::nextWord(std::istream& words) const {
    return wordFrom(next<std::string>(words));
}
