// Prometheus's text format.
#pragma once

#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace wideprof {

// Each family, and then its values. Label values are ours, and need no escaping.
class MetricsText {
 public:
  static constexpr char kContentType[] = "text/plain; version=0.0.4";

  MetricsText& Family(absl::string_view name, absl::string_view help,
                      absl::string_view label = "") {
    name_ = absl::StrCat("wideprof_", name);
    label_ = label;
    absl::StrAppend(&text_, "# HELP ", name_, " ", help, "\n# TYPE ", name_,
                    name_.ends_with("_total") ? " counter\n" : " gauge\n");
    return *this;
  }
  MetricsText& Value(const absl::AlphaNum& label, double value) {
    absl::StrAppend(&text_, name_);
    if (label.size() != 0) absl::StrAppend(&text_, "{", label_, "=\"", label, "\"}");
    absl::StrAppendFormat(&text_, " %.15g\n", value);
    return *this;
  }
  MetricsText& Value(double value) { return Value("", value); }
  const std::string& text() const { return text_; }

 private:
  std::string text_;
  std::string name_;
  absl::string_view label_;
};

}  // namespace wideprof
