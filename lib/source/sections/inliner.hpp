#pragma once

#include "sections/attention.hpp"
#include "sections/temporaries.hpp"

namespace tileroll::sections {

/// Turns an element of a value into an expression, through every view and every elementwise operation. It stops at
/// loads, and leaves pending what is computed whole, and wide cats.
///
/// No guards are threaded through: outside a value any result will do, and each access guards itself.
class Inliner {
public:
    Inliner(const ir::Program& program, Temporaries& temporaries, Attention attention);

    const Attention& attention() const { return attention_; }

    /// In the value's compute type.
    Expr element(ir::ValueId value, const Index& index);
    /// The same, but computed even if the value is held: what fills its temporary.
    Expr compute(ir::ValueId value, const Index& index);
    /// The same, read from a temporary.
    Expr held(ir::ValueId value, const Index& index);
    /// See moves.hpp.
    bool isMove(ir::ValueId value) const { return moves_[static_cast<std::size_t>(value)]; }
    /// `body` of a Map, or of a piece of one, at `index`.
    Expr mapped(const ir::Value& value, const Expr& body, const Index& index);
    /// An operand of a product, rounded to its type.
    Expr factor(ir::ValueId value, Index index);
    /// A Reduce or a Product as a fold over `axes`, of which `reduced` is the index into the reduced extents.
    Expr foldOver(ir::ValueId value, const Index& index, const Index& reduced, const std::vector<Expr>& axes);

private:
    Expr unrolled(const ir::Value& value, const Index& index);
    /// Whether `user` should read it from a temporary.
    bool isResidual(ir::ValueId value, const ir::Value& user) const;

    const ir::Program& program_;
    Temporaries& temporaries_;
    Attention attention_;
    std::vector<bool> costly_;
    std::vector<bool> moves_;
    /// For each value, whether a reduction or a product goes into it.
    std::vector<bool> followsSum_;
    /// For each value, the most products on a way to it, and whether it is an operand of one.
    std::vector<int> products_;
    std::vector<bool> isFactor_;
    /// By the element as a pending term.
    Substitution elements_;
};

} // namespace tileroll::sections
