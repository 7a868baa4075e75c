#pragma once

#include "sections/scatter_plans.hpp"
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
    /// What a scatter that cannot overwrite its base starts from.
    struct Base {
        ir::ValueId scatter;
    };
    /// A version of a buffer: what it holds once a scatter has written to the version `before`. Each has a number of
    /// its own until the sections are emitted, which is what puts its readers in order.
    struct Scattered {
        ir::ValueId scatter;
        int before;
    };
    using Contents = std::variant<Held, Copy, Pieces, Base, Scattered>;

    explicit Temporaries(const ir::Program& program)
        : program_(program), buffers_(program.buffers), plans_(planScatters(program)) {}

    /// A load of the value's element, rounded to `type`.
    Expr hold(ir::ValueId value, DataType type, const Index& index);
    int copyOf(int buffer);
    /// The version that holds a scatter's result.
    int scattered(ir::ValueId scatter);
    const ScatterPlan& planOf(ir::ValueId scatter) const { return plans_.at(scatter); }
    /// The buffer of a version; any other stays.
    int storageOf(int buffer) const {
        return buffer < firstVersion ? buffer : storages_[static_cast<std::size_t>(buffer - firstVersion)];
    }
    /// Whether a launch must fill it before it is read: a temporary or a version.
    bool hasContents(int buffer) const { return contents_.contains(buffer); }
    /// Where an element of the value lies in a buffer that holds it.
    Index placeOf(ir::ValueId value, Index index) const;

    /// An expression in the size and offset of a piece, for the rest that no piece covers.
    Expr ofRest(const Expr& e) const;
    /// Where a DeviceSize variable is in memory.
    Access homeOf(const Expr& deviceSize);

    const std::vector<Buffer>& buffers() const { return buffers_; }
    const Buffer& operator[](int buffer) const { return buffers_[static_cast<std::size_t>(storageOf(buffer))]; }
    Contents contentsOf(int temporary) const { return contents_.at(temporary); }

private:
    static constexpr int firstVersion = 1 << 24;

    int add(Buffer buffer, Contents contents);
    int addVersion(int buffer, Contents contents);
    Buffer bufferFor(ir::ValueId value, DataType type) const;
    int piecesOf(std::size_t split);
    Expr restSize(std::size_t split) const;
    Expr restOffset(std::size_t split) const;
    /// The split whose pieces make one axis of the value, if all its other axes are the same for every item.
    const ir::DeviceSplit* packingOf(const ir::Value& value) const;

    const ir::Program& program_;
    std::vector<Buffer> buffers_;
    std::map<ir::ValueId, ScatterPlan> plans_;
    /// By version.
    std::vector<int> storages_;
    std::map<ir::ValueId, int> scattered_;
    std::map<int, Contents> contents_;
    std::map<std::pair<ir::ValueId, DataType>, int> held_;
    std::map<int, int> copies_;
    std::map<std::size_t, int> pieces_;
};

/// The most that a size can be, known when planning.
Expr plannedBound(const Expr& size);

} // namespace tileroll::sections
