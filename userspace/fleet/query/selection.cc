#include "userspace/fleet/query/selection.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "userspace/base/text.h"
#include "userspace/fleet/query/dimension.h"

namespace wideprof::fleet {
namespace {

// In the order of Kind.
constexpr std::array<const char*, 4> kStackDimensions = {"function", "binary", "build_id", "stack"};

}  // namespace

absl::StatusOr<Filter> ParseFilter(absl::string_view text) {
  const size_t equals = text.find('=');
  if (equals == absl::string_view::npos) {
    return absl::InvalidArgumentError(
        absl::StrCat("\"", text, "\" is not a filter such as service=web,db or host!=a"));
  }
  absl::string_view name = text.substr(0, equals);
  const bool negated = absl::ConsumeSuffix(&name, "!");
  Filter filter = {std::string(absl::StripAsciiWhitespace(name)), {""}, negated};
  RETURN_IF_ERROR(ResolvedDimension::Of(filter.dimension).status());
  for (size_t i = equals + 1; i < text.size(); ++i) {
    if (text[i] == ',') {
      filter.values.emplace_back();
    } else {
      filter.values.back() += text.substr(i, 2) == "\\," ? text[++i] : text[i];
    }
  }
  return filter;
}

std::vector<std::string> DimensionNames() {
  std::vector<std::string> names(kDimensionNames.begin(), kDimensionNames.end());
  names.insert(names.end(), kStackDimensions.begin(), kStackDimensions.end() - 1);
  return names;
}

absl::StatusOr<ResolvedDimension> ResolvedDimension::Of(absl::string_view name) {
  if (absl::ConsumePrefix(&name, "label:"))
    return ResolvedDimension{.kind = Kind::kLabel, .label = std::string(name)};
  const std::string lower = absl::AsciiStrToLower(name);
  if (const auto* at = std::ranges::find(kDimensionNames, lower); at != kDimensionNames.end()) {
    return ResolvedDimension{.column = static_cast<Dimension>(at - kDimensionNames.begin())};
  }
  if (const auto* at = std::ranges::find(kStackDimensions, lower); at != kStackDimensions.end()) {
    return ResolvedDimension{
        static_cast<Kind>(static_cast<int>(Kind::kFunction) + (at - kStackDimensions.begin()))};
  }
  return absl::InvalidArgumentError(absl::StrCat("there is no dimension \"", name, "\". There are ",
                                                 absl::StrJoin(DimensionNames(), ", "),
                                                 ", stack and label:KEY"));
}

Grain ResolvedDimension::grain() const {
  if (kind == Kind::kLabel) return Grain::kHourly;
  const bool is_kept = kind != Kind::kColumn || std::ranges::count(kDailyDimensions, column) != 0;
  return is_kept ? Grain::kDaily : Grain::kSamples;
}

absl::string_view ResolvedDimension::ValueOf(const Source& source) const {
  if (kind == Kind::kColumn) return source.values[column];
  const auto found = source.labels.find(label);
  return found == source.labels.end() ? absl::string_view("") : found->second;
}

absl::string_view ResolvedDimension::ValueOf(const Dictionary& dictionary,
                                             int32_t leaf_frame) const {
  if (kind == Kind::kFunction) return dictionary.LeafNameOf(leaf_frame);
  const Binary& binary = dictionary.binaries[dictionary.frames[leaf_frame].binary].binary;
  return kind == Kind::kBinary ? BaseName(binary.path) : binary.build_id;
}

}  // namespace wideprof::fleet
