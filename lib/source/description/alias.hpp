// Names here are values, but in PyTorch a write through one name shows through every other that shares its memory.
// This follows that sharing, only to warn where a tensor is read that PyTorch would have changed.
#pragma once

#include "program/builder.hpp"

namespace tileroll::language {

class Alias {
public:
    /// Of an object that is no tensor.
    Alias() = default;
    static Alias ofNewMemory();

    explicit operator bool() const { return memory_ != nullptr; }
    /// Of a slice or a piece. Two parts of one tensor are taken not to overlap.
    Alias ofPart() const;
    /// Notes a write through `name`, and gives the alias of its new value.
    Alias afterWrite(const ir::Builder& builder, const std::string& name) const;
    void warnIfChanged(ir::Builder& builder) const;

private:
    struct Memory;

    std::shared_ptr<Memory> memory_;
    /// 0 for the whole.
    int part_ = 0;
    int writesSeen_ = 0;
};

} // namespace tileroll::language
