#pragma once

#include "io/safetensors.hpp"

#include <fstream>
#include <list>
#include <optional>

namespace tileroll {

/// A .npy file, a safetensors file, or the index of a checkpoint that is sharded into several. Its errors name the
/// file, and say what it is if it has another format.
class TensorFile {
public:
    explicit TensorFile(std::string path);

    /// Whether a file of that name is taken for an index.
    static bool isIndex(const std::string& path);

    const std::string& path() const { return path_; }
    bool hasNames() const { return !npy_.is_open(); }
    /// With `layer2` before `layer10`. A .npy file has one, which is empty.
    std::vector<std::string> names() const;
    /// Where shards disagree, the first one's.
    Metadata metadata() const;
    Tensor read(const std::string& name);

private:
    struct Shard {
        std::string path;
        std::ifstream stream;
        std::optional<SafetensorsReader> reader{};
    };

    Shard& openShard(const std::string& path);
    void readIndex(std::ifstream stream);

    std::string path_;
    std::ifstream npy_;
    std::list<Shard> shards_;
    std::map<std::string, Shard*> shardOf_;
};

} // namespace tileroll
