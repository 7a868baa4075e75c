// Not yet stable.
//
// One launch, as lowering builds it and transforms change it:
//
//     Kernel
//       Conditional              a path of a section; its condition waits for the tile loop
//         Declare ...            the tensors
//         ForLoop "top"          all of one tile's work, once
//           ForLoop ...          the section's axes, then each pass's, around Loads, Folds and Stores
//       Conditional ...
#pragma once

#include <tileroll/schedule.hpp>
#include <tileroll/unstable/machine.hpp>
#include <tileroll/unstable/mapper.hpp>
#include <tileroll/unstable/parameter.hpp>
#include <tileroll/unstable/property.hpp>

namespace tileroll {

constexpr std::string_view topLoopName = "top";

/// The parts of a tiled matrix product. Once the indices are resolved, any of them may be removed.
struct TiledProduct {
    /// Of the tile's sums: registers on a GPU, a block of the stack on the CPU.
    StorageId sums{};
    /// A nest around one Store, which zeroes all the sums that the tile uses.
    OperationId zeroing{};
    /// Over blocks of the depth. It follows the zeroing, and the epilogue follows it.
    OperationId depthLoop{};
    /// In that loop, what loads a block into registers and waits for nothing; and the start of what adds to the sums.
    std::vector<OperationId> fetches{};
    OperationId multiplication{};
    /// How many blocks a float sum can take before its rounding errors show.
    int accurateSteps = 1;
};

/// One way to run a section. The plan gives each item the first path whose assumptions hold.
struct Path {
    /// What the path assumes of the rows that it reduces, and so how it treats them.
    enum class Rows : std::uint8_t {
        Any,
        /// They are contiguous for only a few registers' length, so a vector is one register.
        Short,
        /// They fit the registers. Its passes are written out, so that a row is read once.
        InRegisters,
    };

    std::string name;
    int section = 0;
    /// Counts from 1 the section's size classes, whose paths know some sizes as constants. 0: it serves every size.
    int sizeClass = 0;
    /// Whether a later path takes the items that this one refuses, so that it may assume more.
    bool mayAssume = false;
    bool useVectors = false;
    bool useStaging = false;

    OperationId root{};
    OperationId top{};
    /// Plan time.
    Expr assumes = boolean(true);
    /// Stands for "the plan chose this path" in plan-time expressions, while `assumes` can still grow.
    Expr chosen{};
    /// Set by tiling, slowest first. They dangle until a tile loop or the workgroups take them.
    std::vector<DimensionId> tileNumbers{};
    bool tiled = false;
    /// The lengths along which tiling has laid vectors or neighbouring work-items. Where one is short, most are idle.
    std::vector<Expr> runs{};
    /// Its tile is one loop along its loads around one along its stores.
    bool transposes = false;
    Rows rows = Rows::Any;
    std::optional<TiledProduct> product{};
    /// It is a tiled fold along the keys of attention.
    bool attends = false;
    /// Its tiles are so small that drawing a ticket for each would show.
    bool hasSmallTiles = false;
    /// "a scan", "a sort" or "a scatter", if the order of one fixes its loops.
    std::string orderedBy{};
    /// A directive has changed how its loops nest or run.
    bool reshaped = false;
    /// The loops that directives have given to the hardware, each with its directive.
    std::map<std::string, std::string> boundLoops{};
    /// Decisions, for `explain`.
    std::vector<std::string> notes{};

    /// What only the device knows cannot be assumed, and leaves the path with no items.
    void assume(const Expr& condition);
};

struct SectionHeader {
    std::string name;
    /// For a section that runs per item.
    std::optional<DimensionId> item{};
    /// An earlier launch has gone through one of its inputs.
    bool rereads = false;
    /// Its tiles are numbered from the last to the first.
    bool backwards = false;
    /// The schedule's directives name its loops, so it keeps to the plain paths and passes that have those loops.
    bool steered = false;
};

struct KernelGraph {
    KernelGraph(std::string kernelName, Machine target, Schedule chosenSchedule);

    std::string name;
    Machine machine;
    Schedule schedule;
    /// Each step asks for tiles that need about half the registers and shared memory.
    int shrink = 0;
    /// 1 on the CPU.
    int workgroupSize = 1;

