// A plan's memory and its launches.
#pragma once

#include "export/portable/call.hpp"
#include "runtime/portable/grid.hpp"

#include <memory>

namespace tileroll::portable {

template <class T>
void put(void* block, i64 offset, T value, i64 item = 0) {
    std::memcpy(static_cast<char*>(block) + offset + item * i64{sizeof value}, &value, sizeof value);
}

class Plan {
public:
    struct Launch {
        const void* entry;
        Grid grid;
        /// The kernel's struct, as words.
        std::vector<i64> arguments;

        i64 tiles = 0;
        i64 work = 0;
        i64 workgroups = 0;
    };

    Plan(std::vector<Launch> kernels, void* stream) : launches(std::move(kernels)) {
        for (Launch& launch : launches) {
            const i64 resident =
                device::residentWorkgroups(launch.entry, launch.grid.workgroupSize, launch.grid.sharedBytes, stream);
            workgroups = std::max(workgroups, launch.grid.limit(resident));
            launch.workgroups = launch.grid.planned(resident);
        }
    }

    std::vector<Launch> launches;
    i64 workgroups = 1;
    /// The bytes of the tables, of what starts as zeros and of everything; then the offset of each table.
    std::vector<i64> layout;
    std::vector<char> tables;

    i64 memory() const { return reinterpret_cast<i64>(memory_.get()); }

    void allocate(void* stream) {
        tables.resize(layout[0]);
        if (layout[2] > 0)
            memory_ = device::allocate(layout[2], stream);
    }

    void fill(void* stream) const {
        if (layout[0] > 0)
            device::upload(memory_.get(), tables.data(), tables.size(), stream);
        if (layout[1] > 0)
            device::zero(static_cast<char*>(memory_.get()) + layout[0], layout[1], stream);
    }

    /// `setArguments` is given the first tile of each grid.
    template <class Function>
    void launch(void* stream, Function setArguments) {
        for (Launch& next : launches)
            for (i64 first = 0; first < next.tiles; first += next.grid.persistent ? next.tiles : next.workgroups) {
                setArguments(first);
                const i64 grid = next.grid.followsThreads()
                                     ? next.grid.forThreads(device::residentWorkgroups(next.entry, 1, 0, stream),
                                                            next.work, next.workgroups)
                                     : next.workgroups;
                device::launch(next.entry, std::min(grid, next.tiles - first), next.grid.workgroupSize,
                               next.grid.sharedBytes, next.arguments.data(), next.work, stream);
            }
    }

private:
    std::shared_ptr<void> memory_;
};

inline std::string& lastError() {
    thread_local std::string message;
    return message;
}

/// No exception may reach a caller in C.
template <class Work>
int statusOf(Work work) {
    try {
        work();
        return TILEROLL_SUCCESS;
    } catch (const std::exception& error) {
        lastError() = error.what();
        return dynamic_cast<const BadInput*>(&error) ? TILEROLL_BAD_INPUT : TILEROLL_DEVICE_FAILED;
    }
}

} // namespace tileroll::portable
