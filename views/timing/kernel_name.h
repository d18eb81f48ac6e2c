// PyTorch's kernels have names of hundreds of characters that all begin alike.
#pragma once

#include <QString>

#include <string_view>

namespace fuselens {

/// "MulFunctor (elementwise_kernel)": the operation, where the template arguments name one, and the kernel.
/// A name that is no C++ signature stays as it is.
QString shortKernelName(std::string_view name);

} // namespace fuselens