    CoordinateGraph coordinates;
    ControlGraph control;
    Mapper mapper;
    std::vector<Storage> storages;
    std::vector<SectionHeader> sections;
    std::vector<Path> paths;

    DimensionId workitem{};
    DimensionId workgroup{};
    /// A tile loop's workgroup, which dangles until ConnectWorkgroups.
    std::optional<DimensionId> loopingWorkgroup;
    /// The size of the grid, in the kernel.
    Expr workgroups;

    // What the plan needs.
    std::vector<Buffer> buffers;
    std::vector<Parameter> parameters;
    /// What stands for each parameter in the kernel. A column is read by a Call of "column" on it and the item.
    std::vector<Expr> parameterVariables;
    /// Where it fails, there are no tiles.
    Expr condition = boolean(true);
    /// Roughly the bytes that a launch moves.
    Expr work = 0;
    /// No expression while tile numbers dangle.
    Expr tiles;
    bool persistent = false;
    /// Unless the schedule counts them, the workgroups are this many times as many as can be resident.
    int oversubscription = 1;
    /// The most shared storage in use at once.
    std::int64_t sharedBytes = 0;

    /// What holds by now, and what will once all the transforms that the schedule does not skip have run.
    Properties established;
    Properties expected;
    /// Once the indices are resolved, the conditions in guards that fail only in the last tile along an axis.
    std::vector<Expr> edgeGuards;

    Storage& operator[](StorageId id) { return storages[std::size_t(id)]; }
    const Storage& operator[](StorageId id) const { return storages[std::size_t(id)]; }

    /// A new variable.
    Expr local(std::string localName, Type type, Expr lowest = {}, Expr highest = {});
    /// A new variable to hold `value`, with the bounds that it has.
    Expr localFor(std::string localName, const Expr& value);
    StorageId addStorage(Storage storage);
    /// A new 1-D temporary of the plan, and the Declare that brings it into scope.
    std::pair<StorageId, OperationId> addTemporary(Buffer buffer);

    // New operations, in no body yet. An offset is an expression of dimensions' variables.
    OperationId addLoop(DimensionId dimension, op::ForLoop::Kind kind, const std::vector<OperationId>& body = {});
    OperationId addLoad(const Expr& result, StorageId storage, const Expr& offset);
    OperationId addStore(StorageId storage, const Expr& offset, const Expr& value);
    /// Sets where a Load, Store, Prefetch or Atomic goes.
    void setAddress(OperationId access, const Expr& offset);

    DimensionId dimensionOf(OperationId loop) const;
    Expr variableOf(OperationId loop) const { return control.get<op::ForLoop>(loop).variable; }
    Expr extentOf(OperationId loop) const { return coordinates[dimensionOf(loop)].extent; }
    /// What a launch must ask for, where the kernel needs more than it may declare.
    int dynamicSharedBytes() const {
        return machine.hasWorkitems && sharedBytes > machine.sharedBytes ? int(sharedBytes) : 0;
    }

    bool has(Property property) const { return established.contains(property); }
    bool willHave(Property property) const { return expected.contains(property); }

private:
    int locals_ = 0;
};

/// `e` with sizes that only the device knows replaced by their upper bounds.
Expr atLargestSizes(const Expr& e);

/// Copies operations, with new variables, loops and private storage, and with whatever part of the coordinate graph
/// depends on those.
class Cloner {
public:
    explicit Cloner(KernelGraph& graph);

    /// In the copies, `to` stands wherever `from` did.
    void rename(DimensionId from, DimensionId to);
    void rename(const Expr& from, const Expr& to) { values_[from] = to; }

    /// The copy is in no body yet.
    OperationId operator()(OperationId original);
    DimensionId operator()(DimensionId original);
    Expr operator()(const Expr& original);
    OperationId copyOf(OperationId original) const { return operations_.at(original); }

private:
    void renameResult(OperationId original, Operation& copy);

    KernelGraph& graph_;
    Substitution values_;
    std::map<DimensionId, DimensionId> dimensions_;
    std::map<StorageId, StorageId> storages_;
    std::map<OperationId, OperationId> operations_;
};

} // namespace tileroll
