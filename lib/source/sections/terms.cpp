#include "sections/terms.hpp"

#include "support/stack.hpp"

#include <algorithm>
#include <array>
#include <unordered_set>

namespace tileroll {

Expr extentOf(const Expr& axis) {
    return axis.asVariable()->highest + 1;
}

} // namespace tileroll

namespace tileroll::sections {
namespace {

// No function of the prelude has such a name.
constexpr const char* loadName = "@load";
constexpr const char* pendingName = "@pending";
constexpr const char* scanName = "@scan";
// By Fold::Role.
constexpr std::array<std::string_view, 7> foldNames{"@fold",       "@product",   "@sort",  "@search",
                                                    "@along_keys", "@of_values", "@scores"};
constexpr int mostScanParts = 4;

/// The first operand is a Local: it carries the number, and keeps a term at a constant index from looking constant.
Expr makeTerm(DataType type, std::string_view callee, int number, const std::string& name, Index operands) {
    operands.insert(operands.begin(), variable({.origin = Origin::Local, .name = name, .id = number}));
    return call(type, std::string(callee), std::move(operands));
}

bool hasOrigin(const Expr& e, Origin origin) {
    return e.asVariable() != nullptr && e.asVariable()->origin == origin;
}

void appendNodes(const Expr& e, Folds folds, std::unordered_set<Expr>& seen, std::vector<Expr>& nodes) {
    if (stackIsLow())
        return onNewStack([&] { return appendNodes(e, folds, seen, nodes); });
    if (e.time() != Time::Kernel || !seen.insert(e).second)
        return;
    if (folds == Folds::Enter || termOf(e) != Term::Fold)
        for (const Expr& operand : e.operands())
            appendNodes(operand, folds, seen, nodes);
    nodes.push_back(e);
}

} // namespace

Expr axisOver(const Expr& extent, int id, std::string name) {
    if (extent == Expr(1))
        return 0;
    return variable(
        {.origin = Origin::Dimension, .name = std::move(name), .id = id, .lowest = 0, .highest = extent - 1});
}

Index axesOver(std::span<const Expr> extents, int firstId) {
    Index index;
    for (const Expr& extent : extents)
        index.push_back(axisOver(extent, firstId++));
    return index;
}

bool isAxis(const Expr& e) {
    return hasOrigin(e, Origin::Dimension);
}

std::vector<Expr> axesIn(std::span<const Expr> expressions) {
    std::vector<Expr> nodes = nodesOf(expressions, Folds::Enter);
    std::erase_if(nodes, [](const Expr& node) { return !isAxis(node); });
    return nodes;
}

std::vector<Expr> extentsOf(std::span<const Expr> axes) {
    std::vector<Expr> extents;
    for (const Expr& axis : axes)
        extents.push_back(extentOf(axis));
    return extents;
}

std::vector<Expr> sizesOf(const Buffer& buffer) {
    std::vector<Expr> sizes;
    for (const Axis& axis : buffer.shape)
        sizes.push_back(axis.size);
    return sizes;
}

bool isEmpty(std::span<const Expr> shape) {
    return contains(shape, 0);
}

bool contains(std::span<const Expr> expressions, const Expr& e) {
    return std::ranges::find(expressions, e) != expressions.end();
}

Term termOf(const Expr& e) {
    if (e.op() != Op::Call)
        return Term::None;
    if (e.callee() == loadName)
        return Term::Load;
    if (e.callee() == pendingName)
        return Term::Pending;
    if (e.callee() == scanName)
        return Term::Scan;
    return std::ranges::count(foldNames, e.callee()) > 0 ? Term::Fold : Term::None;
}

Expr load(int buffer, DataType type, const Index& index) {
    return makeTerm(type, loadName, buffer, {}, index);
}

Expr pending(ir::ValueId value, DataType type, const Index& index) {
    return makeTerm(type, pendingName, static_cast<int>(value), {}, index);
}

int sourceOf(const Expr& term) {
    return term.operand(0).asVariable()->id;
}

Index indexOf(const Expr& term) {
    return {term.operands().begin() + 1, term.operands().end()};
}

Expr fold(DataType type, const Fold& parts) {
    Index operands{parts.first, parts.second};
    if (parts.exponent)
        operands.push_back(parts.exponent);
    operands.insert(operands.end(), parts.axes.begin(), parts.axes.end());
    return makeTerm(type, foldNames.at(std::size_t(parts.role)), static_cast<int>(parts.kind), parts.name,
                    std::move(operands));
}

Fold partsOf(const Expr& fold) {
    const bool hasExponent = sourceOf(fold) == int(ReduceKind::LogSumExp);
    return {.name = fold.operand(0).asVariable()->name,
            .kind = static_cast<ReduceKind>(sourceOf(fold)),
            .role = Fold::Role(std::ranges::find(foldNames, fold.callee()) - foldNames.begin()),
            .first = fold.operand(1),
            .second = fold.operand(2),
            .axes = {fold.operands().begin() + (hasExponent ? 4 : 3), fold.operands().end()},
            .exponent = hasExponent ? fold.operand(3) : Expr()};
}

Expr scan(const ScanPart& parts) {
    Index operands{parts.axis};
    operands.insert(operands.end(), parts.terms.begin(), parts.terms.end());
    operands.insert(operands.end(), parts.starts.begin(), parts.starts.end());
    return makeTerm(parts.terms[parts.part].type().element, scanName, int(parts.kind) * mostScanParts + parts.part, {},
                    std::move(operands));
}

ScanPart scanPartOf(const Expr& scan) {
    const std::span<const Expr> states = scan.operands().subspan(2);
    const auto middle = states.begin() + std::ssize(states) / 2;
    return {ReduceKind(sourceOf(scan) / mostScanParts),
            sourceOf(scan) % mostScanParts,
            scan.operand(1),
            {states.begin(), middle},
            {middle, states.end()}};
}

bool readsMemory(const Expr& e) {
    bool found = false;
    walk(e, [&](const Expr& node) {
        found = found || termOf(node) != Term::None;
        return !found && node.time() == Time::Kernel;
    });
    return found;
}

bool locatesItem(const Expr& e) {
    bool found = false;
    walk(e, [&](const Expr& node) {
        found = found || node.op() == Op::ItemOffset || hasOrigin(node, Origin::ItemIndex) ||
                hasOrigin(node, Origin::DeviceSize);
        return !found;
    });
    return found;
}

std::vector<Expr> nodesOf(std::span<const Expr> roots, Folds folds) {
    std::unordered_set<Expr> seen;
    std::vector<Expr> nodes;
    for (const Expr& root : roots)
        appendNodes(root, folds, seen, nodes);
    return nodes;
}

std::vector<Expr> termsIn(std::span<const Expr> roots, Term term, Folds folds) {
    std::vector<Expr> nodes = nodesOf(roots, folds);
    std::erase_if(nodes, [&](const Expr& node) { return termOf(node) != term; });
    return nodes;
}

bool isOneToOne(const Index& index, const std::vector<Expr>& axes, const std::vector<Expr>& shape) {
    const auto isAffine = [&](const Expr& position) {
        return std::ranges::all_of(axes, [&](const Expr& axis) { return bool(coefficientOf(position, axis)); });
    };
    return std::ranges::all_of(index, isAffine) || lessEqual(product(extentsOf(axes)), product(shape)).isTrue();
}

} // namespace tileroll::sections
