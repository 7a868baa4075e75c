#include "client/shell.hpp"

#include <fmt/format.h>

namespace tileroll::test {

TEST_CASE_METHOD(Shell, "a long chain of statements needs no large stack") {
    const std::string statement = GENERATE("y = y * y - 0.5", "y = where(y > 3, x, y).T", "s = s * s - 0.5");
    std::string compute = "  y = x\n";
    for (int i = 0; i < 4000; ++i)
        compute += "  " + statement + "\n";
    folder.write(
        "k.yaml",
        fmt::format("inputs: {{x: 'f32[4, 4]', s: float}}\ncompute: |\n{}  z = y + s\noutputs: [z]\n", compute));
    CHECK_THAT(succeed("emit k.yaml --target cpu", "ulimit -s 256;").out, Catch::Contains("z_data"));
}

#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__) // Their shadow memory is terabytes.
TEST_CASE_METHOD(Shell, "a run fits in 500 MB of address space") {
    CHECK_THAT(succeed("run " TILEROLL_SOURCE_DIR "/examples/yolo_head.yaml --target cpu --check",
                       "ulimit -v 500000; OMP_NUM_THREADS=2")
                   .out,
               Catch::Contains("check passed"));
}
#endif

} // namespace tileroll::test
