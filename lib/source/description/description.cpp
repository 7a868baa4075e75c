#include "description/description.hpp"

#include "description/blocks.hpp"
#include "description/interface.hpp"
#include "gradients/backward.hpp"
#include "support/nearest_name.hpp"
#include "support/stack.hpp"
#include "support/utf8.hpp"

#include <algorithm>
#include <cerrno>
#include <fmt/format.h>
#include <fstream>

namespace tileroll {
namespace language {
namespace {

class Reader {
public:
    Reader(const std::string& fileName, std::string_view text)
        : document_(fileName.empty() ? "kernel.yaml" : fileName, text) {
        if (root_.kind != Yaml::Kind::Map)
            source_.fail(root_.offset, "a description is a YAML map with the keys inputs, compute and outputs");
        expectKeys(source_, root_,
                   {"name", "inputs", "compute", "outputs", "layouts", "schedule", "sample", "backward"});
        name_ = root_.find("name") ? namesIn(block("name"), "the kernel's name")
                                   : std::filesystem::path(fileName).stem().string();
        if (name_.empty())
            name_ = "kernel";
    }

    Description read() {
        readLayouts();
        const std::vector<InputText> inputs = readInputs();
        ir::Builder builder(name_);
        Names names;
        Interface interface(builder, names, source_, inputs);
        const std::vector<Syntax> statements = readCompute();
        Evaluator evaluator(builder, names, source_);
        for (const Syntax& statement : statements)
            evaluator.run(statement);
        addOutputs(builder, interface, evaluator, names);

        auto program =
            std::make_shared<ir::Program>(source_.at(block("outputs").offset, [&] { return builder.finish(); }));
        if (root_.find("backward"))
            *program = backwardOf(*program);
        program->schedule = readSchedule(source_, block("schedule"));
        Sample sample = readSample(source_, block("sample"), *program);
        for (const InputText& text : inputs) {
            if (!text.layout)
                continue;
            const Interface::Input& input = *interface.input(text.name.text);
            TensorSample& tensor = sample.tensors[text.name.text];
            for (const Axis& axis : input.logical.shape)
                tensor.logicalShape.push_back(builder.settled(axis.size));
            tensor.physicalIndex = input.layout->physicalIndex();
        }
        return {Program(std::move(program)), std::move(sample)};
    }

private:
    const Yaml& block(std::string_view key) const {
        static const Yaml nothing;
        const Yaml* found = root_.find(key);
        return found ? *found : nothing;
    }

    ir::Program backwardOf(const ir::Program& program) const {
        const Yaml& list = block("backward");
        std::vector<std::string> inputs;
        for (const Yaml& input : elementsOf(source_, list, "a list of inputs"))
            inputs.push_back(namesIn(input, "a name"));
        return source_.at(list.offset, [&] {
            return gradients::differentiate(program, inputs, gradients::CostlyValues::ComputeAgain).backward;
        });
    }

    /// As `textOf`, for text that goes into generated source and tensor files.
    const std::string& namesIn(const Yaml& node, std::string_view what) const {
        for (std::string_view rest = textOf(source_, node, what); !rest.empty();
             rest.remove_prefix(characterLength(rest)))
            if (characterLength(rest) == 0)
                source_.fail(node.offset, fmt::format("the byte 0x{:02x} is not text; save the file as UTF-8",
                                                      static_cast<unsigned char>(rest.front())));
        return node.text;
    }

    std::optional<Word> layoutOf(const std::string& name) const {
        const auto found = layouts_.find(name);
        return found == layouts_.end() ? std::nullopt : std::optional(found->second);
    }

    std::vector<Yaml> outputs() const {
        const Yaml& list = block("outputs");
        if (list.kind == Yaml::Kind::Null || (list.kind == Yaml::Kind::List && list.children.empty()))
            source_.fail(list.offset, "the description stores nothing; name its results, as in 'outputs: [y]'");
        return elementsOf(source_, list, "a list of names");
    }

    void readLayouts() {
        const Yaml& map = block("layouts");
        expectMap(source_, map, "names with their layouts, as in {y: nhwc}");
        if (map.keys.empty())
            return;
        std::set<std::string> known;
        for (const std::vector<Yaml>& group : {block("inputs").keys, outputs()})
            for (const Yaml& name : group)
                known.insert(name.text);
        for (std::size_t i = 0; i < map.keys.size(); ++i) {
            const Yaml &key = map.keys[i], &tag = map.children[i];
            if (!known.contains(key.text))
                source_.fail(key.offset, inQuotes(key.text) + " is not an input or an output" +
                                             suggestion(key.text, {known.begin(), known.end()}));
            layouts_[key.text] = {textOf(source_, tag, "a format tag such as nChw16c"), tag.offset};
        }
    }

