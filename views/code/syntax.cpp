#include "views/code/syntax.h"

#include "engine/ir/dtype.h"

#include <QSet>
#include <QStringList>

namespace fuselens {
namespace {

QSet<QString> wordsOf(const QString& text) {
    const QStringList words = text.split(' ');
    return {words.begin(), words.end()};
}

std::optional<Token::Kind> kindOfWord(const QString& word, Language language) {
    static const QSet<QString> python =
        wordsOf("False None True and as assert break class continue def del elif else except finally for from global "
                "if import in is lambda nonlocal not or pass raise return try while with yield");
    static const QSet<QString> cuda =
        wordsOf("alignas asm break case const constexpr continue default do else enum extern false for if inline "
                "namespace operator reinterpret_cast return sizeof static static_cast struct switch template true "
                "typedef typename union using volatile while blockDim blockIdx gridDim threadIdx");
    static const QSet<QString> cudaTypes = wordsOf("auto bool char double float int long short signed unsigned void");
    const bool isReserved = word.startsWith(u"__") && word.endsWith(u"__");
    switch (language) {
    case Language::Python:
        if (python.contains(word))
            return Token::Kind::Keyword;
        [[fallthrough]];
    case Language::Ir: return dtypeNamed(word.toStdString()) ? std::optional(Token::Kind::Type) : std::nullopt;
    case Language::Cuda:
        if (cuda.contains(word) || isReserved)
            return Token::Kind::Keyword;
        return cudaTypes.contains(word) || (word.size() > 2 && word[0].isUpper()) ? std::optional(Token::Kind::Type)
                                                                                  : std::nullopt;
    case Language::Assembly: break;
    }
    return std::nullopt;
}

class Lexer {
public:
    Lexer(QStringView line, Language language, Carried& carried)
        : m_line(line), m_language(language), m_carried(carried) {}

    std::vector<Token> run() && {
        if (m_carried != Carried::Nothing)
            finishCarried(0);
        while (m_at < m_line.size())
            readToken();
        return std::move(m_tokens);
    }

private:
    bool sees(QStringView text) const { return m_line.mid(m_at).startsWith(text); }
    void add(Token::Kind kind, qsizetype start) {
        m_tokens.push_back({kind, static_cast<int>(start), static_cast<int>(m_at - start)});
    }
    void skipWord(bool withDots) {
        do
            ++m_at;
        while (m_at < m_line.size() &&
               (m_line[m_at].isLetterOrNumber() || m_line[m_at] == '_' || (withDots && m_line[m_at] == '.')));
    }

    void open(Carried carried, int length) {
        m_carried = carried;
        m_at += length;
        finishCarried(m_at - length);
    }

    void finishCarried(qsizetype start) {
        const bool isComment = m_carried == Carried::BlockComment;
        const QStringView closer = isComment ? u"*/" : m_carried == Carried::TripleSingleQuotes ? u"'''" : u"\"\"\"";
        const qsizetype end = m_line.indexOf(closer, m_at);
        m_at = end < 0 ? m_line.size() : end + closer.size();
        if (end >= 0)
            m_carried = Carried::Nothing;
        add(isComment ? Token::Kind::Comment : Token::Kind::String, start);
    }

    void readToken() {
        const qsizetype start = m_at;
        const QChar first = m_line[m_at];
        const bool python = m_language == Language::Python;
        if (python ? first == '#' : first == '/' && sees(u"//")) {
            m_at = m_line.size();
            add(Token::Kind::Comment, start);
        } else if (!python && first == '/' && sees(u"/*")) {
            open(Carried::BlockComment, 2);
        } else if (first == '"' || first == '\'') {
            readString(first);
        } else if (first.isDigit()) {
            skipWord(true);
            add(Token::Kind::Number, start);
        } else if (first == '#' || (m_language == Language::Assembly && (first == '.' || first == '@'))) {
            skipWord(false);
            add(Token::Kind::Keyword, start);
        } else if (first.isLetter() || first == '_' || (m_language == Language::Assembly && first == '%')) {
            readWord();
        } else {
            ++m_at;
        }
    }

    void readString(QChar quote) {
        if (m_language == Language::Python && sees(QString(3, quote)))
            return open(quote == '"' ? Carried::TripleDoubleQuotes : Carried::TripleSingleQuotes, 3);
        const qsizetype start = m_at++;
        while (m_at < m_line.size() && m_line[m_at] != quote)
            m_at += m_line[m_at] == '\\' ? 2 : 1;
        m_at = std::min(m_at + 1, m_line.size());
        add(Token::Kind::String, start);
    }

    void readWord() {
        const qsizetype start = m_at;
        skipWord(m_language == Language::Assembly);
        if (m_language == Language::Assembly) {
            const bool isRegister = m_line[start] == '%' || (m_seenMnemonic && m_line[m_at - 1].isDigit());
            if (isRegister)
                add(Token::Kind::Type, start);
            else if (!std::exchange(m_seenMnemonic, true))
                add(Token::Kind::Call, start);
        } else if (const auto kind = kindOfWord(m_line.mid(start, m_at - start).toString(), m_language)) {
            add(*kind, start);
        } else if (sees(u"(")) {
            add(Token::Kind::Call, start);
        }
    }

    const QStringView m_line;
    const Language m_language;
    Carried& m_carried;
    qsizetype m_at = 0;
    bool m_seenMnemonic = false;
    std::vector<Token> m_tokens;
};

} // namespace

std::vector<Token> tokenize(QStringView line, Language language, Carried& carried) {
    return Lexer(line, language, carried).run();
}

} // namespace fuselens
