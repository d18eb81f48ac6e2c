// Fuselens's kernel for the same ops, to be shown beside another compiler's.
#pragma once

#include "views/model/selection.h"

#include <QWidget>

class QLabel;

namespace fuselens {

class CodeView;

class CounterpartView final : public QWidget {
public:
    CounterpartView();

    /// Shows the kernel that best matches a Selection of another compiler's. It hides itself if Fuselens has none.
    void present(const ShownFusion& other, const Selection& selection);

private:
    QLabel* m_title;
    CodeView* m_code;
};

/// Makes the line above a listing that says whose kernel it is.
QLabel* makeKernelTitle(const QString& accessibleName);

} // namespace fuselens
