#include "userspace/fleet/config/config.h"

#include "userspace/base/file.h"
#include "userspace/base/text.h"

namespace wideprof::fleet {

absl::StatusOr<FleetConfig> ParseFleetConfig(absl::string_view text, const std::string& path) {
  FleetConfig config;
  const auto read_sections = [&](ConfigSection& top) {
    // In the order in which a mistake lists them.
    top.Section("store", [&](ConfigSection& in) {
      in.Text("retention", Into(config.retention.max_age_ns, DurationBetween("1s", "36500d")));
      in.Text("max_size", Into(config.retention.max_bytes, SizeBetween("1kB", "1000000GB")));
    });
    ReadCollectSections(top, config.collect);
    top.Section("serve", [&](ConfigSection& in) { ReadServe(in, config.serve); });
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
