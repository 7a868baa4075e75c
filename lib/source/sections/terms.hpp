// While sections take shape, all that they compute is one expression per store. Four kinds of Call stand for what
// is no arithmetic:
//
//     load(buffer, index...)              an element in memory
//     pending(value, index...)            an element of a reduction, a join or the like, not yet fused nor held
//     fold(identity, body, axes...)       a fused reduction, which binds its axes; a product has two factors instead
//     scan(axis, terms..., starts...)     a part of the state of a fused scan
//
// So splitting an axis is a substitution, and equal reads and equal reductions are equal handles.
#pragma once

#include "sections/section.hpp"

namespace tileroll::sections {

using Index = std::vector<Expr>;

/// An index from 0 to `extent` - 1: a Dimension variable, or 0 where the extent is 1.
Expr axisOver(const Expr& extent, int id, std::string name = {});
/// One for each extent, numbered from `firstId`.
Index axesOver(std::span<const Expr> extents, int firstId);
bool isAxis(const Expr& e);
/// Each once, in order of first appearance.
std::vector<Expr> axesIn(std::span<const Expr> expressions);
std::vector<Expr> extentsOf(std::span<const Expr> axes);
std::vector<Expr> sizesOf(const Buffer& buffer);
bool isEmpty(std::span<const Expr> shape);
bool contains(std::span<const Expr> expressions, const Expr& e);

enum class Term : std::uint8_t { None, Load, Pending, Fold, Scan };
Term termOf(const Expr& e);

/// Of the buffer's first type.
Expr load(int buffer, DataType type, const Index& index);
Expr pending(ir::ValueId value, DataType type, const Index& index);
/// The buffer of a load, or the value of a pending term.
int sourceOf(const Expr& term);
inline ir::ValueId valueOf(const Expr& pending) {
    return static_cast<ir::ValueId>(sourceOf(pending));
}
Index indexOf(const Expr& term);

struct Fold {
    enum class Role : std::uint8_t {
        Reduction,
        Product,
        Sort,
        Search,
        /// In attention: a reduction, the second product, and a first product, which lies in the terms of those.
        AlongKeys,
        OfValues,
        Scores,
    };

    std::string name;
    ReduceKind kind;
    Role role;
    /// The identity and the body, or a product's factors. In place of an identity, ArgMax and ArgMin have the position,
    /// a sort has the position in its result, and a search the variable for its result so far.
    Expr first;
    Expr second;
    std::vector<Expr> axes;
    /// Only for LogSumExp.
    Expr exponent{};

    bool isProduct() const { return role == Role::Product || role == Role::OfValues || role == Role::Scores; }
};
inline bool findsPlace(ReduceKind kind) {
    return kind == ReduceKind::ArgMax || kind == ReduceKind::ArgMin;
}
Expr fold(DataType type, const Fold& parts);
Fold partsOf(const Expr& fold);

struct ScanPart {
    ReduceKind kind;
    int part;
    Expr axis;
    FoldState terms;
    FoldState starts;
};

Expr scan(const ScanPart& parts);
ScanPart scanPartOf(const Expr& scan);

/// Whether any term is inside.
bool readsMemory(const Expr& e);
/// Whether it holds the item's number or offset, and so tells one item's piece of a tensor from another's.
bool locatesItem(const Expr& e);

enum class Folds : std::uint8_t { Enter, Skip };
/// Every node that is only known in the kernel, once, after its operands.
std::vector<Expr> nodesOf(std::span<const Expr> roots, Folds folds);
std::vector<Expr> termsIn(std::span<const Expr> roots, Term term, Folds folds = Folds::Enter);

/// Whether, as far as can be seen, no two points of `axes` have the same index into `shape`.
bool isOneToOne(const Index& index, const std::vector<Expr>& axes, const std::vector<Expr>& shape);

} // namespace tileroll::sections
