#pragma once

#include "sections/terms.hpp"

#include <map>

namespace tileroll::sections {

/// The program's buffers, and the temporaries that are added to them on demand.
class Temporaries {
public:
    /// A value, kept for later launches.
    struct Held {
        ir::ValueId value;
    };
    /// An in-place input, as it was before any store.
    struct Copy {
        int buffer;
    };
    /// For a device split: the size and the offset of each item's piece, and then of the rest that none covers.
    struct Pieces {
        std::size_t split;
    };
    using Contents = std::variant<Held, Copy, Pieces>;

    explicit Temporaries(const ir::Program& program) : program_(program), buffers_(program.buffers) {}

    /// A load of the value's element, rounded to `type`.
    Expr hold(ir::ValueId value, DataType type, const Index& index);
    int copyOf(int buffer);

    /// An expression in the size and offset of a piece, for the rest that no piece covers.
    Expr ofRest(const Expr& e) const;
    /// Where a DeviceSize variable is in memory.
    Access homeOf(const Expr& deviceSize);

    const std::vector<Buffer>& buffers() const { return buffers_; }
    const Buffer& operator[](int buffer) const { return buffers_[static_cast<std::size_t>(buffer)]; }
    Contents contentsOf(int temporary) const { return contents_.at(temporary); }

private:
    int add(Buffer buffer, Contents contents);
    int piecesOf(std::size_t split);
    Expr restSize(std::size_t split) const;
    Expr restOffset(std::size_t split) const;
    /// The split whose pieces make one axis of the value, if all its other axes are the same for every item.
    const ir::DeviceSplit* packingOf(const ir::Value& value) const;

    const ir::Program& program_;
    std::vector<Buffer> buffers_;
    std::map<int, Contents> contents_;
    std::map<std::pair<ir::ValueId, DataType>, int> held_;
    std::map<int, int> copies_;
    std::map<std::size_t, int> pieces_;
};

/// The most that a size can be, known when planning.
Expr plannedBound(const Expr& size);

} // namespace tileroll::sections
