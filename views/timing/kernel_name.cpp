#include "views/timing/kernel_name.h"

#include "views/model/text.h"

#include <QRegularExpression>

namespace fuselens {

QString shortKernelName(std::string_view name) {
    static const QRegularExpression kernel(R"(^void (?:[\w]+::|\(anonymous namespace\)::)*(\w+)[<(])");
    // The unary and binary functors only wrap the one that does the work.
    static const QRegularExpression operation(
        R"(::(?!\w*(?:Unary|Binary)Functor|gpu_kernel)(\w*[Ff]unctor\w*|\w+Ops\b|\w+(?=_kernel_(?:cuda|impl)\b)))");
    QString whole = qt(name);
    const QRegularExpressionMatch outer = kernel.match(whole);
    if (!outer.hasMatch())
        return whole;
    const QRegularExpressionMatch inner = operation.match(whole, outer.capturedEnd());
    return inner.hasMatch() ? inner.captured(1) + " (" + outer.captured(1) + ")" : outer.captured(1);
}

} // namespace fuselens
