#pragma once

#include "lowering/size_class.hpp"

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

    /// The large items of a section that have this form and these sizes.
    struct SizeClass {
        std::size_t section;
        Form form;
        FixedSizes sizes;
        bool operator==(const SizeClass&) const = default;
    };

    /// Row-major tensors of their first type; and any tensors.
    static const Coverage Dense, Complete;

    /// What every section has.
    Forms forms = 0;
    /// What each has besides, counted through the launches. Or empty. A launch with no paths at all is left out.
    std::vector<Forms> bySection{};
    /// By buffer, the type that stands in for its first. Or empty.
    std::vector<DataType> types{};
    /// Their paths come before a section's others.
    std::vector<SizeClass> classes{};

    Forms formsOf(std::size_t section) const { return forms | (bySection.empty() ? 0 : bySection.at(section)); }
    bool operator==(const Coverage&) const = default;
};

inline const Coverage Coverage::Dense{RowMajor};
inline const Coverage Coverage::Complete{RowMajor | Typed | Rows | Columns | Strided};

} // namespace tileroll
