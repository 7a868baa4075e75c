// For tests that do not run in full: those that the machine cannot run, and long ones of which CI runs a slice.
#pragma once

#include <string>
#include <vector>

namespace tileroll::test {

/// Says that the test case, or a part of it, did not run. CTest then reports the case as skipped, unless it fails.
/// The case must have the tag [skippable], which makes it a test of its own there.
void skip(const std::string& reason);

/// True, unless TILEROLL_SLICE=K/N keeps only every Nth of the things that a long test tries, from the Kth on.
bool isInSlice(std::size_t position);

template <class T>
std::vector<T> sliceOf(const std::vector<T>& all) {
    std::vector<T> slice;
    for (std::size_t i = 0; i < all.size(); ++i)
        if (isInSlice(i))
            slice.push_back(all[i]);
    return slice;
}

} // namespace tileroll::test
