// fuselens-python: CPython, embedded. It takes the arguments of `python`, and is isolated from the user's environment
// (PYTHONPATH, virtual environments, site packages), so that a script reads the same on every machine.
#include <Python.h>

int main(int argc, char** argv) {
    PyPreConfig preconfig;
    PyPreConfig_InitIsolatedConfig(&preconfig);
    preconfig.utf8_mode = 1;
    PyStatus status = Py_PreInitialize(&preconfig);
    if (PyStatus_Exception(status))
        Py_ExitStatusException(status);

    PyConfig config;
    PyConfig_InitPythonConfig(&config);
    config.isolated = 1;
    config.site_import = 0;
    // Left to itself, CPython looks for its standard library around this executable, where another may be installed.
    status = PyConfig_SetBytesString(&config, &config.home, FUSELENS_PYTHON_HOME);
    if (!PyStatus_Exception(status))
        status = PyConfig_SetBytesArgv(&config, argc, argv);
    if (!PyStatus_Exception(status))
        status = Py_InitializeFromConfig(&config);
    PyConfig_Clear(&config);
    if (PyStatus_Exception(status))
        Py_ExitStatusException(status);
    return Py_RunMain();
}
