// One HTML text that holds a bundle's script and style.
#pragma once

#include <string>

#include "absl/strings/string_view.h"
#include "userspace/web/bundle.h"

namespace wideprof {

// Lets the bundle's own script and style run, and forbids all else: other code, markup made from
// strings, and every request but those to `connect_to`, such as "'self'" or "'none'".
std::string ContentSecurityPolicy(const WebBundle& bundle, absl::string_view connect_to);

// The page, which carries that policy. Data may be appended to it, for the script to read.
std::string WebPage(const WebBundle& bundle, absl::string_view connect_to);

}  // namespace wideprof
