// Checkpoints as people have them: sharded, with metadata, or in another format.
#include "client/shell.hpp"

using namespace tileroll;
using namespace tileroll::test;
using Catch::Contains;

namespace {

using Tensors = std::map<std::string, Values>;

struct Checkpoints : Shell {
    Checkpoints() {
        folder.write("add.yaml", "{inputs: {p: 'list f32[n]', q: 'list f32[n]', k: list float = 1},"
                                 " compute: p += k * q, outputs: p}");
        save("whole", {{"a", {1}}, {"b", {2}}, {"c", {3}}}, {{"format", "pt"}, {"step", "\"7\""}});
        std::filesystem::create_directory(folder / "model");
        save("model/shard1", {{"b", {20}}, {"c", {30}}}, {{"format", "other"}});
        save("model/shard2", {{"a", {10}}});
        folder.write(
            "model/model.safetensors.index.json",
            R"({"metadata": {"total_size": 12}, "weight_map": {"c": "shard1", "a": "shard2", "b": "shard1"}})");
    }

    void save(const std::string& name, const Tensors& tensors, const Metadata& metadata = {}) const {
        std::vector<Tensor> owners;
        NamedTensors named;
        for (const auto& [key, values] : tensors)
            named.emplace_back(key, owners.emplace_back(tensorOf(DataType::F32, {std::ssize(values)}, values)));
        writeSafetensors(folder / name, named, metadata);
    }

    Tensors result(const std::string& inputs) const {
        succeed(run + inputs);
        return read("out");
    }

    const std::string run = "run add.yaml --target cpu -o out ";
    const std::string index = "model/model.safetensors.index.json";
    const Tensors sums{{"a", {11}}, {"b", {22}}, {"c", {33}}};
};

} // namespace

TEST_CASE_METHOD(Checkpoints, "lists are paired by name, in whatever order their shards come") {
    CHECK(result("--input p=whole --input q=model/shard1 --input q=model/shard2") == sums);
    CHECK(result("--input q=model/shard1 --input p=whole --input q=model/shard2") == sums);
    CHECK(result("--input p=model/shard1 --input p=model/shard2 --input q=whole") == sums);
    CHECK(result("--input p=whole --input q=whole --input k=model/shard1 --input k=model/shard2") ==
          Tensors{{"a", {11}}, {"b", {42}}, {"c", {93}}});

    save("grads1", {{"state.c.grad", {30}}});
    save("grads2", {{"state.a.grad", {10}}, {"state.b.grad", {20}}});
    CHECK(result("--input p=whole --input q=grads1 --input q=grads2") == sums);
    save("numbered", {{"q.0", {10}}, {"q.1", {20}}, {"q.2", {30}}});
    CHECK(result("--input p=whole --input q=numbered") == sums);
}

TEST_CASE_METHOD(Checkpoints, "lists whose names differ are refused") {
    save("other", {{"a", {1}}, {"b", {2}}, {"d", {3}}});
    CHECK_THAT(refusal(2, run + "--input p=whole --input q=other"), Contains("'p' has a tensor 'c' that 'q' lacks"));
    CHECK_THAT(refusal(2, run + "--input p=model/shard1 --input q=whole"), Contains("'q' has a tensor 'a'"));
    CHECK_THAT(refusal(2, run + "--input p=whole --input q=whole --input q=model/shard2"), Contains("another 'a'"));
    save("layer0", {{"layer0.w", {1}}, {"layer0.b", {2}}});
    save("layer1", {{"layer1.w", {1}}, {"layer1.b", {2}}});
    CHECK_THAT(refusal(2, run + "--input p=layer0 --input q=layer1"), Contains("'layer0.b'"));
}

TEST_CASE_METHOD(Checkpoints, "a checkpoint that is updated in place keeps its metadata") {
    const Metadata before = TensorFile(folder / "whole").metadata();
    REQUIRE(before.size() == 2);
    succeed("run add.yaml --target cpu --input q=" + index + " --input p=whole -o whole");
    CHECK(read("whole") == sums);
    CHECK(TensorFile(folder / "whole").metadata() == before);

    save("named", {{"p.0", {1}}, {"q.0", {2}}}, before);
    succeed("run add.yaml --target cpu --input named -o named");
    CHECK(TensorFile(folder / "named").metadata() == before);
}

TEST_CASE_METHOD(Checkpoints, "an index stands for its shards") {
    CHECK(result("--input p=" + index + " --input q=whole") == sums);
    CHECK(TensorFile(folder / "out").metadata() == Metadata{{"format", "other"}});
    folder.write("two.yaml", "{inputs: {a: 'f32[n]', c: 'f32[n]'}, compute: y = a + c, outputs: y}");
    succeed("run two.yaml --target cpu -o out --input " + index);
    CHECK(read("out") == Tensors{{"y", {40}}});

    CHECK_THAT(refusal(2, "run add.yaml --input q=whole --input p=" + index + " -o " + index), Contains("index"));
    folder.write("config.json", R"({"layers": 3})");
    CHECK_THAT(refusal(2, run + "--input config.json"), Contains("config.json") && Contains("weight_map"));
    save("model/shard2", {{"z", {10}}});
    CHECK_THAT(refusal(2, run + "--input " + index), Contains("'a' in model/shard2"));
    std::filesystem::remove(folder / "model/shard2");
    CHECK_THAT(refusal(2, run + "--input " + index), Contains("model/shard2: No such file"));
}

TEST_CASE_METHOD(Checkpoints, "a file of another format is called what it is") {
    const std::string zip = "PK\3\4" + std::string(26, '\0');
    const std::pair<std::string, std::string> cases[] = {
        {zip + "arr_0.npy", ".npz"},
        {zip + "model/data.pkl", "PyTorch"},
        {"\x80\2\x8a\nl\xfc\x9c", "PyTorch"},
        {"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n", "git lfs pull"},
        {std::string("GGUF\3\0\0\0\1", 9), "GGUF"},
        {"<!DOCTYPE html>", "web page"},
        {"", "empty"},
        {"just some words", "not a safetensors file"}};
    for (const auto& [contents, name] : cases) {
        folder.write("weights", contents);
        CHECK_THAT(refusal(2, run + "--input p=weights"), Contains("weights: ") && Contains(name));
    }
}

TEST_CASE_METHOD(Checkpoints, "a tensor that does not fit is called by its name") {
    const Tensor real = tensorOf(DataType::F32, {1}, {1}), whole = tensorOf(DataType::I64, {1}, {1});
    writeSafetensors(folder / "mixed", {{"a", real}, {"b", whole}, {"c", real}});
    CHECK_THAT(refusal(2, run + "--input p=whole --input q=mixed"), Contains("i64") && Contains("'b' in mixed"));
    save("longer", {{"a", {1}}, {"b", {2}}, {"c", {3, 4}}});
    CHECK_THAT(refusal(2, run + "--input p=whole --input q=longer"), Contains("'c' in longer"));
}
