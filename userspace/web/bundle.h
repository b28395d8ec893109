// The pages' code, as the build bundled it. Each function is in a library of its own.
#pragma once

#include "absl/strings/string_view.h"

namespace wideprof {

struct WebBundle {
  struct Part {
    absl::string_view text;
    absl::string_view sha256;  // lower-case hex
  };
  Part script;  // fills an empty <body>
  Part style;
};

WebBundle ExportBundle();  // wideprof_export_bundle
WebBundle FleetBundle();   // wideprof_fleet_bundle

}  // namespace wideprof
