#include "support/random_program.hpp"

#include "reference/symbols.hpp"
#include "sections/temporaries.hpp"
#include "support/random_statement.hpp"
#include "workload/sample.hpp"

#include <tileroll/error.hpp>

#include <algorithm>
#include <cstdlib>
#include <fmt/format.h>
#include <fmt/ranges.h>

namespace tileroll::test {
namespace {

using Lines = std::vector<std::string>;

bool mentions(const std::string& text, const std::string& word) {
    const auto isLetter = [&](std::size_t at) { return at < text.size() && std::isalnum(text[at]) != 0; };
    for (std::size_t at = 0; (at = text.find(word, at)) != std::string::npos; ++at)
        if (!isLetter(at - 1) && !isLetter(at + word.size()))
            return true;
    return false;
}

/// A description in parts. What nothing mentions is left out of its text.
struct Parts {
    std::map<std::string, std::string> inputs{};
    Lines statements{};
    Lines outputs{};
    std::map<std::string, std::string> layouts{};
    Lines schedule{};
    std::map<std::string, std::string> sample{};

    std::string toYaml() const {
        std::string compute;
        for (const std::string& statement : statements)
            for (const char letter : '\n' + statement)
                compute += letter == '\n' ? "\n  " : std::string(1, letter);
        std::string declared;
        for (const auto& [name, declaration] : inputs)
            if (name == "x0" || mentions(compute, name))
                declared += fmt::format("\n  {}: {}", name, declaration);
        const auto block = [&](const char* key, const std::map<std::string, std::string>& entries) {
            std::string text;
            for (const auto& [name, entry] : entries)
                if (mentions(declared + compute, name) || (name == "items" && mentions(declared, "list")))
                    text += fmt::format("\n  {}: {}", name, entry);
            return text.empty() ? text : key + text + '\n';
        };
        return fmt::format("inputs:{}\ncompute: |{}\noutputs: [{}]\n{}schedule: {{{}}}\n{}", declared, compute,
                           fmt::join(outputs, ", "), block("layouts:", layouts), fmt::join(schedule, ", "),
                           block("sample:", sample));
    }
};

/// Over all items, and as if every piece of a split on the device had its whole axis.
std::int64_t elementsOf(const ir::Value& value, reference::Symbols& symbols) {
    std::int64_t total = 0;
    for (std::size_t item = 0; item < (value.perItem ? symbols.items() : 1); ++item) {
        std::int64_t elements = 1;
        for (const Expr& size : value.shape)
            elements *= symbols.integer(sections::plannedBound(size), item);
        total += elements;
    }
    return total;
}

class Generator {
public:
    Generator(std::uint64_t seed, std::int64_t mostElements) : dice_(seed), mostElements_(mostElements) {}

    std::string generate() {
        while (!declareInputs() || !describeInputs()) {
        }
        const std::size_t inputs = known_.size();
        for (int wanted = dice_.between(1, 8), tries = 0; wanted > 0 && (tries < 40 || known_.size() == inputs);
             ++tries)
            wanted -= addStatement() ? 1 : 0;
        chooseOutputs(inputs);
        for (std::size_t input = 0; input < inputs; ++input)
            if (dice_.percent(25))
                addUpdate(known_[input]);
        for (const Buffer& tensor : known_)
            if (dice_.percent(8))
                addLayout(tensor);
        chooseSchedule();
        return parts_.toYaml();
    }

private:
    /// The last output, if the description is valid, its sample fits it, and no value is too large.
    std::optional<Buffer> attempt(const Parts& parts) {
        try {
            const std::string yaml = parts.toYaml();
            const Description description = parseDescription(yaml);
            const ir::Program& program = description.program.ir();
            const std::string key =
                yaml.substr(0, yaml.find("compute:")) + yaml.substr(yaml.find(']', yaml.find("outputs:")));
            if (!samples_.contains(key))
                samples_[key] = sampleInputs(program, description.sample);
            reference::Symbols symbols(program, samples_[key], reference::Mode::Nominal);
            for (const ir::Value& value : program.values)
                if (elementsOf(value, symbols) > mostElements_)
                    return {};
            return program.buffers[program.outputs.back().buffer];
        } catch (const Error&) {
            return {};
        }
    }

