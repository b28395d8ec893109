// The receiver's half of otlp.h.
#include <protozero/pbf_reader.hpp>

#include "exporters/otlp/otlp.h"

namespace wideprof {
namespace {

using protozero::pbf_reader;
using protozero::pbf_wire_type;

// A partial success and a status are both a number, and then a message.
OtlpPartialSuccess NumberAndMessage(pbf_reader field) {
  OtlpPartialSuccess result;
  while (field.next()) {
    if (field.tag() == 1 && field.wire_type() == pbf_wire_type::varint) {
      result.rejected_profiles = field.get_uint64();
    } else if (field.tag() == 2 && field.wire_type() == pbf_wire_type::length_delimited) {
      result.message = field.get_string();
    } else {
      field.skip();
    }
  }
  return result;
}

}  // namespace

OtlpPartialSuccess ParseOtlpResponse(absl::string_view body) {
  try {
    pbf_reader field(body.data(), body.size());
    if (!field.next(1, pbf_wire_type::length_delimited)) return {};
    return NumberAndMessage(field.get_message());
  } catch (const protozero::exception&) {
    return {};
  }
}

std::string ParseOtlpRefusal(absl::string_view body) {
  try {
    return NumberAndMessage({body.data(), body.size()}).message;
  } catch (const protozero::exception&) {
    return "";
  }
}

}  // namespace wideprof
