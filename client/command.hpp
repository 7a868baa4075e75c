// A subcommand is one file in this folder, with a class and a line that registers it:
//
//     class Hello : public Command {
//         void declare(Options& options) override { options.push_back({"--to", "NAME", "Whom to greet", &name_}); }
//         void run(Report& report) override { report.print("Hello, " + name_ + "\n"); }
//         std::string name_ = "world";
//     };
//     const Registration helloCommand = registerCommand<Hello>("hello", "Greet someone");
#pragma once

#include "explain/wording.hpp"
#include "support/json.hpp"

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <variant>

namespace tileroll::client {

struct Option {
    /// "-o,--output". A name without a dash is a positional argument, and is required.
    std::string names;
    std::string valueName;
    std::string help;
    /// A bool is a flag. An option with a vector may be repeated.
    std::variant<bool*, std::int64_t*, double*, std::string*, std::vector<std::string>*> value;
};

using Options = std::vector<Option>;

/// Names and contents.
using Files = std::vector<std::pair<std::string, std::string>>;

enum class Status : std::uint8_t { Success, CheckFailed, BadInput, MachineLacks, Bug };

/// What a command tells the user. Standard output gets the text or, with --json, the object.
struct Report {
    bool wantsJson = false;
    Json json{};
    Status status = Status::Success;

    void print(std::string_view text) const;
    /// Prints the object, if it is wanted.
    void finish();
    /// Writes all the files or none into a folder, which it makes if need be, and lists them.
    void write(const std::string& folder, const Files& files);
    /// To standard error.
    static void warn(const std::vector<std::string>& warnings);
    /// Runs `work`, and turns an exception into a message and a status.
    void guard(const std::function<void()>& work);
    /// For several files, the object has a list of `results`, and one that fails does not stop the rest.
    void forEachFile(const std::vector<std::string>& files,
                     const std::function<void(const std::string&, Report&)>& work);
};

class Command {
public:
    virtual ~Command() = default;
    virtual void declare(Options& options) = 0;
    /// Throws Error for bad input, and EnvironmentError for what the machine lacks.
    virtual void run(Report& report) = 0;
};

struct Registration {
    std::string summary;
    std::shared_ptr<Command> command;
};

std::map<std::string, Registration>& commands();

template <class Subcommand>
Registration registerCommand(const std::string& name, const std::string& summary) {
    return commands()[name] = {summary, std::make_shared<Subcommand>()};
}

} // namespace tileroll::client