    /// A scalar's text follows its tag and its anchor, and that of a block starts on the line after its `|`.
    Excerpt excerptOf(const Yaml& node) const {
        const std::string& text = source_.text();
        std::size_t start = node.offset;
        while (text[start] == '!' || text[start] == '&')
            start = std::min(text.find_first_not_of(" \n", text.find_first_of(" \n", start)), text.size());
        return {source_, text[start] == '|' || text[start] == '>' ? text.find('\n', start) : start, node.text};
    }

    std::vector<InputText> readInputs() const {
        const Yaml& map = block("inputs");
        expectMap(source_, map, "a line 'name: declaration' for each input");
        std::vector<InputText> inputs;
        for (std::size_t i = 0; i < map.keys.size(); ++i) {
            const Yaml &key = map.keys[i], &declaration = map.children[i];
            namesIn(key, "a name");
            namesIn(declaration, "a declaration such as f32[N] or float");
            inputs.push_back(
                {{key.text, key.offset}, parseDeclaration(source_, excerptOf(declaration)), layoutOf(key.text)});
        }
        return inputs;
    }

    std::vector<Syntax> readCompute() const {
        const Yaml& node = block("compute");
        if (node.kind == Yaml::Kind::Null)
            return {};
        textOf(source_, node, "'|' and then a statement on each line");
        const Excerpt excerpt = excerptOf(node);
        try {
            return parseStatements(source_, excerpt);
        } catch (const PlacedError& error) {
            if (!joinsLines(excerpt))
                throw;
            throw PlacedError(fmt::format(
                "{}\nYAML has joined these lines into one; write 'compute: |' to keep them apart", error.what()));
        }
    }

    bool joinsLines(const Excerpt& excerpt) const {
        const std::size_t first = excerpt.text.find_first_not_of(" \n"), last = excerpt.text.find_last_not_of(" \n");
        return excerpt.text.find('\n', first) > last && first != std::string::npos &&
               source_.text().find('\n', excerpt.offsets[first]) < excerpt.offsets[last];
    }

    void addOutputs(ir::Builder& builder, Interface& interface, Evaluator& evaluator, const Names& names) const {
        for (const Yaml& output : outputs()) {
            const std::string& name = namesIn(output, "a name");
            const auto found = names.find(name);
            if (found == names.end())
                source_.fail(output.offset, "the output " + inQuotes(name) + " is never assigned" +
                                                (name.find(',') == std::string::npos ? suggestionAmong(names, name)
                                                                                     : "; put a list in brackets"));
            std::optional<ir::Layout> layout;
            const auto* tensor = found->second.as<ir::Tensor>();
            if (const auto tag = layoutOf(name); tag && tensor && !interface.input(name))
                layout = source_.at(tag->offset, [&] { return ir::Layout(tag->text, tensor->shape); });
            evaluator.at(output.offset, [&] { interface.addOutput(builder, name, found->second, layout); });
        }
    }

    const YamlDocument document_;
    const Source& source_ = document_.source;
    const Yaml& root_ = document_.root;
    std::string name_;
    std::map<std::string, Word> layouts_;
};

} // namespace
} // namespace language

Description parseDescription(std::string_view yaml, const std::string& fileName) {
    std::optional<Description> description;
    withStackRoom([&] { description = language::Reader(fileName, yaml).read(); });
    return std::move(*description);
}

Description loadDescription(const std::filesystem::path& file) {
    // One byte more than the limit shows that a file passes it, without reading the rest.
    std::string text(language::maxSourceBytes + 1, '\0');
    std::ifstream stream(file, std::ios::binary);
    stream.read(text.data(), std::ssize(text));
    if (!stream.is_open() || stream.bad())
        throw Error(fmt::format("cannot read {}: {}", file.string(), std::generic_category().message(errno)));
    text.resize(static_cast<std::size_t>(stream.gcount()));
    return parseDescription(text, file.string());
}

Program Program::load(const std::filesystem::path& file) {
    return loadDescription(file).program;
}

Program Program::parse(std::string_view yaml, const std::string& fileName) {
    return parseDescription(yaml, fileName).program;
}

} // namespace tileroll
