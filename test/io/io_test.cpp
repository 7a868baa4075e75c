#include "io/file.hpp"
#include "io/npy.hpp"
#include "io/replace.hpp"
#include "io/safetensors.hpp"
#include "support/scratch_folder.hpp"
#include "support/tensors.hpp"

#include <tileroll/error.hpp>

#include <catch2/catch.hpp>

#include <sstream>

using namespace tileroll;
using namespace tileroll::test;
using Catch::Contains;

namespace {

std::string littleEndian(std::uint64_t value, std::size_t bytes) {
    return {reinterpret_cast<const char*>(&value), bytes};
}

std::string safetensors(const std::string& header, std::size_t dataBytes) {
    return littleEndian(header.size(), 8) + header + std::string(dataBytes, '\1');
}

std::string entry(const std::string& name, const std::string& shape, const std::string& offsets) {
    return '"' + name + R"(":{"dtype":"I16","shape":[)" + shape + R"(],"data_offsets":[)" + offsets + "]}";
}

std::size_t countEntries(const std::string& bytes) {
    std::istringstream stream(bytes);
    return SafetensorsReader(stream).entries().size();
}

Tensor npy(const std::string& header, const std::string& data, char version = 1) {
    std::istringstream stream(std::string("\x93NUMPY") + version + '\0' +
                              littleEndian(header.size(), version == 1 ? 2 : 4) + header + data);
    return readNpy(stream);
}

std::string npyHeader(const std::string& type, const std::string& shape, const std::string& fortran = "False") {
    return "{'descr': " + type + ", 'fortran_order': " + fortran + ", 'shape': " + shape + ", }   \n";
}

} // namespace

TEST_CASE("tensors are aligned, and refused when they overflow or exceed memory") {
    CHECK(reinterpret_cast<std::uintptr_t>(Tensor::allocate(DataType::U8, {3}).data) % 64 == 0);
    CHECK_THROWS_WITH(Tensor::allocate(DataType::F32, {1LL << 31, 1LL << 31}), Contains("overflow"));
    CHECK_THROWS_WITH(Tensor::allocate(DataType::F32, {1LL << 45}), Contains("GiB"));
    CHECK_THROWS_WITH(Tensor::allocate(DataType::F32, {2, -1}), Contains("negative"));
}

TEST_CASE("a safetensors file keeps every type, odd names and strided views") {
    std::vector<Tensor> tensors;
    for (int type = 0; type <= static_cast<int>(DataType::F8E5M2FNUZ); ++type)
        tensors.push_back(randomTensor(static_cast<DataType>(type), {3, type}));
    tensors.push_back(randomTensor(DataType::F64, {}));
    tensors.push_back(viewOf(randomTensor(DataType::F32, {12}), {3, 2, 2}, {-1, 0, 4}, 2));
    NamedTensors named;
    for (const Tensor& tensor : tensors)
        named.emplace_back("größe \"\n" + std::to_string(named.size()), tensor);
    const ScratchFolder folder;
    writeSafetensors(folder / "a", named);

    std::ifstream stream = openFile(folder / "a");
    SafetensorsReader reader(stream);
    CHECK(reader.entries().size() == named.size());
    for (const auto& [name, tensor] : named) {
        CHECK(describe(reader.read(name)) == describe(tensor));
        CHECK(valuesOf(reader.read(name)) == valuesOf(tensor));
    }
}

TEST_CASE("metadata is kept, and a type that we lack matters only when it is read") {
    std::istringstream stream(safetensors(R"({"__metadata__":{"format":"pt"},)" + entry("a", "1", "3,5") +
                                              R"(,"b":{"dtype":"U24","shape":[1],"data_offsets":[0,3]}})",
                                          5));
    SafetensorsReader reader(stream);
    CHECK(reader.metadata() == Metadata{{"format", "pt"}});
    CHECK(integersOf(reader.read("a")) == Integers{257});
    CHECK_THROWS_WITH(reader.read("b"), Contains("U24") && Contains("BF16"));
}

TEST_CASE("a key that safetensors does not define is passed over, whatever it holds") {
    const std::string value = GENERATE("1", "-1.5", "null", "true", R"("F32")", "[[7], {}]",
                                       R"({"dtype":"F32","shape":[9],"a":{"data_offsets":[0,1]}})");
    const std::string extra = R"("extra":)" + value;
    std::istringstream stream(safetensors(R"({"a":{)" + extra + R"(,"dtype":"I16","shape":[1],)" + extra +
                                              R"(,"data_offsets":[0,2],)" + extra + "}," + entry("b", "", "2,4") + "}",
                                          4));
    SafetensorsReader reader(stream);
    CHECK(describe(reader.read("a")) == "i16[1]");
    CHECK(integersOf(reader.read("b")) == Integers{257});
}

