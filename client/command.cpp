#include "command.hpp"

#include "io/file.hpp"
#include "io/replace.hpp"
#include "signals.hpp"

#include <tileroll/error.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>

namespace tileroll::client {

namespace {

void printOut(std::string_view text) {
    if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0)
        failTo("write to", "standard output");
}

/// Unlike fmt::print it does not throw, since there is nowhere left to report that.
void printError(const std::string& line) {
    std::fputs((line + '\n').c_str(), stderr);
}

} // namespace

void Report::print(std::string_view text) const {
    if (!wantsJson)
        printOut(text);
}

void Report::finish() {
    if (wantsJson)
        guard([&] { printOut(json.text() + '\n'); });
}

void Report::write(const std::string& folder, const Files& files) {
    Replacement replacement;
    replacement.makeFolder(folder);
    std::vector<std::string> paths;
    for (const auto& [name, contents] : files)
        replacement.add(paths.emplace_back(std::filesystem::path(folder) / name), contents);
    replacement.commit();
    for (const std::string& path : paths)
        print("wrote " + path + "\n");
    json.add("files", paths);
}

void Report::warn(const std::vector<std::string>& warnings) {
    for (const std::string& warning : warnings)
        printError("warning: " + warning);
}

void Report::guard(const std::function<void()>& work) {
    const auto fail = [&](Status cause, std::string_view message) {
        yieldToSignal();
        status = std::max(status, cause);
        json.add("error", message);
        // A message about a description already has a compiler's form.
        const bool isLabelled = message.substr(0, message.find('\n')).find("error: ") != std::string_view::npos;
        printError(fmt::format("{}{}", isLabelled ? "" : "error: ", message));
    };
    try {
        work();
    } catch (const EnvironmentError& error) {
        fail(Status::MachineLacks, error.what());
    } catch (const Error& error) {
        fail(Status::BadInput, error.what());
    } catch (const std::filesystem::filesystem_error& error) {
        fail(Status::BadInput, fmt::format("{}: {}", error.path1().string(), error.code().message()));
    } catch (const std::bad_alloc&) {
        fail(Status::BadInput, "this needs more memory than the machine has");
    } catch (const std::exception& error) {
        fail(Status::Bug, error.what());
    }
}

void Report::forEachFile(const std::vector<std::string>& files,
                         const std::function<void(const std::string&, Report&)>& work) {
    if (files.size() == 1) {
        work(files[0], *this);
        return;
    }
    std::vector<Json> results;
    for (const std::string& file : files) {
        Report one{wantsJson};
        one.json.add("file", file);
        one.guard([&] { work(file, one); });
        if (one.status != Status::Success)
            printError(file + " failed");
        status = std::max(status, one.status);
        results.push_back(one.json);
    }
    json.add("results", results);
}

std::map<std::string, Registration>& commands() {
    static std::map<std::string, Registration> registered;
    return registered;
}

} // namespace tileroll::client
