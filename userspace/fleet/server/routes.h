// The routes of docs/fleet-api.md, under the files that they are in.
#pragma once

#include "userspace/fleet/server/call.h"

namespace wideprof::fleet {

using Reply = absl::StatusOr<HttpResponse>;

// overview.cc
Reply GetMeta(const Call& call);
Reply GetBreakdown(const Call& call);

// top.cc
Reply GetTop(const Call& call);

// stacks.cc
Reply GetGraph(const Call& call);
Reply GetDownload(const Call& call);

// call_graph.cc
Reply GetCallGraph(const Call& call);

// function.cc
Reply GetFunction(const Call& call);

// cpi.cc
Reply GetCpi(const Call& call);

// hosts.cc
Reply GetHosts(const Call& call);

// console.cc
Reply PostQuery(const Call& call);

// symbols.cc
inline constexpr absl::string_view kDebuginfodPrefix = "/buildid/";
Reply GetDebuginfod(const Call& call);
absl::StatusOr<Upload> BeginSymbols(Site& site, const HttpRequest& request);
absl::StatusOr<Upload> BeginSources(Site& site, const HttpRequest& request);

}  // namespace wideprof::fleet
