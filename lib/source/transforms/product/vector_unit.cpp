#include "transforms/product/vector_unit.hpp"

#include <algorithm>

namespace tileroll {
namespace {

// With `registers / 8` vectors, these fill three quarters of the registers.
constexpr int rowsInRegisters = 6;

int lanesFor(const KernelGraph& graph, DataType type) {
    const int lanes = graph.willHave(Property::Vectorised) ? graph.machine.vectorBytes / sizeOf(type) : 1;
    return graph.schedule.vector ? std::min(lanes, graph.schedule.vector) : lanes;
}

class RegisterBlocks {
public:
    RegisterBlocks(KernelGraph& graph, const op::Dot& dot)
        : graph_(graph), dot_(dot), type_(graph[dot.sums.storage].type), lanes_(lanesFor(graph, type_)) {}

    Block build() {
        const auto [rows, width] = dot_.block;
        // A last panel that is at most half full takes half the time.
        const int half = rows == rowsInRegisters && width > lanes_ ? width / 2 : 0;
        const Expr panels = ceilDiv(dot_.columns - half, width);
        Block all(graph_);
        inSteps(graph_, all, "row", dot_.rows, dot_.shape[0], dot_.block[0], [&](Block& row, const Expr& i) {
            inSteps(graph_, row, "panel", dot_.columns - half, dot_.shape[1], dot_.block[1],
                    [&](Block& body, const Expr& j) { multiply(body, i, j, dot_.block[1] / lanes_); });
            when(graph_, row, half ? less(panels * dot_.block[1], dot_.columns) : boolean(false),
                 [&](Block& body) { multiply(body, i, panels * dot_.block[1], half / lanes_); });
        });
        return all;
    }

private:
    /// Each block is added up by itself before it joins the sums, which keeps them accurate.
    void multiply(Block& block, const Expr& row, const Expr& column, int vectors) {
        const int count = dot_.block[0] * vectors;
        const StorageId sums = block.declare(
            {.kind = Storage::Kind::Register, .name = "block_sums", .type = type_, .size = count * lanes_});
        for (int n = 0; n < count; ++n)
            block.store(sums, zero(Type(type_, lanes_)), n * lanes_);
        const int perCacheLine = graph_.machine.cacheLineBytes / sizeOf(type_);
        for (int line = 0; dot_.adds.isTrue() && line < dot_.block[0]; ++line)
            for (int along = 0; along < vectors * lanes_; along += perCacheLine)
                block.add(op::Prefetch{{dot_.sums.storage, dot_.sums.at(row + line, column + along)}});
        // With only a dozen multiply-adds in it, the loop's own instructions would show.
        inSteps(graph_, block, "depth", dot_.depth, dot_.shape[2], 1, [&](Block& body, const Expr& k) {
            std::vector<Expr> right;

            for (int v = 0; v < vectors; ++v)
                right.push_back(
                    loadLanes(graph_, body, dot_.right.storage, dot_.right.at(column + v * lanes_, k), lanes_));
            for (int line = 0; line < dot_.block[0]; ++line) {
                const Expr left = inEveryLane(body.load(dot_.left.storage, dot_.left.at(row + line, k)), lanes_);
                for (int v = 0; v < vectors; ++v) {
                    const int offset = (line * vectors + v) * lanes_;
                    const Expr sum = loadLanes(graph_, body, sums, offset, lanes_);
                    body.store(sums,
                               dot_.instruction.empty() ? multiplyAdd(left, right[v], sum)
                                                        : call(sum.type(), dot_.instruction, {left, right[v], sum}),
                               offset);
                }
            }
        }).pragma = count == 2 * rowsInRegisters ? "GCC unroll 4" : "";
        for (const bool adds : {true, false})
            when(graph_, block, adds ? dot_.adds : logicalNot(dot_.adds), [&](Block& body) {
                for (int n = 0; n < count; ++n) {
                    const Expr offset = dot_.sums.at(row + n / vectors, column + n % vectors * lanes_);
                    const Expr sum = loadLanes(graph_, body, sums, n * lanes_, lanes_);
                    body.store(dot_.sums.storage,
                               adds ? loadLanes(graph_, body, dot_.sums.storage, offset, lanes_) + sum : sum, offset);
                }
            });
    }

    KernelGraph& graph_;
    op::Dot dot_;
    DataType type_;
    int lanes_;
};

} // namespace

VectorUnit::VectorUnit(const KernelGraph& graph, DataType left, DataType right, DataType sumType)
    : sum(sumType), factor(sumType), lanes(lanesFor(graph, sumType)), registers(graph.machine.registers) {
    if (sizeOf(sum) != 4 || lanes * 4 != graph.machine.vectorBytes)
        return;
    const auto isShortInteger = [](DataType type) {
        return !isFloat(type) && type != DataType::Bool && sizeOf(type) <= 2;
    };
    if (graph.machine.hasBf16Dot && left == DataType::BF16 && right == DataType::BF16)
        factor = DataType::BF16;
    else if (graph.machine.hasIntegerDot && !isFloat(sum) && isShortInteger(left) && isShortInteger(right))
        factor = DataType::I16;
    if (factor != sum) {
        group = 2;
        instruction = "dot_of_pairs";
    }
}

Expr VectorUnit::multiplyAdd(const Expr& left, const Expr& right, const Expr& sums) const {
    return group == 1 ? tileroll::multiplyAdd(left, right, sums) : call(sums.type(), instruction, {left, right, sums});
}

Expr VectorUnit::wordsFrom(const std::vector<Expr>& values) const {
    if (group == 1)
        return values.front();
    const Type words(DataType::I32, values.front().type().lanes);
    return call(words, values.front().type().element == factor ? "as_pairs" : "rounded_pairs", values);
}

std::array<int, 2> VectorUnit::blockFor(std::int64_t columns) const {
    int vectors = registers / 8;
    while (vectors > 1 && columns <= vectors / 2 * lanes)
        vectors /= 2;
    return {vectors == registers / 8 ? rowsInRegisters : 2 * rowsInRegisters, vectors * lanes};
}

Block expandForVectors(KernelGraph& graph, const op::Dot& dot) {
    return RegisterBlocks(graph, dot).build();
}
} // namespace tileroll
