// The JSON of answers.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>

#include "userspace/fleet/server/call.h"

namespace wideprof::fleet {

using Json = nlohmann::json;

inline HttpResponse JsonContent(const Json& json) {
  return Content(api::kJsonType, json.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n");
}

// What an answer about a selection starts from.
inline Json JsonOf(absl::string_view unit, const Amount& all) {
  return {{"unit", std::string(unit)}, {"value", all.value}, {"samples", all.samples}};
}

template <typename T>
Json OrNull(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

}  // namespace wideprof::fleet
