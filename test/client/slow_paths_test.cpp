#include "client/shell.hpp"

using namespace tileroll;
using namespace tileroll::test;
using Catch::Contains;

namespace {

struct Explainer : Shell {
    std::string explained(const std::string& inputs, const std::string& value, const std::string& options) const {
        folder.write("d.yaml", "inputs: {" + inputs + "}\ncompute: |\n  y = " + value + "\noutputs: [y]\n");
        return succeed("explain d.yaml " + options).out;
    }
};

} // namespace

TEST_CASE_METHOD(Explainer, "explain names the items whose short axis has no size class, and the way to one") {
    const auto with = [&](const std::string& options) {
        return explained("x: 'list f32[M, N]', s: 'list f32[M]'", "x * s[:, None]",
                         "--target cpu --set 'M=[900, 900, 900, 100000]' --set 'N=[500, 2, 5, 3]' " + options);
    };
    CHECK_THAT(with(""), Contains("section y: items 1, 2 take the path vector") && Contains("in item 1, with N = 2") &&
                             Contains("takes 65536 elements"));
    CHECK_THAT(with("--schedule size_classes=false"),
               Contains("items 1, 2, 3 take") && Contains("size_classes: false"));
    CHECK_THAT(with("--schedule size_classes=1"), Contains("slow paths for these inputs: none"));
    CHECK_THAT(with("--json"), Contains(R"("slow_paths": [{"section": "y", "path": "vector", "items": [1, 2])"));
}

TEST_CASE_METHOD(Explainer, "explain says what keeps an item from a GPU's vectors") {
    const std::string text = explained("x: 'list f32[M, N]', b: 'list f32[N]'", "x + b",
                                       "--arch sm_90 --set 'M=[64, 64]' --set 'N=[64, 67]'");
    CHECK_THAT(text, Contains("item 1 takes the path scalar") && Contains("N is 67") && Contains("16 bytes"));
}

TEST_CASE_METHOD(Explainer, "explain needs no sizes, and says that it then knows no slow paths") {
    CHECK_THAT(explained("x: 'f32[n]'", "x + 1", "--target cpu"),
               Contains("path vector") && Contains("slow paths are not known: ") && Contains("no value for n"));
}