    int randomSize() {
        if (dice_.percent(4))
            return 0;
        if (dice_.percent(std::min<int>(40, static_cast<int>(mostElements_ / 100))))
            return dice_.pick({16, 17, 31, 32, 33, 48, 64, 65, 100, 130, 256, 300});
        return dice_.pick({1, 2, 2, 3, 4, 4, 5, 6, 7, 8, 12});
    }

    template <class Make>
    std::string listOf(int count, const Make& make) {
        Lines entries;
        for (int k = 0; k < count; ++k)
            entries.push_back(fmt::format("{}", make()));
        return fmt::format("[{}]", fmt::join(entries, ", "));
    }

    Lines randomShape(bool isList) {
        Lines shape(dice_.pick({0, 1, 1, 2, 2, 2, 2, 2, 3, 3, 3, 4, 5}));
        for (std::string& size : shape)
            size =
                isList && dice_.percent(35)
                    ? dice_.pick({"M", "M", "N", "2 * M"})
                    : dice_.pick({"A", "A", "B", "B", "C", "E", "2 * A", "A * B", "B + 1", "1", "2", "3", "6", "32"});
        if (!shape.empty() && dice_.percent(10))
            shape[0] = isList ? "*S" : "*R";
        return shape;
    }

    void chooseSizes(int items) {
        largest_ = {{"1", 1}, {"2", 2}, {"3", 3}, {"6", 6}, {"32", 32}, {"E", items}};
        const auto sizeFor = [&](const std::string& symbol) {
            const int size = randomSize();
            largest_[symbol] = std::max<double>(largest_[symbol], size);
            return size;
        };
        const auto starFor = [&](const std::string& star) {
            std::vector<int> sizes(dice_.below(4));
            std::ranges::generate(sizes, [&] { return randomSize(); });
            largest_[star] =
                std::max(largest_[star], std::accumulate(sizes.begin(), sizes.end(), 1.0, std::multiplies<>()));
            return fmt::format("[{}]", fmt::join(sizes, ", "));
        };
        for (const char* symbol : {"A", "B", "C"})
            parts_.sample[symbol] = std::to_string(sizeFor(symbol));
        for (const char* symbol : {"M", "N"})
            parts_.sample[symbol] =
                dice_.percent(25) ? std::to_string(sizeFor(symbol)) : listOf(items, [&] { return sizeFor(symbol); });
        parts_.sample["R"] = starFor("*R");
        parts_.sample["S"] = listOf(items, [&] { return starFor("*S"); });
        largest_.insert({{"2 * M", 2 * largest_["M"]}, {"2 * A", 2 * largest_["A"]}});
        largest_.insert({{"A * B", largest_["A"] * largest_["B"]}, {"B + 1", largest_["B"] + 1}});
    }

    /// False if one is too large.
    bool declareInputs() {
        parts_ = {};
        const int items = dice_.pick({0, 1, 2, 2, 2, 3, 3, 3, 3, 3, 4, 4, 5, 5, 9});
        chooseSizes(items);
        parts_.sample.insert({{"items", std::to_string(items)}, {"E", std::to_string(items)}, {"alpha", "0.75"}});
        parts_.sample.insert({{"index", "{min: -1, max: 6}"}, {"flag", dice_.pick({"true", "false"})}});
        parts_.sample["counts"] = fmt::format("{{min: -1, max: {}}}", dice_.pick({1, 3, 20}));
        parts_.inputs = {{"alpha", "float"}, {"flag", "bool"}, {"index", "i32[C]"}, {"counts", "i32[E]"}};

        bool isList = dice_.percent(60);
        Lines shape = randomShape(isList);
        for (int input = 0, count = dice_.between(1, 3); input < count; ++input) {
            if (input > 0 && dice_.percent(35)) {
                isList = dice_.percent(40);
                shape = randomShape(isList);
            }
            double elements = 1;
            for (const std::string& size : shape)
                elements *= std::max(largest_[size], 1.0);
            if (elements > static_cast<double>(mostElements_))
                return false;
            const std::string name = "x" + std::to_string(input);
            Lines types{randomType(dice_)};
            if (dice_.percent(12)) {
                types.push_back(randomType(dice_));
                parts_.sample[name] = "{dtypes: " + listOf(isList ? items : 1, [&] { return dice_.pick(types); }) + "}";
            }
            parts_.inputs[name] =
                fmt::format("{}{}[{}]", isList ? "list " : "", fmt::join(types, "|"), fmt::join(shape, ", "));
        }
        return true;
    }

