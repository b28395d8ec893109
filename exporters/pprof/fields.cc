#include "exporters/pprof/fields.h"

namespace wideprof::pprof {

using protozero::pbf_wire_type;

absl::string_view TakeBytes(protozero::pbf_reader& field) {
  Require(field.wire_type() == pbf_wire_type::length_delimited, "a field is of the wrong type");
  const protozero::data_view view = field.get_view();
  return {view.data(), view.size()};
}

Numbers NumbersOf(absl::string_view message) {
  Numbers numbers{};
  for (protozero::pbf_reader field = FieldsOf(message); field.next();) {
    if (field.wire_type() == pbf_wire_type::varint && field.tag() < numbers.size()) {
      numbers[field.tag()] = field.get_uint64();
    } else {
      field.skip();
    }
  }
  return numbers;
}

}  // namespace wideprof::pprof
