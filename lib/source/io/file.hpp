#pragma once

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <string_view>

namespace tileroll {

/// Throws Error, with the cause, unless `path` is a regular file that can be read.
std::ifstream openFile(const std::filesystem::path& path);
/// The stream's length. It is left at its start.
std::int64_t lengthOf(std::istream& stream);
/// Throws Error if the stream ends first.
void readBytes(std::istream& stream, void* destination, std::int64_t count);
std::uint64_t readLittleEndian(std::istream& stream, int bytes);
/// Text from a file, in quotes, cut short and without control characters: safe to show in a message.
std::string excerpt(std::string_view text);

/// Throws Error: "cannot read PATH: CAUSE". By default the cause is errno's.
[[noreturn]] void failTo(std::string_view verb, const std::filesystem::path& path, const std::string& cause = {});

} // namespace tileroll
