#include "userspace/fleet/server/server.h"

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "exporters/encoding/gzip.h"
#include "exporters/html/page.h"
#include "userspace/base/text.h"
#include "userspace/base/units.h"
#include "userspace/fleet/server/access.h"
#include "userspace/fleet/server/json.h"
#include "userspace/fleet/server/leash.h"
#include "userspace/fleet/server/routes.h"

namespace wideprof::fleet {
namespace {

Reply GetPage(const Call& /*call*/) {
  static const auto& page = *new std::string(WebPage(FleetBundle(), "'self'"));
  static const auto& policy =
      *new std::string(ContentSecurityPolicy(FleetBundle(), "'self'") + "; frame-ancestors 'none'");
  HttpResponse response = Content("text/html; charset=utf-8", page);
  response.headers.emplace_back("Content-Security-Policy", policy);
  return response;
}

struct Route {
  absl::string_view method;
  absl::string_view path;
  Right right;
  Reply (*answer)(const Call&);
  absl::StatusOr<Upload> (*begin_upload)(Site&, const HttpRequest&);
};

constexpr Route kRoutes[] = {
    {"GET", "/", Right::kView, GetPage},
    {"GET", "/api/v1/meta", Right::kView, GetMeta},
    {"GET", "/api/v1/breakdown", Right::kView, GetBreakdown},
    {"GET", "/api/v1/top", Right::kView, GetTop},
    {"GET", "/api/v1/graph", Right::kView, GetGraph},
    {"GET", "/api/v1/callgraph", Right::kView, GetCallGraph},
    {"GET", "/api/v1/function", Right::kView, GetFunction},
    {"GET", "/api/v1/download", Right::kView, GetDownload},
    {"GET", "/api/v1/cpi", Right::kView, GetCpi},
    {"GET", "/api/v1/hosts", Right::kView, GetHosts},
    {"POST", "/api/v1/query", Right::kSql, PostQuery},
    {"POST", "/api/v1/symbols", Right::kUpload, nullptr, BeginSymbols},
    {"POST", "/api/v1/sources", Right::kUpload, nullptr, BeginSources},
    {"GET", kDebuginfodPrefix, Right::kSymbols, GetDebuginfod},
};

absl::StatusOr<const Route*> FindRoute(const HttpRequest& request) {
  const absl::string_view path =
      absl::StartsWith(request.path, kDebuginfodPrefix) ? kDebuginfodPrefix : request.path;
  const Route* route = std::ranges::find(kRoutes, path, &Route::path);
  if (route == std::end(kRoutes))
    return absl::NotFoundError(
        "there is no such route. The pages are at /, the API under /api/v1/");
  // curl -T, which streams a file, sends PUT.
  const bool is_alias = route->method == "GET" ? request.method == "HEAD" : request.method == "PUT";
  if (request.method == route->method || is_alias) return route;
  return absl::InvalidArgumentError(absl::StrCat(path, " takes ", route->method));
}

absl::StatusOr<Upload> Screen(Site& site, const HttpRequest& request) {
  RETURN_IF_ERROR(CheckSite(site.config, request));
  ASSIGN_OR_RETURN(const Route* route, FindRoute(request));
  RETURN_IF_ERROR(Authorize(site.config, request, route->right));
  return route->begin_upload == nullptr ? Upload() : route->begin_upload(site, request);
}

// For a request that Screen has let through.
HttpResponse Handle(Site& site, const HttpRequest& request) {
  const Route& route = **FindRoute(request);
  const bool is_sql = route.right == Right::kSql;
  const int64_t limit_ns = is_sql ? site.config.sql_timeout_ns : site.config.query_timeout_ns;
  const Leash leash(request.socket, limit_ns);
  Reply answer = route.answer({site, request, leash.token()});
  if (answer.ok()) return *std::move(answer);
  if (leash.ran_out_of_time()) {
    answer = absl::ResourceExhaustedError(
        absl::StrCat("the query took over ", FormatDurationNs(limit_ns),
                     " and was cancelled: narrow it by time or service"));
  }
  HttpResponse failure(answer.status());
  // With its line breaks, since an error in SQL points at its place.
  failure.body = std::string(answer.status().message());
  return failure;
}

std::string* FindHeader(HttpResponse& response, absl::string_view name) {
  for (auto& [each, value] : response.headers) {
    if (each == name) return &value;
  }
  return nullptr;
}

void Finish(const HttpRequest& request, HttpResponse& response) {
  constexpr size_t kLeastBytesToCompress = 4096;
  if (response.status >= 400 && FindHeader(response, "Content-Type") == nullptr) {
    response.body =
        JsonContent({{"error", ValidUtf8(absl::StripSuffix(response.body, "\n"))}}).body;
    response.headers.emplace_back("Content-Type", api::kJsonType);
  }
  // A browser asks for a password only for this kind.
  if (std::string* challenge = FindHeader(response, "WWW-Authenticate"))
    *challenge = R"(Basic realm="wideprof")";
  if (FindHeader(response, "Content-Security-Policy") == nullptr) {
    response.headers.emplace_back("Content-Security-Policy",
                                  "default-src 'none'; frame-ancestors 'none'");
  }
  response.headers.insert(response.headers.end(), {{"Cross-Origin-Resource-Policy", "same-origin"},
                                                   {"Referrer-Policy", "same-origin"},
                                                   {"Cache-Control", "no-store"}});
  if (response.body.size() >= kLeastBytesToCompress && !IsGzip(response.body) &&
      absl::StrContains(request.Header("Accept-Encoding"), "gzip")) {
    response.body = Gzip(response.body);
    response.headers.emplace_back("Content-Encoding", "gzip");
  }
}

}  // namespace

absl::StatusOr<std::unique_ptr<Listener>> StartServer(const std::string& store,
                                                      const ServeConfig& config,
                                                      JobRunner& runner) {
  RETURN_IF_ERROR(CheckExposure(config));
  ASSIGN_OR_RETURN(auto engine, Engine::Open(store));
  ASSIGN_OR_RETURN(auto console, Engine::Open(store));
  const std::shared_ptr<Site> site(
      new Site{store, config, runner, std::move(engine), std::move(console)});
  return Listener::Start(
      {.address = config.listen,
       .certificate_pem = config.certificate_pem,
       .key_pem = config.key_pem,
       .client_ca_pem = config.client_ca_pem,
       // A browser opens six, and all the users behind a proxy have one address.
       .max_connections = 512,
       .max_connections_per_address = 256,
       .screen = [site](const HttpRequest& request) { return Screen(*site, request); },
       .finish = Finish},
      [site](const HttpRequest& request) { return Handle(*site, request); });
}

}  // namespace wideprof::fleet
