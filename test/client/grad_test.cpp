#include "client/shell.hpp"

namespace tileroll::test {
TEST_CASE("grad prints a description that runs and exports") {
    const Shell shell;
    shell.folder.write(
        "scaled.yaml",
        "\xEF\xBB\xBFinputs: {x: 'f32[N]', w: 'f32[]', i: 'i64[N]'}\r\ncompute: y = w * x[i]\r\noutputs: [y]\r\n"
        "sample: {N: 3, w: {values: [2]}, x: {values: [1, 2, 3]}, i: {values: [2, 0, 2]}}\r\n");
    const std::string text = shell.succeed("grad scaled.yaml").out;
    CHECK_THAT(text, Catch::Contains("backward: [x, w]") && Catch::Contains("takes grad_y"));
    shell.folder.write("back.yaml", text);
    shell.succeed("run back.yaml --target cpu --check --set 'grad_y={values: [1, 10, 100]}' -o out.safetensors");
    CHECK(shell.read("out.safetensors") == std::map<std::string, Values>{{"grad_x", {20, 0, 202}}, {"grad_w", {313}}});
    CHECK_THAT(shell.succeed("export back.yaml --target cpu").out, Catch::Contains("scaled_backward.h"));

    CHECK_THAT(shell.succeed("grad scaled.yaml --of w").out, Catch::Contains("backward: [w]"));
    CHECK_THAT(shell.refusal(2, "grad scaled.yaml --of i"), Catch::Contains("not a float tensor"));
    CHECK_THAT(shell.refusal(2, "grad back.yaml"), Catch::Contains("second derivatives"));
}
} // namespace tileroll::test