TEST_CASE("safetensors headers that lie are refused") {
    const auto with = [](const std::string& entries, std::size_t bytes) {
        return safetensors('{' + entries + '}', bytes);
    };
    const std::string first = entry("a", "2", "0,4");
    REQUIRE(countEntries(with(first, 4)) == 1);
    const std::vector<std::pair<std::string, std::string>> cases{
        {"abc", "truncated"},
        {littleEndian(1000, 8) + "{}", "truncated"},
        {littleEndian(~0ULL, 8) + "{}", "limit"},
        {with(first, 3), "truncated"},
        {with(first, 5), "after its last"},
        {with(first + ',' + entry("b", "2", "2,6"), 6), "overlaps"},
        {with(first + ',' + entry("b", "2", "6,10"), 10), "hole"},
        {with(first + ',' + first, 4), "twice"},
        {with(entry("a", "3", "0,4"), 4), "takes 6 bytes"},
        {with(entry("a", "2", "4,0"), 4), "ends before"},
        {with(entry("a", "-2", "0,4"), 4), "-2"},
        {with(entry("a", "2", "0"), 4), "two data_offsets"},
        {with(entry("a", "4294967296,4294967296", "0,0"), 0), "overflow"},
        {with(entry("a", "500000000000", "0,1000000000000"), 4), "truncated"},
        {with(entry("a", std::string(100000, '['), "0,4"), 4), "a list"},
        {with(R"("a":{"dtype":"I16"})", 0), "needs"},
        {safetensors("[]", 0), "a list"},
        {safetensors("{", 0), "JSON"},
    };
    for (const auto& [bytes, message] : cases)
        CHECK_THROWS_WITH(countEntries(bytes), Contains(message));
}

TEST_CASE(".npy files are read in either order of axes and of bytes") {
    const std::string data("\0\1\0\2\0\3\0\4\0\5\0\6", 12);
    CHECK(integersOf(npy(npyHeader("'>i2'", "(2, 3)"), data)) == Integers{1, 2, 3, 4, 5, 6});
    CHECK(integersOf(npy(npyHeader("'>i2'", "(2, 3)", "True"), data, 2)) == Integers{1, 3, 5, 2, 4, 6});
    CHECK(integersOf(npy(npyHeader("'<i2'", "(2,)"), data.substr(0, 4), 3)) == Integers{256, 512});
    CHECK(describe(npy(npyHeader("'|b1'", "()"), "\1")) == "bool[]");
    CHECK(describe(npy(npyHeader("'<f8'", "(0, 5)"), "")) == "f64[0, 5]");
}

TEST_CASE(".npy headers that lie are refused") {
    CHECK_THROWS_WITH(npy(npyHeader("'<f4'", "(1000000000000,)"), "abcd"), Contains("truncated"));
    CHECK_THROWS_WITH(npy(npyHeader("'<f4'", "(1,)"), "abcde"), Contains("too long"));
    CHECK_THROWS_WITH(npy(npyHeader("'<f4'", "(4294967296, 4294967296)"), ""), Contains("overflow"));
    CHECK_THROWS_WITH(npy(npyHeader("'<f4'", "(-1, -1)"), "abcd"), Contains("negative"));
    CHECK_THROWS_WITH(npy(npyHeader("'|O'", "(1,)"), "abcd"), Contains("'|O'"));
    CHECK_THROWS_WITH(npy(npyHeader("[('a', '<f4')]", "(1,)"), "abcd"), Contains("fields"));
    CHECK_THROWS_WITH(npy("{'descr': '<f4'}", "abcd"), Contains("'shape'"));
    CHECK_THROWS_WITH(npy("{'descr", ""), Contains("malformed"));
    CHECK_THROWS_WITH(npy("", "", 9), Contains("version 9"));
}

TEST_CASE("a file is replaced whole or not at all") {
    const ScratchFolder folder;
    replaceFile(folder / "file", "old");
    const auto failMidway = [](std::ostream& stream) {
        stream << "half" << std::flush;
        throw Error("stopped");
    };
    CHECK_THROWS_WITH(replaceFile(folder / "file", failMidway), "stopped");
    CHECK(folder.read("file") == "old");
    CHECK(folder.list() == std::vector<std::string>{"file"});

    std::filesystem::create_symlink("file", folder / "link");
    replaceFile(folder / "link", "new");
    CHECK(folder.read("file") == "new");
    CHECK_THROWS_WITH(replaceFile(folder / "absent/file", "text"), Contains("absent/file"));
}

TEST_CASE("files that are replaced together wait for the last, and leave nothing if it fails") {
    const ScratchFolder folder;
    folder.write("first", "old");
    {
        Replacement replacement;
        replacement.makeFolder(folder / "new/folder/");
        replacement.add(folder / "first", "new");
        replacement.add(folder / "new/folder/second", "new");
        CHECK_THROWS_WITH(replacement.add("/dev/full", "new"), Contains("No space"));
    }
    CHECK(folder.read("first") == "old");
    CHECK(folder.list() == std::vector<std::string>{"first"});
}
