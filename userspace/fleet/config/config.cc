#include "userspace/fleet/config/config.h"

#include "userspace/base/file.h"
#include "userspace/base/text.h"

namespace wideprof::fleet {

absl::StatusOr<FleetConfig> ParseFleetConfig(absl::string_view text, const std::string& path) {
  FleetConfig config;
  const auto read_sections = [&](ConfigSection& top) {
    // In the order in which a mistake lists them.
    ReadCollectSections(top, config.collect);
  };
  RETURN_IF_ERROR(ReadToml(text, path, read_sections));
  return config;
}

absl::StatusOr<FleetConfig> LoadFleetConfig(const std::string& path) {
  if (path.empty()) return FleetConfig();
  const absl::StatusOr<std::string> text = ReadFile(path, 16 << 20);
  if (!text.ok()) return Wrong(Printable(text.status().message()));
  return ParseFleetConfig(*text, path);
}

}  // namespace wideprof::fleet
