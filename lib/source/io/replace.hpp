// Writing files whole or not at all.
#pragma once

#include <filesystem>
#include <functional>
#include <ostream>
#include <string_view>
#include <vector>

namespace tileroll {

/// Files that are replaced together. Each is written as a draft beside its place, and none takes its place before
/// `commit`. A device or a pipe is simply written to. Throws Error.
class Replacement {
public:
    Replacement() = default;
    Replacement(const Replacement&) = delete;
    Replacement& operator=(const Replacement&) = delete;
    /// Without a `commit`, removes the drafts and the folders that it made.
    ~Replacement();

    void makeFolder(const std::filesystem::path& folder);
    void add(const std::filesystem::path& path, const std::function<void(std::ostream&)>& write);
    void add(const std::filesystem::path& path, std::string_view contents);
    void commit();

    /// For a process that is about to end: removes what every Replacement has not committed, and blocks them for good.
    static void abandonAll();

private:
    /// Each draft with its place.
    std::vector<std::pair<std::filesystem::path, std::filesystem::path>> drafts_;
};

void replaceFile(const std::filesystem::path& path, const std::function<void(std::ostream&)>& write);
void replaceFile(const std::filesystem::path& path, std::string_view contents);

} // namespace tileroll
