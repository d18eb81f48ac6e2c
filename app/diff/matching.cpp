#include "app/diff/matching.h"

#include <algorithm>
#include <set>
#include <tuple>

namespace fuselens {
namespace {

/// A renumbered fusion is taken for the same one while at most this share of the two versions' ops has no counterpart.
/// A larger share would let a new fusion hide the loss of an old one.
constexpr double maxChangedShare = 1.0 / 3;
/// Rating every pair takes quadratic time. Past this many pairs, only fusions with equal keys are rated.
constexpr size_t maxRatedPairs = 1'000'000;

using Entry = ScriptDigests::value_type;

/// Returns "f" for the key "f#2".
std::string nameIn(const std::string& key) {
    return key.substr(0, key.rfind('#'));
}

/// A baseline from the first release has no hash of the definition, but equal kernels show as much.
bool isUnchanged(const Digest& before, const Digest& after) {
    if (!before.definitionHash.empty())
        return before.definitionHash == after.definitionHash && before.inputsHash == after.inputsHash;
    const auto launch = [](const KernelDigest& kernel) { return std::tie(kernel.code, kernel.grid); };
    return before.compulsoryBytes == after.compulsoryBytes && !before.kernels.empty() &&
           std::ranges::equal(before.kernels, after.kernels, {}, launch, launch);
}

/// Returns 0 for the same ops, and 1 if they have none in common or the baseline does not list them.
double changedShare(const Digest& before, const Digest& after) {
    int shared = 0;
    int total = 0;
    for (const auto& [op, count] : before.opCounts) {
        total += count;
        shared += after.opCounts.contains(op) ? 2 * std::min(count, after.opCounts.at(op)) : 0;
    }
    for (const auto& [op, count] : after.opCounts)
        total += count;
    return total == 0 ? 0 : static_cast<double>(total - shared) / total;
}

/// The members are compared in this order, and the least is the best pair.
struct Rating {
    bool isRenamed = false;
    bool isEdited = false;
    double changedShare = 0;
    bool definitionDiffers = false;
    bool inputsDiffer = false;
    bool bytesDiffer = false;
    int launchesSaved = 0; ///< Between equally likely partners, the gate must judge the worse one.
    bool keyDiffers = false;
    auto operator<=>(const Rating&) const = default;
};

/// Gives nothing for two fusions that cannot be the same one.
std::optional<Rating> rate(const Entry& before, const Entry& after, bool hasNewFusions) {
    const Digest& old = before.second;
    const Digest& now = after.second;
    const bool mayBeAmbiguous = hasNewFusions && !old.definitionHash.empty();
    const Rating rating{.isRenamed = withoutNumbers(nameIn(before.first)) != withoutNumbers(nameIn(after.first)),
                        .isEdited = !isUnchanged(old, now),
                        .changedShare = changedShare(old, now),
                        .definitionDiffers = old.definitionHash != now.definitionHash,
                        .inputsDiffer = old.inputsHash != now.inputsHash,
                        .bytesDiffer = old.compulsoryBytes != now.compulsoryBytes,
                        .launchesSaved = mayBeAmbiguous ? old.launches - now.launches : 0,
                        .keyDiffers = before.first != after.first};
    const bool isPossible = !rating.isEdited || nameIn(before.first) == nameIn(after.first) ||
                            (!rating.isRenamed && rating.changedShare <= maxChangedShare);
    return isPossible ? std::optional(rating) : std::nullopt;
}

} // namespace

std::map<std::string, std::string> matchFusions(const ScriptDigests& before, const ScriptDigests& after) {
    // Most fusions are unchanged and in place, and need no rating.
    std::map<std::string, std::string> partners;
    std::vector<const Entry*> olds;
    for (const Entry& old : before) {
        if (after.contains(old.first) && isUnchanged(old.second, after.at(old.first)))
            partners[old.first] = old.first;
        else
            olds.push_back(&old);
    }
    std::vector<const Entry*> news;
    for (const Entry& now : after)
        if (!partners.contains(now.first))
            news.push_back(&now);

    struct Candidate {
        Rating rating;
        const Entry* old;
        const Entry* now;
    };
    std::vector<Candidate> candidates;
    for (const Entry* old : olds)
        for (const Entry* now : news)
            if (olds.size() * news.size() <= maxRatedPairs || old->first == now->first)
                if (const std::optional<Rating> rating = rate(*old, *now, news.size() > olds.size()))
                    candidates.push_back({*rating, old, now});
    std::ranges::stable_sort(candidates, [](const Candidate& a, const Candidate& b) { return a.rating < b.rating; });
    std::set<const Entry*> taken;
    for (const Candidate& candidate : candidates)
        if (!partners.contains(candidate.now->first) && taken.insert(candidate.old).second)
            partners[candidate.now->first] = candidate.old->first;
    return partners;
}

std::vector<std::string> possiblePartners(const ScriptDigests& before, const ScriptDigests& after,
                                          const std::map<std::string, std::string>& partners, const std::string& key) {
    std::vector<std::string> possible;
    for (const auto& [partnerKey, oldKey] : partners) {
        const Digest& old = before.at(oldKey);
        const Digest& partner = after.at(partnerKey);
        const bool isSettled = isUnchanged(old, partner) || (old.compulsoryBytes == partner.compulsoryBytes &&
                                                             old.compulsoryBytes != after.at(key).compulsoryBytes);
        if (old.definitionHash.empty() && !isSettled && withoutNumbers(nameIn(oldKey)) == withoutNumbers(nameIn(key)))
            possible.push_back(oldKey);
    }
    return possible;
}

bool hasTwin(const Entry& fusion, const ScriptDigests& after) {
    return !fusion.second.definitionHash.empty() && std::ranges::any_of(after, [&](const Entry& now) {
        return nameIn(now.first) == nameIn(fusion.first) && isUnchanged(fusion.second, now.second);
    });
}

} // namespace fuselens