    bool describeInputs() {
        known_.clear();
        for (const auto& [name, declaration] : parts_.inputs) {
            if (name[0] != 'x')
                continue;
            Parts trial = parts_;
            trial.statements = {"probe = " + name};
            trial.outputs = {"probe"};
            const std::optional<Buffer> input = attempt(trial);
            if (!input)
                return false;
            known_.push_back(*input);
            known_.back().name = name;
        }
        return true;
    }

    bool keepIfValid(const Parts& trial) {
        const bool isValid = attempt(trial).has_value();
        if (isValid)
            parts_ = trial;
        return isValid;
    }

    bool addStatement() {
        const std::string target = "t" + std::to_string(parts_.statements.size());
        Parts trial = parts_;
        trial.statements.push_back(randomStatement(dice_, target, known_));
        trial.outputs = {target};
        const std::optional<Buffer> result = attempt(trial);
        if (result) {
            parts_ = trial;
            known_.push_back(*result);
        }
        return result.has_value();
    }

    /// All that nothing uses, and a few more.
    void chooseOutputs(std::size_t inputs) {
        parts_.outputs.clear();
        for (std::size_t k = inputs; k < known_.size(); ++k) {
            const auto uses = [&](const std::string& statement) { return mentions(statement, known_[k].name); };
            if (std::ranges::count_if(parts_.statements, uses) == 1 || dice_.percent(15))
                parts_.outputs.push_back(known_[k].name);
        }
    }

    void addUpdate(const Buffer& input) {
        for (int tries = 0; tries < 4; ++tries) {
            Parts trial = parts_;
            trial.statements.push_back(randomUpdate(dice_, input, known_));
            trial.outputs.push_back(input.name);
            if (keepIfValid(trial))
                return;
        }
    }

    void addLayout(const Buffer& tensor) {
        std::string tag;
        std::string blocks;
        for (const int axis : dice_.permutation(tensor.shape.size())) {
            const char letter = static_cast<char>('a' + axis);
            const bool isBlocked = dice_.percent(35);
            tag += isBlocked ? static_cast<char>('A' + axis) : letter;
            if (isBlocked)
                blocks += std::to_string(dice_.pick({2, 3, 4, 8, 16})) + letter;
        }
        Parts trial = parts_;
        trial.layouts[tensor.name] = tag + blocks;
        keepIfValid(trial);
    }

    void chooseSchedule() {
        const Lines choices[] = {{"persistent: false"},
                                 {"workgroups: 1", "workgroups: 3", "workgroups: 7", "workgroups: 1000"},
                                 {"tile_order: strided", "tile_order: blocked", "tile_order: dynamic"},
                                 {"workgroup_size: 64", "workgroup_size: 128"},
                                 {"vector: 1", "vector: 2", "vector: 4"},
                                 {"stream_k: true"}};
        for (const Lines& choice : choices)
            if (dice_.percent(choice.size() == 1 ? 10 : 22))
                parts_.schedule.push_back(dice_.pick(choice));
        if (std::ranges::count(parts_.schedule, "persistent: false") != 0)
            std::erase_if(parts_.schedule, [](const std::string& entry) {
                return entry.starts_with("workgroups") || entry.starts_with("tile_order") ||
                       entry.starts_with("stream_k");
            });
    }

    Dice dice_;
    std::int64_t mostElements_;
    Parts parts_;
    std::vector<Buffer> known_;
    /// For each size that a declaration may have, the most that it is for any item.
    std::map<std::string, double> largest_;
    /// By the text that decides them.
    std::map<std::string, HostArguments> samples_;
};

std::uint64_t numberIn(const char* variable, std::uint64_t otherwise) {
    const char* text = std::getenv(variable);
    return text != nullptr ? std::stoull(text) : otherwise;
}

} // namespace

RandomProgram randomProgram(std::uint64_t seed, std::int64_t mostElements) {
    const std::string yaml = Generator(seed, mostElements).generate();
    return {yaml, parseDescription(yaml), seed};
}

std::vector<std::uint64_t> randomSeeds(std::uint64_t count) {
    std::vector<std::uint64_t> seeds(numberIn("TILEROLL_RANDOM_COUNT", count));
    std::iota(seeds.begin(), seeds.end(), numberIn("TILEROLL_RANDOM_FIRST", 0));
    return seeds;
}

} // namespace tileroll::test
