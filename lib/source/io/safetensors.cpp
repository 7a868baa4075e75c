#include "io/safetensors.hpp"

#include "io/file.hpp"
#include "io/replace.hpp"

#include <tileroll/error.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <limits>
#include <set>

namespace tileroll {
namespace {

using Entry = SafetensorsReader::Entry;
using Entries = std::map<std::string, Entry>;

constexpr std::uint64_t maxHeaderBytes = 100'000'000;
constexpr std::size_t maxRank = 64;
// In the order of DataType.
constexpr std::array<std::string_view, 14> typeNames{"BOOL",    "I8",      "U8",          "I16",        "I32",
                                                     "I64",     "F16",     "BF16",        "F32",        "F64",
                                                     "F8_E4M3", "F8_E5M2", "F8_E4M3FNUZ", "F8_E5M2FNUZ"};

std::optional<DataType> typeNamed(std::string_view name) {
    const auto* found = std::ranges::find(typeNames, name);
    return found == typeNames.end() ? std::nullopt : std::optional(static_cast<DataType>(found - typeNames.begin()));
}

/// Takes {name: {dtype: "", shape: [], data_offsets: []}} an event at a time, and so stops at the first oddity. Like
/// the format's own reader, it passes over any other key of a tensor.
class HeaderParser final : public nlohmann::json_sax<nlohmann::json> {
public:
    HeaderParser(Entries& entries, Metadata& metadata) : entries_(entries), metadata_(metadata) {}

    bool start_object(std::size_t) override { return ++depth_ <= 2 || isIgnoring_ || refuse("an object"); }
    bool end_object() override {
        if (depth_-- != 2)
            return true;
        isIgnoring_ = false;
        if (entry_ && (fields_.size() != 3 || entry_->offsets.size() != 2))
            throw Error(fmt::format("tensor {} needs a dtype, a shape and two data_offsets", excerpt(name_)));
        return true;
    }
    bool key(std::string& text) override {
        if (depth_ == 1)
            startEntry(text);
        if (depth_ != 2)
            return true;
        field_ = text;
        isIgnoring_ = entry_ && text != "dtype" && text != "shape" && text != "data_offsets";
        return !entry_ || isIgnoring_ || fields_.insert(text).second || refuse("a second " + excerpt(text));
    }
    bool start_array(std::size_t) override {
        if (isIgnoring_)
            return true;
        if (depth_ != 2 || !entry_ || list_ || field_ == "dtype")
            return refuse("a list");
        list_ = field_ == "shape" ? &entry_->shape : &entry_->offsets;
        return true;
    }
    bool end_array() override {
        list_ = nullptr;
        return true;
    }
    bool number_unsigned(std::uint64_t value) override {
        if (!list_ || list_->size() == maxRank || value > std::numeric_limits<std::int64_t>::max())
            return isIgnoring_ || refuse(fmt::format("the number {}", value));
        list_->push_back(static_cast<std::int64_t>(value));
        return true;
    }
    bool string(std::string& text) override {
        if (depth_ != 2 || (entry_ && field_ != "dtype"))
            return isIgnoring_ || refuse("the text " + excerpt(text));
        (entry_ ? entry_->type : metadata_[field_]) = text;
        return true;
    }
    bool null() override { return isIgnoring_ || (depth_ > 0 && !entry_) || refuse("null"); }
    bool boolean(bool) override { return isIgnoring_ || refuse("a boolean"); }
    bool number_integer(std::int64_t value) override {
        return isIgnoring_ || refuse(fmt::format("the number {}", value));
    }
    bool number_float(double, const std::string& text) override {
        return isIgnoring_ || refuse("the number " + excerpt(text));
    }
    bool binary(binary_t&) override { return refuse("binary data"); }
    bool parse_error(std::size_t position, const std::string&, const nlohmann::json::exception&) override {
        throw Error(fmt::format("the header is not valid JSON, at its byte {}", position));
    }

private:
    void startEntry(const std::string& name) {
        name_ = name;
        fields_.clear();
        entry_ = nullptr;
        if (name == "__metadata__")
            return;
        const auto [place, isNew] = entries_.try_emplace(name);
        if (!isNew)
            throw Error(fmt::format("the header names {} twice", excerpt(name)));
        entry_ = &place->second;
    }
    [[noreturn]] bool refuse(const std::string& found) const {
        throw Error(
            fmt::format("the header does not describe tensors: {} is out of place in {}", found, excerpt(name_)));
    }

