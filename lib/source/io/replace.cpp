#include "io/replace.hpp"

#include "io/file.hpp"

#include <fmt/format.h>

#include <map>
#include <mutex>
#include <random>

namespace tileroll {
namespace {

namespace fs = std::filesystem;

std::mutex mutex;
/// The files and folders that each Replacement has made and not committed, in order.
std::map<const Replacement*, std::vector<fs::path>> uncommitted;

void removeAll(const std::vector<fs::path>& paths) {
    std::error_code ignored;
    for (auto path = paths.rbegin(); path != paths.rend(); ++path)
        fs::remove(*path, ignored);
}

void writeTo(std::ofstream stream, const fs::path& shown, const std::function<void(std::ostream&)>& write) {
    if (stream) {
        write(stream);
        stream.close();
    }
    if (!stream)
        failTo("write", shown);
}

} // namespace

Replacement::~Replacement() {
    const std::scoped_lock lock(mutex);
    if (const auto made = uncommitted.extract(this))
        removeAll(made.mapped());
}

void Replacement::abandonAll() {
    mutex.lock();
    for (const auto& [replacement, made] : uncommitted)
        removeAll(made);
}

void Replacement::makeFolder(const fs::path& folder) {
    const std::scoped_lock lock(mutex);
    fs::path path;
    for (const fs::path& part : folder) {
        std::error_code failure;
        if (fs::create_directory(path /= part, failure))
            uncommitted[this].push_back(path);
        else if (failure)
            failTo("make the folder", path, failure.message());
    }
}

void Replacement::add(const fs::path& path, const std::function<void(std::ostream&)>& write) {
    std::error_code ignored;
    const fs::file_status before = fs::status(path, ignored);
    if (fs::exists(before) && !fs::is_regular_file(before)) {
        writeTo(std::ofstream(path, std::ios::binary), path, write);
        return;
    }
    const fs::path place = fs::exists(before) ? fs::canonical(path) : path;
    const fs::path draft = place.parent_path() / fmt::format(".tileroll-{:08x}.part", std::random_device()());
    std::unique_lock lock(mutex);
    uncommitted[this].push_back(draft);
    std::ofstream stream(draft, std::ios::binary);
    lock.unlock();
    writeTo(std::move(stream), path, write);
    if (fs::exists(before))
        fs::permissions(draft, before.permissions(), ignored);
    drafts_.emplace_back(draft, place);
}

void Replacement::add(const fs::path& path, std::string_view contents) {
    add(path, [&](std::ostream& stream) { stream << contents; });
}

void Replacement::commit() {
    const std::scoped_lock lock(mutex);
    for (const auto& [draft, place] : drafts_) {
        std::error_code failure;
        fs::rename(draft, place, failure);
        if (failure)
            failTo("write", place, failure.message());
    }
    drafts_.clear();
    uncommitted.erase(this);
}

void replaceFile(const fs::path& path, const std::function<void(std::ostream&)>& write) {
    Replacement replacement;
    replacement.add(path, write);
    replacement.commit();
}

void replaceFile(const fs::path& path, std::string_view contents) {
    replaceFile(path, [&](std::ostream& stream) { stream << contents; });
}

} // namespace tileroll
