#include "app/window/settings.h"

#include "app/system/installation.h"

#include <QCheckBox>
#include <QComboBox>
#include <QDialogButtonBox>
#include <QFileDialog>
#include <QFormLayout>
#include <QLabel>
#include <QLineEdit>
#include <QPushButton>
#include <QSettings>
#include <QSpinBox>

namespace fuselens {
namespace {

constexpr double maxTimeoutSeconds = 86400;

/// Calls `visit(key, member)` for each setting that is kept.
void forEachSetting(const auto& visit) {
    visit("python", &Settings::python);
    visit("arch", &Settings::arch);
    visit("remote", &Settings::remote);
    visit("againstEager", &Settings::againstEager);
    visit("againstCompile", &Settings::againstCompile);
    visit("againstNvfuser", &Settings::againstNvfuser);
    visit("timeoutSeconds", &Settings::timeoutSeconds);
    visit("reloadOnChange", &Settings::reloadOnChange);
}

const QStringList appearanceNames = {"System", "Light", "Dark"};

QComboBox* makeTargetBox(const QString& arch) {
    auto* box = new QComboBox;
    box->addItem("This machine's GPU, or else sm_90", QString());
    for (const QString target : {"sm_75 (T4)", "sm_80 (A100)", "sm_86 (RTX 3090)", "sm_89 (RTX 4090)", "sm_90 (H100)",
                                 "sm_100 (B200)", "sm_120 (RTX 5090)"})
        box->addItem(target, target.section(' ', 0, 0));
    if (!arch.isEmpty() && box->findData(arch) < 0)
        box->addItem(arch, arch);
    box->setCurrentIndex(std::max(0, box->findData(arch)));
    return box;
}

QCheckBox* makeCheckBox(const QString& text, bool checked) {
    auto* box = new QCheckBox(text);
    box->setChecked(checked);
    return box;
}

} // namespace

Settings loadSettings() {
    const QSettings kept;
    Settings settings;
    forEachSetting([&]<class Value>(const char* key, Value Settings::* member) {
        settings.*member = kept.value(key, settings.*member).template value<Value>();
    });
    if (!(settings.timeoutSeconds > 0))
        settings.timeoutSeconds = Settings().timeoutSeconds;
    settings.appearance = Appearance(std::max<qsizetype>(0, appearanceNames.indexOf(kept.value("theme").toString())));
    return settings;
}

void saveSettings(const Settings& settings, const Settings& before) {
    QSettings kept;
    forEachSetting([&](const char* key, auto member) {
        if (settings.*member != before.*member)
            kept.setValue(key, settings.*member);
    });
    if (settings.appearance != before.appearance)
        kept.setValue("theme", appearanceNames[static_cast<int>(settings.appearance)]);
}

std::optional<Settings> editSettings(const Settings& settings, QWidget* parent) {
    QDialog dialog(parent);
    dialog.setWindowTitle("Settings");
    dialog.setMinimumWidth(560);
    auto* python = new QLineEdit(settings.python);
    python->setPlaceholderText("The active environment's");
    python->setToolTip("Needed for timing PyTorch, and for scripts that need real PyTorch.");
    auto* browse = new QPushButton("&Browse…");
    browse->setAutoDefault(false);
    QComboBox* target = makeTargetBox(settings.arch);
    auto* remote = new QLineEdit(settings.remote);
    remote->setPlaceholderText("This machine; or USER@HOST, over ssh");
    remote->setToolTip("Needs a login by key, and this version of Fuselens there. USER@HOST:PREFIX says where it is "
                       "installed. The Python above is then a path on that machine.");
    QCheckBox* eager = makeCheckBox("&Eager PyTorch", settings.againstEager);
    QCheckBox* compile = makeCheckBox("torch.&compile", settings.againstCompile);
    QCheckBox* nvfuser = makeCheckBox("&nvFuser, where that Python has it", settings.againstNvfuser);
    auto* timeout = new QDoubleSpinBox;
    timeout->setDecimals(0);
    timeout->setRange(1, maxTimeoutSeconds);
    timeout->setSuffix(" s a script");
    timeout->setValue(settings.timeoutSeconds);
    QCheckBox* reload = makeCheckBox("Re&load a file when it changes", settings.reloadOnChange);
    QCheckBox* values =
        makeCheckBox("&Keep real tensor values in saved Reports and exports, until I quit", settings.keepValues);
    auto* buttons = new QDialogButtonBox(QDialogButtonBox::Ok | QDialogButtonBox::Cancel);
    auto* complaint = new QLabel;
    complaint->setProperty("role", "bad");

    auto* form = new QFormLayout(&dialog);
    const auto addRow = [&](QString name, QWidget* field, QWidget* beside = nullptr) {
        auto* label = new QLabel(name + ':');
        label->setBuddy(field);
        field->setAccessibleName(name.remove('&'));
        auto* row = new QHBoxLayout;
        row->addWidget(field, 1);
        if (beside)
            row->addWidget(beside);
        form->addRow(label, row);
    };
    addRow("&Python", python, browse);
    addRow("Target &GPU", target);
    addRow("&Run on", remote);
    form->addRow("Time beside:", eager);
    form->addRow("", compile);
    form->addRow("", nvfuser);
    addRow("&Time limit", timeout);
    form->addRow("", reload);
    form->addRow("", values);
    form->addRow(complaint);
    form->addRow(buttons);

    QObject::connect(browse, &QPushButton::clicked, &dialog, [&] {
        // A virtual environment's Python is a link, and following it would leave the environment.
        const QString path = QFileDialog::getOpenFileName(&dialog, "Choose a Python interpreter", python->text(), {},
                                                          nullptr, QFileDialog::DontResolveSymlinks);
        if (!path.isEmpty())
            python->setText(path);
    });
    QObject::connect(buttons, &QDialogButtonBox::rejected, &dialog, &QDialog::reject);
    QObject::connect(buttons, &QDialogButtonBox::accepted, &dialog, [&] {
        const QString chosen = python->text().trimmed();
        if (chosen.isEmpty() || !remote->text().trimmed().isEmpty() || findProgram(chosen.toStdString()))
            dialog.accept();
        else
            complaint->setText("That Python is not a program. Name the interpreter itself, such as venv/bin/python.");
    });
    if (dialog.exec() != QDialog::Accepted)
        return std::nullopt;

    Settings edited = settings;
    edited.python = python->text().trimmed();
    edited.arch = target->currentData().toString();
    edited.remote = remote->text().trimmed();
    edited.againstEager = eager->isChecked();
    edited.againstCompile = compile->isChecked();
    edited.againstNvfuser = nvfuser->isChecked();
    edited.timeoutSeconds = timeout->value();
    edited.reloadOnChange = reload->isChecked();
    edited.keepValues = values->isChecked();
    return edited;
}

} // namespace fuselens
