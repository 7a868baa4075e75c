#include "io/file.hpp"

#include <tileroll/error.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cerrno>

namespace tileroll {

namespace fs = std::filesystem;

void failTo(std::string_view verb, const fs::path& path, const std::string& cause) {
    throw Error(fmt::format("cannot {} {}: {}", verb, path.string(),
                            cause.empty() ? std::generic_category().message(errno) : cause));
}

std::ifstream openFile(const fs::path& path) {
    std::error_code failure;
    if (!fs::is_regular_file(path, failure))
        failTo("read", path, failure ? failure.message() : "it is not a regular file");
    std::ifstream stream(path, std::ios::binary);
    if (!stream)
        failTo("read", path);
    return stream;
}

std::int64_t lengthOf(std::istream& stream) {
    const std::int64_t length = stream.seekg(0, std::ios::end).tellg();
    stream.seekg(0);
    return length;
}

void readBytes(std::istream& stream, void* destination, std::int64_t count) {
    if (!stream.read(static_cast<char*>(destination), count))
        throw Error("the file is truncated");
}

std::uint64_t readLittleEndian(std::istream& stream, int bytes) {
    static_assert(std::endian::native == std::endian::little);
    std::uint64_t value = 0;
    readBytes(stream, &value, bytes);
    return value;
}

std::string excerpt(std::string_view text) {
    constexpr std::size_t longest = 100;
    std::string shown(text.substr(0, longest));
    std::ranges::replace_if(shown, [](unsigned char c) { return c < ' ' || c == 0x7F; }, '?');
    return fmt::format("'{}{}'", shown, text.size() > longest ? "..." : "");
}

} // namespace tileroll
