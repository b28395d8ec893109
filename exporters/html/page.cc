#include "exporters/html/page.h"

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"

namespace wideprof {
namespace {

constexpr char kIcon[] =
    "data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 16 16'%3E"
    "%3Cpath fill='%23ee7b32' d='M0 1h16v4H0zM0 6h11v4H0zM0 11h6v4H0z'/%3E%3C/svg%3E";

std::string HashSource(const WebBundle::Part& part) {
  return absl::StrCat("'sha256-", absl::Base64Escape(absl::HexStringToBytes(part.sha256)), "'");
}

}  // namespace

std::string ContentSecurityPolicy(const WebBundle& bundle, absl::string_view connect_to) {
  return absl::StrCat("default-src 'none'; script-src ", HashSource(bundle.script), "; style-src ",
                      HashSource(bundle.style), "; img-src data:; connect-src ", connect_to,
                      "; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'");
}

std::string WebPage(const WebBundle& bundle, absl::string_view connect_to) {
  // A module runs once the whole page is parsed, appended data included.
  return absl::StrCat(
      "<!doctype html>\n<html lang=en>\n<meta charset=utf-8>\n"
      "<meta http-equiv=Content-Security-Policy content=\"",
      ContentSecurityPolicy(bundle, connect_to),
      "\">\n<meta name=viewport content=\"width=device-width\">\n<title>wideprof</title>\n"
      "<link rel=icon href=\"",
      kIcon, "\">\n<style>", bundle.style.text, "</style>\n<script type=module>",
      bundle.script.text, "</script>\n<body><noscript>This page needs JavaScript.</noscript>\n");
}

}  // namespace wideprof
