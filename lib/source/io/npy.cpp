#include "io/npy.hpp"

#include "io/file.hpp"

#include <tileroll/error.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <set>
#include <utility>

namespace tileroll {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr std::uint64_t maxNpyHeaderBytes = 65535;

struct Header {
    TensorView tensor;
    bool isBigEndian = false;
    bool isColumnMajor = false;
};

/// Reads {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }.
class NpyHeaderParser {
public:
    explicit NpyHeaderParser(std::string_view text) : rest_(text) {}

    Header parse() {
        std::set<std::string_view> keys;
        expect("{");
        untilClosed("}", [&] {
            const std::string_view key = quoted();
            if (!keys.insert(key).second)
                throw Error(fmt::format("the header has {} twice", excerpt(key)));
            expect(":");
            readField(key);
        });
        if (keys.size() != 3)
            throw Error("the header needs 'descr', 'fortran_order' and 'shape'");
        skipSpace();
        if (!rest_.empty())
            refuse("nothing");
        return header_;
    }

private:
    void readField(std::string_view key) {
        if (key == "descr") {
            if (accept("["))
                throw Error("the array has named fields: save each field as an array of its own");
            setType(quoted());
        } else if (key == "fortran_order") {
            header_.isColumnMajor = accept("True");
            if (!header_.isColumnMajor)
                expect("False");
        } else if (key == "shape") {
            expect("(");
            untilClosed(")", [&] { header_.tensor.shape.push_back(size()); });
        } else {
            throw Error(fmt::format("the header has the unknown key {}", excerpt(key)));
        }
    }

    void setType(std::string_view description) {
        static const std::map<std::string_view, DataType> types{
            {"b1", DataType::Bool}, {"i1", DataType::I8},  {"u1", DataType::U8},
            {"i2", DataType::I16},  {"i4", DataType::I32}, {"i8", DataType::I64},
            {"f2", DataType::F16},  {"f4", DataType::F32}, {"f8", DataType::F64}};
        const auto found = types.find(description.substr(description.find_first_of("<>|=") == 0 ? 1 : 0));
        if (found == types.end())
            throw Error(fmt::format("the array has the type {}; the supported ones are bool, uint8, int8 to int64 and "
                                    "float16 to float64, and safetensors holds bf16 and the 8-bit floats",
                                    excerpt(description)));
        header_.tensor.type = found->second;
        header_.isBigEndian = description.front() == '>';
    }

    template <class ReadElement>
    void untilClosed(std::string_view closer, ReadElement readElement) {
        while (!accept(closer)) {
            readElement();
            if (!accept(",")) {
                expect(closer);
                return;
            }
        }
    }

    std::int64_t size() {
        skipSpace();
        std::int64_t value = 0;
        const auto [end, failure] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
        if (failure != std::errc())
            refuse("a size below 2^63");
        rest_.remove_prefix(end - rest_.data());
        accept("L");
        return value;
    }

    std::string_view quoted() {
        skipSpace();
        const std::size_t end = rest_.find_first_of("'\"") == 0 ? rest_.find(rest_[0], 1) : std::string_view::npos;
        if (end == std::string_view::npos)
            refuse("text in quotes");
        const std::string_view text = rest_.substr(1, end - 1);
        rest_.remove_prefix(end + 1);
        return text;
    }

    void skipSpace() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }
    bool accept(std::string_view token) {
        skipSpace();
        const bool found = rest_.starts_with(token);
        rest_.remove_prefix(found ? token.size() : 0);
        return found;
    }
    void expect(std::string_view token) {
        if (!accept(token))
            refuse(excerpt(token));
    }
    [[noreturn]] void refuse(const std::string& expected) const {
        throw Error(fmt::format("the header is malformed: expected {} at {}", expected, excerpt(rest_.substr(0, 20))));
    }

    std::string_view rest_;
    Header header_;
};

Header readHeader(std::istream& stream) {
    if (!isNpy(stream))
        throw Error("this is not a .npy file");
    const std::uint64_t version = readLittleEndian(stream.seekg(magic.size()), 2) & 0xFF;
    if (version < 1 || version > 3)
        throw Error(fmt::format("the file has version {} of the .npy format; 1 to 3 are supported", version));
    const std::uint64_t bytes = readLittleEndian(stream, version == 1 ? 2 : 4);
    if (bytes > maxNpyHeaderBytes)
        throw Error(fmt::format("the header would be {} bytes, and the limit is {}", bytes, maxNpyHeaderBytes));
    std::string text(bytes, ' ');
    readBytes(stream, text.data(), static_cast<std::int64_t>(bytes));
    return NpyHeaderParser(text).parse();
}

} // namespace

bool isNpy(std::istream& stream) {
    std::string start(magic.size(), ' ');
    stream.seekg(0).read(start.data(), magic.size());
    stream.clear();
    stream.seekg(0);
    return start == magic;
}

Tensor readNpy(std::istream& stream) {
    const std::int64_t length = lengthOf(stream);
    const Header header = readHeader(stream);
    const std::int64_t bytes = byteCount(header.tensor);
    const std::int64_t stored = length - stream.tellg();
    if (bytes != stored)
        throw Error(fmt::format("the file is {}: {} takes {} bytes, and it has {}",
                                stored < bytes ? "truncated" : "too long", describe(header.tensor), bytes, stored));

    Tensor tensor = Tensor::allocate(header.tensor.type, header.tensor.shape);
    readBytes(stream, tensor.data, bytes);
    if (header.isBigEndian)
        for (std::int64_t i = 0, count = elementCount(tensor); i < count; ++i)
            std::reverse(elementAt(tensor, i), elementAt(tensor, i + 1));
    if (header.isColumnMajor)
        for (std::int64_t stride = 1; const std::int64_t size : tensor.shape)
            tensor.strides.push_back(std::exchange(stride, stride * size));
    return tensor;
}

} // namespace tileroll
