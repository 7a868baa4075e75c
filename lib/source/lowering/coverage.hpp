#pragma once

#include <tileroll/data_type.hpp>

#include <vector>

namespace tileroll {

/// Which tensors a recipe has paths for. Each path costs compile time, so a kernel asks only for those that it meets.
struct Coverage {
    /// What a path takes for granted. An item takes the first that holds.
    enum Form : unsigned {
        RowMajor = 1,
        /// Row-major, of any declared type.
        Typed = 2,
        /// A contiguous last axis.
        Rows = 4,
        /// Transposed or channels-last.
        Columns = 8,
        /// Nothing.
        Strided = 16,
    };
    using Forms = unsigned;

    /// Row-major tensors of their first type; and any tensors.
    static const Coverage Dense, Complete;

    /// What every section has.
    Forms forms = 0;
    /// What each has besides, counted through the launches. Or empty.
    std::vector<Forms> bySection{};
    /// By buffer, the type that stands in for its first. Or empty.
    std::vector<DataType> types{};

    Forms formsOf(std::size_t section) const { return forms | (bySection.empty() ? 0 : bySection.at(section)); }
    bool operator==(const Coverage&) const = default;
};

inline const Coverage Coverage::Dense{RowMajor};
inline const Coverage Coverage::Complete{RowMajor | Typed | Rows | Columns | Strided};

} // namespace tileroll
