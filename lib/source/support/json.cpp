#include "support/json.hpp"

#include <nlohmann/json.hpp>

namespace tileroll {

std::string Json::textOf(std::string_view value) {
    return nlohmann::json(value).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::string Json::textOf(double value) {
    return nlohmann::json(value).dump();
}

} // namespace tileroll
