#include "description/alias.hpp"

#include <fmt/format.h>

namespace tileroll::language {

struct Alias::Memory {
    struct Write {
        int number = 0;
        std::string description{};
    };

    int parts = 0;
    Write last{};
    std::map<int, Write> lastToPart{};
};

Alias Alias::ofNewMemory() {
    Alias alias;
    alias.memory_ = std::make_shared<Memory>();
    return alias;
}

Alias Alias::ofPart() const {
    Alias alias = *this;
    if (memory_ && part_ == 0)
        alias.part_ = ++memory_->parts;
    return alias;
}

Alias Alias::afterWrite(const ir::Builder& builder, const std::string& name) const {
    Alias alias = memory_ ? *this : ofNewMemory();
    Memory& memory = *alias.memory_;
    alias.writesSeen_ = memory.last.number + 1;
    memory.lastToPart[part_] = memory.last = {alias.writesSeen_, fmt::format("'{}' at {}", name, builder.place())};
    return alias;
}

void Alias::warnIfChanged(ir::Builder& builder) const {
    if (!memory_ || memory_->last.number == writesSeen_)
        return;
    for (const int part : {0, part_}) {
        const Memory::Write& write = part_ == 0 ? memory_->last : memory_->lastToPart[part];
        if (write.number > writesSeen_)
            return builder.warn(fmt::format("the write to {} does not change this tensor, though in PyTorch they share "
                                            "memory; assign the result to it, or write clone() where they part",
                                            write.description));
    }
}

} // namespace tileroll::language
