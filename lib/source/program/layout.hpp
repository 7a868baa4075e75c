// oneDNN's format tags, spelt out as views.
//
//     logical    [N, C, H, W]          in nChw16c, with B = ceil(C / 16)
//     padded     [N, 16 * B, H, W]
//     cut        [N, B, 16, H, W]      a reshape
//     physical   [N, B, H, W, 16]      a permutation
#pragma once

#include "program/builder.hpp"

namespace tileroll::ir {

class Layout {
public:
    /// Throws Error if the tag is malformed or does not fit the shape.
    Layout(std::string_view tag, Shape logical);

    Shape physicalShape() const;
    /// Where the element at the logical Position variables lies.
    std::vector<Expr> physicalIndex() const;
    Tensor toLogical(Builder& builder, const Tensor& physical) const;
    Tensor toPhysical(Builder& builder, const Tensor& logical) const;

private:
    Shape logical_;
    Shape padded_;
    Shape cut_;
    std::vector<Expr> cutIndex_;
    /// The axis of `cut_` that each physical axis is.
    std::vector<int> order_;
};

} // namespace tileroll::ir
