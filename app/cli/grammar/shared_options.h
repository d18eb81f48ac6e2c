// The options that several commands take. Each function declares one on `app`, and binds it to its place in `options`.
#pragma once

#include "app/cli/options.h"

#include <CLI/CLI.hpp>

namespace fuselens {

/// Accepts numbers from `min` to `max`. The library's own range lets NaN through.
CLI::Validator within(double min, double max);

CLI::App& addCommand(CLI::App& program, Options& options, Verb verb, const std::string& name,
                     const std::string& description);

void addJson(CLI::App& app, Options& options);
void addPython(CLI::App& app, Options& options);
void addTimeout(CLI::App& app, Options& options, const std::string& description);
void addHost(CLI::App& app, Options& options, const std::string& description);
void addDatabase(CLI::App& app, Options& options);
void addKeepValues(CLI::App& app, Options& options);
/// Declares the options of every command that reads scripts.
void addCommon(CLI::App& app, Options& options);
void addCompare(CLI::App& app, Options& options);
CLI::Option* addNoCompile(CLI::App& app, Options& options);
CLI::Option* addDevice(CLI::App& app, Options& options, const std::string& description);
CLI::Option* addAgainst(CLI::App& app, Options& options, const std::string& description,
                        const std::vector<std::string>& names = {"eager", "compile", "nvfuser", "none"});
CLI::Option* addSamples(CLI::App& app, Options& options);
CLI::Option* addNoCheck(CLI::App& app, Options& options);

} // namespace fuselens
