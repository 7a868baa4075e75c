// The only file that includes CLI11, which is slow to compile.
#include "command.hpp"
#include "signals.hpp"
#include "support/check.hpp"
#include "support/nearest_name.hpp"

#include <CLI/CLI.hpp>

#include <sstream>

namespace tileroll::client {
namespace {

void addOption(CLI::App& app, const Option& option) {
    const auto withValue = [&](auto* value) {
        const bool isPositional = !option.names.starts_with('-');
        CLI::Option* added = app.add_option(option.names, *value, option.help);
        // CLI11 would let a repeatable option swallow the words after it, and split "[1,2]".
        if (!isPositional)
            added->allow_extra_args(false);
        if (!isPositional && !std::holds_alternative<std::vector<std::string>*>(option.value))
            added->take_last();
        added->type_name(option.valueName)->required(isPositional);
    };
    std::visit(Overloaded{[&](bool* flag) { app.add_flag(option.names, *flag, option.help); }, withValue},
               option.value);
}

void refuseUnknownWords(const CLI::App& app) {
    if (app.remaining().empty())
        return;
    std::vector<std::string> known;
    for (const CLI::Option* option : app.get_options())
        if (option->nonpositional())
            known.push_back(option->get_name());
    for (const CLI::App* command : app.get_subcommands({}))
        known.push_back(command->get_name());
    const std::string word = app.remaining().front();
    throw Error("unexpected argument '" + word + "'" + suggestion(word.substr(0, word.find('=')), known));
}

void dispatch(int argc, char** argv, Report& report) {
    CLI::App app("Turns a few lines of YAML into one persistent kernel over lists of tensors.", "tileroll");
    app.set_version_flag("--version", "tileroll " TILEROLL_VERSION);
    app.require_subcommand(0, 1)->allow_extras();
    app.add_flag("--json", report.wantsJson, "Print one JSON object");
    for (const auto& [name, registration] : commands()) {
        CLI::App& subcommand = *app.add_subcommand(name, registration.summary);
        Options options;
        registration.command->declare(options);
        options.push_back({"--json", "", "Print one JSON object", &report.wantsJson});
        for (const Option& option : options)
            addOption(subcommand, option);
    }
    try {
        app.parse(argc, argv);
    } catch (const CLI::Success& helpOrVersion) {
        report.wantsJson = false;
        std::ostringstream text;
        app.exit(helpOrVersion, text);
        report.print(text.str());
        return;
    } catch (const CLI::ParseError& error) {
        throw Error(std::string(error.what()) + "; --help lists the arguments");
    }
    refuseUnknownWords(app);
    if (app.get_subcommands().empty())
        throw Error("a subcommand is needed\n\n" + app.help());
    const CLI::App& chosen = *app.get_subcommands().front();
    refuseUnknownWords(chosen);
    cleanUpOnSignals();
    commands().at(chosen.get_name()).command->run(report);
}

} // namespace
} // namespace tileroll::client

int main(int argc, char** argv) {
    tileroll::client::Report report;
    report.guard([&] { tileroll::client::dispatch(argc, argv, report); });
    report.finish();
    return static_cast<int>(report.status);
}
