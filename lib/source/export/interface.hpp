// What an exported kernel shows to its callers.
#pragma once

#include "binding/signature.hpp"

namespace tileroll {

struct Interface {
    Interface(const Signature& programSignature, std::string_view givenName);

    const Signature& signature;
    std::string name;
    bool hasLists = false;
    /// The fields of the arguments: by buffer, and by symbol. A symbol that the shapes give has none.
    std::vector<std::string> tensorFields{};
    std::vector<std::string> symbolFields{};
    /// The other symbols but for the stars, in the order that they are solved, with the equations that can serve.
    std::vector<std::pair<std::size_t, std::vector<const Signature::Equation*>>> solutions{};

    std::string header() const;
};

} // namespace tileroll
