// Cuts lines of code into the tokens that get a colour. It reads each character once, whatever the text.
#pragma once

#include <QString>

#include <vector>

namespace fuselens {

enum class Language { Python, Ir, Cuda, Assembly };

struct Token {
    enum class Kind { Keyword, Type, Number, String, Comment, Call };
    Kind kind = Kind::Keyword;
    int start = 0;
    int length = 0;
    bool operator==(const Token&) const = default;
};

/// What a line leaves open for the next.
enum class Carried { Nothing, BlockComment, TripleSingleQuotes, TripleDoubleQuotes };

/// `carried` comes from the line before, and is updated for the line after.
std::vector<Token> tokenize(QStringView line, Language language, Carried& carried);

} // namespace fuselens