    Entries& entries_;
    Metadata& metadata_;
    /// Of objects.
    int depth_ = 0;
    bool isIgnoring_ = false;
    std::string name_;
    std::string field_;
    std::set<std::string> fields_;
    /// Null inside the metadata.
    Entry* entry_ = nullptr;
    std::vector<std::int64_t>* list_ = nullptr;
};

void checkSize(const std::string& name, const Entry& entry) {
    const std::int64_t stored = entry.offsets[1] - entry.offsets[0];
    if (stored < 0)
        throw Error(fmt::format("tensor {} ends before it starts", excerpt(name)));
    const auto type = typeNamed(entry.type);
    if (type && stored != byteCount(entry.shape, sizeOf(*type)))
        throw Error(fmt::format("tensor {} is {}[{}], which takes {} bytes, but its data_offsets span {}",
                                excerpt(name), nameOf(*type), fmt::join(entry.shape, ", "),
                                byteCount(entry.shape, sizeOf(*type)), stored));
}

/// The tensors must cover the data exactly, with no hole and no overlap.
void checkCoverage(const Entries& entries, std::int64_t dataBytes) {
    std::vector<const Entries::value_type*> inOrder;
    inOrder.reserve(entries.size());
    for (const auto& named : entries) {
        checkSize(named.first, named.second);
        inOrder.push_back(&named);
    }
    std::ranges::sort(inOrder, [](const auto* a, const auto* b) { return a->second.offsets < b->second.offsets; });
    std::int64_t end = 0;
    for (const auto* named : inOrder) {
        const std::int64_t start = named->second.offsets[0];
        if (start != end)
            throw Error(fmt::format("tensor {} {}", excerpt(named->first),
                                    start < end ? "overlaps another" : "follows a hole in the data"));
        end = named->second.offsets[1];
    }
    if (end > dataBytes)
        throw Error(
            fmt::format("the file is truncated: its header describes {} bytes of data, and it has {}", end, dataBytes));
    if (end < dataBytes)
        throw Error(fmt::format("the file has {} bytes after its last tensor", dataBytes - end));
}

void writeElements(std::ostream& stream, const TensorView& tensor) {
    if (isRowMajor(tensor)) {
        stream.write(static_cast<const char*>(tensor.data), byteCount(tensor));
        return;
    }
    Odometer at(tensor);
    for (std::int64_t left = elementCount(tensor); left > 0; --left, at.advance())
        stream.write(elementAt(tensor, at.offset()), sizeOf(tensor.type));
}

} // namespace

SafetensorsReader::SafetensorsReader(std::istream& stream) : stream_(stream) {
    const std::int64_t length = lengthOf(stream);
    const std::uint64_t headerBytes = readLittleEndian(stream, 8);
    if (headerBytes > maxHeaderBytes)
        throw Error(
            fmt::format("this is not a safetensors file, or its header passes the limit of {} bytes", maxHeaderBytes));
    dataStart_ = 8 + static_cast<std::int64_t>(headerBytes);
    if (dataStart_ > length)
        throw Error(fmt::format("the file is truncated: it has {} bytes, and its header takes {}", length, dataStart_));
    std::string header(headerBytes, ' ');
    readBytes(stream, header.data(), dataStart_ - 8);
    HeaderParser parser(entries_, metadata_);
    nlohmann::json::sax_parse(header, &parser);
    checkCoverage(entries_, length - dataStart_);
}

Tensor SafetensorsReader::read(const std::string& name) {
    const Entry& entry = entries_.at(name);
    const auto type = typeNamed(entry.type);
    if (!type)
        throw Error(fmt::format("tensor {} has the type {}; the supported ones are {}", excerpt(name),
                                excerpt(entry.type), fmt::join(typeNames, ", ")));
    Tensor tensor = Tensor::allocate(*type, entry.shape);
    readBytes(stream_.seekg(dataStart_ + entry.offsets[0]), tensor.data, byteCount(tensor));
    return tensor;
}

void writeSafetensors(const std::filesystem::path& path, const NamedTensors& tensors, const Metadata& metadata) {
    // Widest first, so that every tensor is aligned for readers that map the file.
    std::vector<const NamedTensors::value_type*> inOrder;
    inOrder.reserve(tensors.size());
    for (const auto& named : tensors)
        inOrder.push_back(&named);
    std::ranges::stable_sort(inOrder, std::greater(), [](const auto* named) { return sizeOf(named->second.type); });

    std::string header = metadata.empty() ? "{" : R"({"__metadata__":)" + nlohmann::json(metadata).dump();
    std::set<std::string_view> names{"__metadata__"};
    std::int64_t end = 0;
    for (const auto* named : inOrder) {
        const auto& [name, tensor] = *named;
        if (!names.insert(name).second)
            throw Error(fmt::format("cannot write {}: the name {} is already taken", path.string(), excerpt(name)));
        header +=
            fmt::format(R"({}{}:{{"dtype":"{}","shape":[{}],"data_offsets":[{},{}]}})", header.size() > 1 ? "," : "",
                        nlohmann::json(name).dump(), typeNames[static_cast<std::size_t>(tensor.type)],
                        fmt::join(tensor.shape, ","), end, end + byteCount(tensor));
        end += byteCount(tensor);
    }
    header += '}';
    header.resize((header.size() + 7) / 8 * 8, ' ');
    const std::uint64_t headerBytes = header.size();
    if (headerBytes > maxHeaderBytes)
        throw Error(fmt::format("cannot write {}: {} tensors need a header of {} bytes, and safetensors allows {}",
                                path.string(), tensors.size(), headerBytes, maxHeaderBytes));
    replaceFile(path, [&](std::ostream& stream) {
        stream.write(reinterpret_cast<const char*>(&headerBytes), sizeof headerBytes) << header;
        for (const auto* named : inOrder)
            writeElements(stream, named->second);
    });
}

} // namespace tileroll
