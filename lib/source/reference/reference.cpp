#include "reference/reference.hpp"

#include "program/index_counts.hpp"
#include "reference/interpreter.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace tileroll::reference {
namespace {

constexpr std::size_t mostFaults = 8;

std::string show(DataType type, Key key) {
    if (!isFloat(type))
        return std::to_string(key);
    return type == DataType::F64 ? fmt::format("{}", realOf(key)) : fmt::format("{}", static_cast<float>(realOf(key)));
}

std::string show(DataType type, Range range) {
    return range.isExact() ? show(type, range.low) : show(type, range.low) + " to " + show(type, range.high);
}

/// An element of an output that may hold anything, with what it does hold.
struct Unbounded {
    std::size_t position;
    Key value;
};

/// What is wrong with `got`, or nothing.
std::string compare(const Result& expected, const TensorView& got, Verdict& verdict,
                    std::vector<Unbounded>& unbounded) {
    if (got.type != expected.type || got.shape != expected.array.shape)
        return fmt::format("is {}, expected {}", describe(got),
                           describe({.type = expected.type, .shape = expected.array.shape}));
    const Range unknown = got.type == DataType::Bool ? exactly(-1) : anything(got.type);
    std::int64_t wrong = 0;
    std::string first;
    Odometer at(got);
    for (std::size_t position = 0; const Range allowed : expected.array.elements) {
        const char* element = elementAt(got, at.offset());
        // A stored bool is 0 or 1, and no other byte.
        const Key value = load(got.type == DataType::Bool ? DataType::U8 : got.type, element).low;
        if (allowed == unknown)
            unbounded.push_back({position, value});
        if (!allowed.contains(value) && wrong++ == 0)
            first = fmt::format("at [{}] it is {}, expected {}", fmt::join(at.position(), ", "), show(got.type, value),
                                show(got.type, allowed));
        at.advance();
        ++position;
    }
    verdict.elements += elementCount(got);
    verdict.unjudged += std::ssize(unbounded);
    return wrong == 0 ? "" : fmt::format("has {} of {} elements wrong; {}", wrong, elementCount(got), first);
}

} // namespace

HostArguments run(const ir::Program& program, const Arguments& inputs) {
    HostArguments outputs;
    for (const ir::Output& output : program.outputs)
        outputs.tensors.try_emplace(program.buffers[output.buffer].name);
    Symbols symbols(program, inputs, Mode::Nominal);
    interpret(program, symbols, [&](const Result& result) {
        const Tensor tensor = Tensor::allocate(result.type, result.array.shape);
        for (std::int64_t i = 0; const Range element : result.array.elements)
            store(tensor.type, elementAt(tensor, i++), element.low);
        outputs.add(result.buffer.name, tensor);
    });
    return outputs;
}

Verdict check(const ir::Program& program, const Arguments& inputs, const Arguments& results) {
    Verdict verdict;
    std::map<std::pair<std::string, std::size_t>, std::vector<Unbounded>> unbounded;
    Symbols symbols(program, inputs, Mode::Tolerant);
    interpret(program, symbols, [&](const Result& expected) {
        const std::string& name = expected.buffer.name;
        const auto found = results.tensors.find(name);
        const bool isMissing = found == results.tensors.end() || found->second.size() <= expected.item;
        const std::string fault =
            isMissing ? "is missing"
                      : compare(expected, found->second[expected.item], verdict, unbounded[{name, expected.item}]);
        if (!fault.empty() && verdict.faults.size() < mostFaults)
            verdict.faults.push_back(expected.buffer.perItem ? fmt::format("{}.{} {}", name, expected.item, fault)
                                                             : fmt::format("{} {}", name, fault));
    });
    if (verdict.unjudged > 0) {
        Symbols plain(program, inputs, Mode::Nominal);
        interpret(program, plain, [&](const Result& expected) {
            for (const auto& [position, value] : unbounded[{expected.buffer.name, expected.item}])
                verdict.unjudged -= expected.array.elements[position].low == value ? 1 : 0;
        });
    }
    return verdict;
}

std::int64_t countMultiplyAdds(const ir::Program& program, const Arguments& inputs) {
    Symbols symbols(program, inputs, Mode::Nominal);
    interpret(program, symbols, {});
    std::int64_t count = 0;
    for (const ir::Value& value : program.values)
        if (std::holds_alternative<ir::Product>(value.operation))
            for (std::size_t item = 0; item < (value.perItem ? symbols.items() : 1); ++item)
                count += byteCount(symbols.shapeOf(value, item), 1) *
                         symbols.shapeOf(program[value.operands[0]], item).back();
    return count;
}

IndicesOutside countIndicesOutside(const ir::Program& program, const Arguments& inputs) {
    const ir::IndexCounts counts = ir::indexCountsOf(program);
    IndicesOutside found;
    if (counts.places.empty())
        return found;
    Arguments own = inputs;
    std::erase_if(own.tensors, [&](const auto& entry) {
        return std::ranges::count(counts.program.buffers, entry.first, &Buffer::name) == 0;
    });
    const HostArguments results = run(counts.program, own);
    for (std::size_t place = 0; place < counts.places.size(); ++place) {
        const std::int64_t count = load(DataType::I64, results.tensors.at(counts.outputFor(place)).front().data).low;
        found.count += count;
        if (count > 0)
            found.messages.push_back(counts.describe(place, count));
    }
    return found;
}

} // namespace tileroll::reference
