#include "io/tensor_file.hpp"

#include "io/file.hpp"
#include "io/npy.hpp"

#include <tileroll/error.hpp>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>

namespace tileroll {
namespace {

constexpr std::int64_t maxIndexBytes = 100'000'000;

/// Sorts "layer2" before "layer10": each run of digits becomes a 0, the number's length and the number.
std::string naturalKey(std::string_view name) {
    std::string key;
    while (!name.empty()) {
        const std::size_t digits = std::min(name.find_first_not_of("0123456789"), name.size());
        const std::size_t zeros = std::min(name.find_first_not_of('0'), digits);
        key += digits == 0 ? std::string(1, name[0])
                           : fmt::format("0{:09}{}", digits - zeros, name.substr(zeros, digits - zeros));
        name.remove_prefix(std::max<std::size_t>(digits, 1));
    }
    return key;
}

/// What a file that is given for a checkpoint often is instead, or nothing.
std::string_view otherFormatOf(std::istream& stream) {
    std::string start(256, '\0');
    stream.clear();
    start.resize(static_cast<std::size_t>(stream.seekg(0).read(start.data(), std::ssize(start)).gcount()));
    // Only in safetensors does the header's brace follow its length.
    if (start.size() > 8 && start[7] == '\0' && start[8] == '{')
        return {};
    const bool isZip = start.starts_with("PK\3\4");
    if (start.empty())
        return "the file is empty";
    if (isZip && start.find(".npy") != std::string::npos)
        return "this is NumPy's .npz archive; unzip it, and give its .npy files";
    if ((isZip && start.find("data.pkl") != std::string::npos) || start.starts_with("\x80\2\x8a\n"))
        return "this is a PyTorch checkpoint, from torch.save; write it with safetensors.torch.save_file instead";
    const std::pair<std::string_view, std::string_view> formats[] = {
        {"PK\3\4", "this is a zip archive; unpack it"},
        {"\x1f\x8b", "this is a gzip archive; unpack it"},
        {"version https://git-lfs", "this is a Git LFS pointer, and not the data; fetch that with `git lfs pull`"},
        {"GGUF", "this is a GGUF file; convert it to safetensors"},
        {"\x89HDF", "this is an HDF5 file; convert it to safetensors"},
        {"\x80", "this is a Python pickle; convert it to safetensors"},
        {"<", "this is a web page or XML, and not a file of tensors"},
        {"{", "this is JSON, which is read as the index of a checkpoint only if its name ends in .json"}};
    const auto* found =
        std::ranges::find_if(formats, [&](const auto& format) { return start.starts_with(format.first); });
    return found == std::end(formats) ? "" : found->second;
}

template <class Work>
auto naming(const std::string& path, Work work) {
    try {
        return work();
    } catch (const Error& error) {
        throw Error(fmt::format("{}: {}", path, error.what()));
    }
}

} // namespace

TensorFile::TensorFile(std::string path) : path_(std::move(path)) {
    std::ifstream stream = openFile(path_);
    if (isNpy(stream)) {
        npy_ = std::move(stream);
    } else if (isIndex(path_)) {
        naming(path_, [&] { readIndex(std::move(stream)); });
    } else {
        Shard& only = openShard(path_);
        for (const auto& [name, entry] : only.reader->entries())
            shardOf_.emplace_hint(shardOf_.end(), name, &only);
    }
}

bool TensorFile::isIndex(const std::string& path) {
    return path.ends_with(".json");
}

TensorFile::Shard& TensorFile::openShard(const std::string& path) {
    Shard& shard = shards_.emplace_back(Shard{path, openFile(path)});
    try {
        shard.reader.emplace(shard.stream);
    } catch (const Error& error) {
        const std::string_view other = otherFormatOf(shard.stream);
        throw Error(fmt::format("{}: {}", path, other.empty() ? error.what() : other));
    }
    return shard;
}

void TensorFile::readIndex(std::ifstream stream) {
    if (lengthOf(stream) > maxIndexBytes)
        throw Error(fmt::format("the index of a checkpoint has at most {} bytes", maxIndexBytes));
    const auto index = nlohmann::json::parse(stream, nullptr, false);
    const auto map = index.find("weight_map");
    if (map == index.end() || !map->is_object())
        throw Error("this is not the index of a checkpoint, which is JSON with a 'weight_map'");
    std::map<std::string, Shard*> opened;
    for (const auto& [name, file] : map->items()) {
        if (!file.is_string())
            throw Error(fmt::format("the weight_map names no file for {}", excerpt(name)));
        Shard*& shard = opened[file.get<std::string>()];
        if (!shard)
            shard = &openShard(std::filesystem::path(path_).parent_path() / file.get<std::string>());
        if (!shard->reader->entries().contains(name))
            throw Error(fmt::format("it puts {} in {}, which has no such tensor", excerpt(name), shard->path));
        shardOf_[name] = shard;
    }
}

std::vector<std::string> TensorFile::names() const {
    if (!hasNames())
        return {""};
    std::multimap<std::string, std::string> sorted;
    for (const auto& [name, shard] : shardOf_)
        sorted.emplace(naturalKey(name), name);
    std::vector<std::string> names;
    names.reserve(sorted.size());
    for (const auto& [key, name] : sorted)
        names.push_back(name);
    return names;
}

Metadata TensorFile::metadata() const {
    Metadata all;
    for (const Shard& shard : shards_)
        all.insert(shard.reader->metadata().begin(), shard.reader->metadata().end());
    return all;
}

Tensor TensorFile::read(const std::string& name) {
    if (!hasNames())
        return naming(path_, [&] { return readNpy(npy_); });
    Shard& shard = *shardOf_.at(name);
    return naming(shard.path, [&] { return shard.reader->read(name); });
}

} // namespace tileroll
