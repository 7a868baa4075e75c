#include <tileroll/unstable/buffer.hpp>

namespace tileroll {

Expr addressOf(const Buffer& buffer, int id) {
    return variable({.origin = Origin::Address, .name = buffer.name, .id = id, .perItem = buffer.perItem, .lowest = 0});
}

Expr strideOf(const Buffer& buffer, int id, int axis) {
    return variable({.origin = Origin::Stride,
                     .name = buffer.name + "_stride" + std::to_string(axis),
                     .id = id,
                     .axis = axis,
                     .perItem = buffer.perItem});
}

Expr isDense(const Buffer& buffer, int id) {
    return variable({.origin = Origin::Dense,
                     .name = buffer.name + "_dense",
                     .type = DataType::Bool,
                     .id = id,
                     .perItem = buffer.perItem});
}

Expr typeOf(const Buffer& buffer, int id) {
    return variable({.origin = Origin::TypeOf, .name = buffer.name + "_type", .id = id, .perItem = buffer.perItem});
}

Expr starSize(const Axis& star, int axis) {
    return variable(
        {.origin = Origin::StarSize, .name = star.star, .axis = axis, .perItem = star.size.perItem(), .lowest = 0});
}

Expr itemCount() {
    return variable({.origin = Origin::ItemCount, .name = "items", .lowest = 0});
}

Expr itemIndex() {
    return variable(
        {.origin = Origin::ItemIndex, .name = "item_index", .perItem = true, .lowest = 0, .highest = itemCount() - 1});
}

Expr workgroupLimit() {
    return variable({.origin = Origin::Workgroups, .name = "workgroup_limit", .lowest = 1});
}

Expr firstTile() {
    return variable({.origin = Origin::FirstTile, .name = "first_tile", .lowest = 0});
}

} // namespace tileroll
