#include "app/job/sharing.h"

#include "engine/ir/rounding.h"
#include "engine/report/wording.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cctype>
#include <charconv>
#include <cmath>
#include <filesystem>
#include <limits>
#include <span>

namespace fuselens {
namespace {

using Fill = StorageRecipe::Fill;

/// The ends of a floating recipe's range have this many digits. More would follow the real range more closely, and
/// give away more of the real extremes.
constexpr int rangeDigits = 2;
constexpr double infinity = std::numeric_limits<double>::infinity();

/// The magnitudes of the numbers in a script, in their order. True and False count as 1 and 0.
std::vector<double> numbersIn(std::string_view text) {
    const std::map<std::string_view, double> named = {{"True", 1}, {"False", 0}, {"inf", infinity}, {"nan", NAN}};
    const auto isInWord = [](unsigned char character) { return std::isalnum(character) != 0 || character == '_'; };
    std::vector<double> numbers;
    const char* const end = text.data() + text.size();
    for (const char* start = text.data(); start != end;) {
        const char* stop = start + 1;
        if (double number = 0; std::isdigit(static_cast<unsigned char>(*start)) != 0 || *start == '.') {
            if (const auto parsed = std::from_chars(start, end, number); parsed.ec == std::errc()) {
                numbers.push_back(number);
                stop = parsed.ptr;
            }
        } else if (isInWord(*start)) {
            stop = std::find_if_not(start, end, isInWord);
            if (const auto found = named.find({start, stop}); found != named.end())
                numbers.push_back(found->second);
        }
        start = stop;
    }
    return numbers;
}

/// A complex element gives two values.
std::vector<double> valuesOf(const StorageRecipe& storage) {
    const DType type = partTypeOf(storage.type);
    std::vector<double> values(storage.bytes.size() / bytesOf(type));
    for (int64_t i = 0; i < std::ssize(values); ++i)
        values[i] = realOf(loadElement(type, storage.bytes.data(), i));
    return values;
}

/// Whether the values stand side by side in the script, as in `torch.tensor([[0, 2], [1, 3]])`.
bool standIn(std::span<const double> numbers, std::span<const double> values, DType type) {
    const auto matches = [type](double number, double value) {
        const double stored = isFloating(type) ? realOf(convert(number, type)) : number;
        return stored == std::abs(value) || (std::isnan(stored) && std::isnan(value));
    };
    return values.size() <= numbers.size() && !std::ranges::search(numbers, values, matches).empty();
}

/// Whether the script holds the bytes as a repro that Fuselens wrote does.
bool hasHexadecimal(std::string_view scriptText, std::string_view bytes) {
    if (2 * bytes.size() > scriptText.size() || scriptText.find("fromhex(") == std::string_view::npos)
        return false;
    constexpr std::string_view digits = "0123456789abcdef";
    std::string text = "'";
    for (const unsigned char byte : bytes)
        text += {digits[byte / digits.size()], digits[byte % digits.size()]};
    return scriptText.find(text) != std::string_view::npos;
}

bool isWrittenIn(std::string_view scriptText, const StorageRecipe& storage, std::span<const double> values) {
    if (values.empty() || hasHexadecimal(scriptText, storage.bytes))
        return true;
    // One value over and over is written as in `[0.5] * 64`.
    const bool isConstant = std::ranges::adjacent_find(values, std::not_equal_to()) == values.end();
    return standIn(numbersIn(scriptText), isConstant ? values.first(1) : values, partTypeOf(storage.type));
}

bool isPermutation(std::vector<double> values) {
    std::ranges::sort(values);
    double expected = 0;
    return std::ranges::all_of(values, [&](double value) { return value == expected++; });
}

/// The range lies within the real one where it can, so that an index stays valid and a divisor stays clear of 0.
void drawIntegers(StorageRecipe& storage, const std::vector<double>& values) {
    const auto [low, high] = std::ranges::minmax(values);
    const auto powerBelow = [](double magnitude) {
        constexpr double largest = 0x1p62;
        return static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(std::min(magnitude, largest))));
    };
    if (storage.type != DType::Bool && isPermutation(values)) {
        // The indices of a scatter must stay distinct.
        storage.fill = Fill::Range;
        storage.first = int64_t{0};
        storage.second = int64_t{1};
    } else if (high < 0) {
        storage.first = -powerBelow(-low);
        storage.second = int64_t{0};
    } else {
        storage.first = int64_t{low > 0 ? 1 : 0};
        storage.second = powerBelow(high) + 1;
    }
}

