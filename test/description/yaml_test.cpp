// Whatever YAML says is the same document is the same description.
#include "support/run.hpp"

#include <catch2/catch.hpp>

using namespace tileroll;
using namespace tileroll::test;
using Catch::Contains;

namespace {

const std::string plain = R"(name: größe
inputs:
  x: list f32[n]
compute: |
  a = x + 1 # 不

  y = a * 2
outputs: [y]
sample: {n: [2], x: {values: [[1, 2]]}}
)";

void checkSame(const std::string& yaml) {
    const Case c(yaml);
    CHECK(c.program().name() == "größe");
    CHECK(c.reference().values("y") == Values{4, 6});
}

/// In units of 2 or 4 bytes, with Windows' line ends.
std::string encoded(std::string_view text, int width, bool isBigEndian, bool hasMark) {
    std::u32string points = hasMark ? U"\ufeff" : U"";
    for (const char32_t point : std::filesystem::path(text).u32string())
        points += point == U'\n' ? U"\r\n" : std::u32string(1, point);
    std::string bytes;
    for (const char32_t point : points)
        for (int i = 0; i < width; ++i)
            bytes += static_cast<char>(point >> (8 * (isBigEndian ? width - 1 - i : i)));
    return bytes;
}

std::string errorOf(const std::string& yaml) {
    try {
        Program::parse(yaml, "k.yaml");
    } catch (const Error& error) {
        return error.what();
    }
    return "no error";
}

} // namespace

TEST_CASE("UTF-16 and UTF-32 are read, and their errors have their place") {
    const int width = GENERATE(2, 4);
    const bool isBigEndian = GENERATE(false, true), hasMark = GENERATE(false, true);
    CAPTURE(width, isBigEndian, hasMark);
    checkSame(encoded(plain, width, isBigEndian, hasMark));
    const std::string wrong = std::string(plain).replace(plain.find("a * 2"), 5, "2 * b");
    CHECK_THAT(errorOf(encoded(wrong, width, isBigEndian, hasMark)), Contains("k.yaml:7:11") && Contains("y = 2 * b"));
    CHECK_THAT(errorOf(encoded(plain + std::string(600'000, '#'), width, isBigEndian, hasMark)), Contains("1 MiB"));
}

TEST_CASE("the styles in which PyYAML writes are read") {
    // By default, with a narrow width, with default_style='"', and canonical.
    checkSame(R"(compute: 'a = x + 1

  y = a * 2

  '
inputs:
  x: list f32[n]
name: "gr\xF6\xDFe"
outputs:
- y
sample:
  n:
  - 2
  x:
    values:
    - - 1
      - 2
)");
    checkSame(R"({compute: "a = x +\
    \ 1 # \u4E0D\n\ny = a\
    \ * 2\n", inputs: {x: 'list
      f32[n]'}, name: größe, outputs: [y], sample: {n: [2], x: {values: [[1, 2]]}}}
)");
    checkSame(R"("compute": "a = x + 1\ny = a * 2\n"
"inputs":
  "x": "list f32[n]"
"layouts": !!null "null"
"name": "größe"
"outputs": ["y"]
"sample": {"n": [!!int "2"], "x": {"values": [[!!float "1.0", !!int "2"]]}}
)");
    checkSame(R"(%YAML 1.1
---
!!map {
  ? !!str "compute"
  : !!str "y = (x + 1) * 2\n",
  ? !!str "inputs"
  : !!map {
    ? !!str "x"
    : !!str "list f32[n]",
  },
  ? !!str "name"
  : !!str "größe",
  ? !!str "outputs"
  : !!seq [
    !!str "y",
  ],
  ? !!str "sample"
  : {n: [2], x: {values: [[1, 2]]}}
}
...
)");
}

TEST_CASE("folded lines are one line, and an error in them says so") {
    const std::string start = "inputs: {x: 'f32[1]'}\noutputs: y\nsample: {x: {values: [3]}}\n";
    CHECK(Case(start + "compute: >\n  y = x * x\n  - x\n").reference().values("y") == Values{6});
    for (const char* style : {">", ""})
        CHECK_THAT(errorOf(start + "compute: " + style + "\n  a = x\n  y = a\n"), Contains("write 'compute: |'"));
    CHECK_THAT(errorOf(start + "compute: |\n  a = x\n  y = = a\n"), Contains("k.yaml:6:7") && !Contains("joined"));
    CHECK_THAT(errorOf(start + R"(compute: !!str "n = x\n\n\n\n\n\ny = nn")"), Contains("k.yaml:4:38"));
}

TEST_CASE("aliases and merge keys are written out, up to a limit") {
    const Case c(R"(
inputs: {x: &floats "list f32[n]", z: *floats, w: "list f32[m]"}
compute: y = x + z + w.sum()
outputs: y
sample:
  n: &sizes [2]
  m: *sizes
  x: &first {values: [[1, 2]], dtypes: [f32]}
  z: {<<: *first, values: [[10, 20]]}
  w: {<<: [*first]}
)");
    CHECK(c.reference().values("y") == Values{14, 25});

    std::string doubling = "- &a0 [1, 1]\n", deepening = doubling;
    for (int i = 1; i < 300; ++i) {
        const std::string start = "- &a" + std::to_string(i) + " [", before = "*a" + std::to_string(i - 1);
        doubling += start + before + ", " + before + "]\n";
        deepening += start + before + "]\n";
    }
    CHECK_THAT(errorOf(doubling), Contains("aliases repeat too much"));
    CHECK_THAT(errorOf(deepening), Contains("the limit is 200"));
}

TEST_CASE("a byte that is not UTF-8 matters only in a name") {
    checkSame("# gr\xf6\xdf\n" + plain);
    CHECK_THAT(errorOf("inputs: {gr\xf6\xdf: float}"), Contains("k.yaml:1:10") && Contains("0xf6 is not text"));
}