/// The range is rounded inwards, so that what was positive or below 1 stays so, unless it is too narrow for that.
void drawFloats(StorageRecipe& storage, std::vector<double> values) {
    std::erase_if(values, [](double value) { return !std::isnormal(value) && value != 0; });
    const auto [low, high] = std::ranges::minmax(values.empty() ? std::vector<double>{0} : values);
    const double magnitude = std::max(-low, high);
    const double step = magnitude > 0 ? std::pow(10, std::floor(std::log10(magnitude)) + 1 - rangeDigits) : 1;
    const double first = std::ceil(low / step);
    const double last = std::floor(high / step);
    const double towardsZero = std::trunc(high / step);
    const auto tidy = [&](double steps) {
        const std::string text = fmt::format("{:.{}g}", steps * step, rangeDigits);
        double value = 0;
        std::from_chars(text.data(), text.data() + text.size(), value);
        return value;
    };
    storage.first = tidy(first < last ? first : towardsZero - (high > 0 ? 1 : 0));
    storage.second = tidy(first < last ? last : towardsZero + (high > 0 ? 0 : 1));
}

} // namespace

std::string withoutFolders(std::string_view text) {
    constexpr std::string_view quotes = "'\"`";
    constexpr std::string_view openers = " \t\n'\"`([=";
    std::string result;
    for (size_t start = 0; start < text.size();) {
        const char before = start == 0 ? ' ' : text[start - 1];
        if (text[start] == '/' && openers.find(before) != std::string_view::npos) {
            // Only a quoted path is known to go on past a space.
            const bool isQuoted = quotes.find(before) != std::string_view::npos;
            const size_t end = text.find_first_of(isQuoted ? std::string{before, '\n'} : " \t\n", start);
            const std::string_view path = text.substr(start, end - start);
            if (const size_t slash = path.rfind('/', path.size() - 2); path.size() > 1 && slash > 0)
                start += slash + 1;
        }
        result += text[start++];
    }
    return result;
}

std::vector<std::string> withoutFolders(std::vector<std::string> texts) {
    for (std::string& text : texts)
        text = withoutFolders(text);
    return texts;
}

std::optional<std::string> replaceRealValues(Case& source, std::string_view scriptText) {
    std::vector<bool> isReplaced(source.storages.size());
    for (size_t i = 0; i < source.storages.size(); ++i) {
        StorageRecipe& storage = source.storages[i];
        if (storage.fill != Fill::Literal)
            continue;
        const std::vector<double> values = valuesOf(storage);
        if (isWrittenIn(scriptText, storage, values))
            continue;
        storage = {.fill = Fill::Uniform, .type = storage.type, .count = storage.count, .casts = storage.casts};
        if (isInteger(storage.type) || storage.type == DType::Bool)
            drawIntegers(storage, values);
        else
            drawFloats(storage, values);
        isReplaced[i] = true;
    }
    std::vector<std::string> inputs;
    for (size_t i = 0; i < source.inputs.size(); ++i)
        if (const int storage = source.inputs[i].storage;
            storage >= 0 && storage < std::ssize(isReplaced) && isReplaced[storage])
            inputs.push_back(std::to_string(i));
    if (inputs.empty())
        return std::nullopt;
    return source.notes.emplace_back(
        fmt::format("The real values of {} {} were replaced by made-up ones of a similar range, since they are not "
                    "written in the script. --keep-values keeps them.",
                    inputs.size() == 1 ? "input" : "inputs", joined(inputs, ", ")));
}

SharedReport forSharing(Report report, bool keepValues, const std::string& scriptName) {
    if (const std::filesystem::path path = report.scriptPath; path.is_absolute())
        report.scriptPath = scriptName.empty() ? path.filename().string() : scriptName;
    // Past a syntax error, the script could not be told from the log around it.
    if (report.fusions.empty())
        report.scriptText.clear();
    report.notes = withoutFolders(report.notes);
    report.omissions = withoutFolders(report.omissions);
    if (report.model)
        for (GraphBreak& graphBreak : report.model->graphBreaks)
            graphBreak.reason = withoutFolders(graphBreak.reason);
    std::vector<std::string> notes;
    for (FusionReport& fusion : report.fusions) {
        fusion.notes = withoutFolders(fusion.notes);
        fusion.source.notes = withoutFolders(fusion.source.notes);
        if (fusion.check)
            fusion.check->notes = withoutFolders(fusion.check->notes);
        for (auto& [name, other] : fusion.others) {
            other.notes = withoutFolders(other.notes);
            other.failure = withoutFolders(other.failure);
            for (auto& [file, text] : other.dumps)
                text = withoutFolders(text);
        }
        const auto note = keepValues ? std::nullopt : replaceRealValues(fusion.source, report.scriptText);
        if (note && std::ranges::find(notes, *note) == notes.end())
            notes.push_back(*note);
    }
    return {std::move(report), std::move(notes)};
}

} // namespace fuselens
