#include "gatekeeper/api/requests.h"

#include <gmock/gmock.h>

namespace wideprof::api {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

template <typename Typed>
Typed RoundTrip(const Typed& request) {
  return std::get<Typed>(ParseRequest(ToCall(request)).value());
}

TEST(ApiRequests, SurviveTheirQuery) {
  const TargetRequest target = {.pids = {7}, .tid = 8, .uid = 0, .cpus = {0, 3}, .unit = "a b"};
  const auto profile = RoundTrip(ProfileRequest{
      3'723'000'000'001, 19, 5, {"cpu", "crash"}, {{"k", "a=b,c"}}, target, true, kSecondNs});
  EXPECT_EQ(profile.duration_ns, 3'723'000'000'001);
  EXPECT_EQ(profile.frequency_hz, 19);
  EXPECT_EQ(profile.period, 5);
  EXPECT_THAT(profile.events, ElementsAre("cpu", "crash"));
  EXPECT_EQ(profile.labels.at("k"), "a=b,c");
  EXPECT_EQ(profile.target.Describe(), target.Describe());
  EXPECT_TRUE(profile.is_command);
  EXPECT_EQ(profile.window_ns, kSecondNs);

  EXPECT_EQ(RoundTrip(StatRequest{.by = "cgroup"}).by, "cgroup");
  EXPECT_TRUE(RoundTrip(StatRequest{.target = {.whole_machine = true}}).target.whole_machine);
  EXPECT_EQ(RoundTrip(HistoryRequest{.from_unix_ns = 1'800'000'000'000'000'001}).from_unix_ns,
            1'800'000'000'000'000'001);
  EXPECT_EQ(RoundTrip(EndRequest{"a-1"}).request_id, "a-1");
  EXPECT_EQ(RoundTrip(DumpListRequest{"e-1", 5}).limit, 5);
  EXPECT_EQ(RoundTrip(DumpRequest{"e-1"}).cursor, "e-1");
  EXPECT_EQ(RoundTrip(BinaryRequest{std::string(64, 'A'), "e-1"}).sha256, std::string(64, 'a'));
}

TEST(ApiRequests, TakeTimesInBothForms) {
  const auto history = std::get<HistoryRequest>(
      *ParseRequest({"GET", kHistoryPath, {{"from", "1970-01-01T01:00:01+01:00"}, {"to", "2"}}}));
  EXPECT_EQ(history.from_unix_ns, kSecondNs);
  EXPECT_EQ(history.to_unix_ns, 2 * kSecondNs);
}

TEST(ApiRequests, NameWhatIsWrong) {
  const std::pair<Call, const char*> cases[] = {
      {{"POST", kProfilePath, {{"output", "x"}}}, "output: there is no such parameter"},
      {{"POST", kProfilePath, {{"tid", "1"}, {"tid", "2"}}}, "only once"},
      {{"POST", kProfilePath, {{"frequency", "0"}}}, "from 1 to 20000"},
      {{"POST", kProfilePath, {{"duration", "nan"}}}, "duration"},
      {{"POST", kProfilePath, {{"duration", "-1s"}}}, "duration"},
      {{"POST", kProfilePath, {{"window", "1ms"}}}, "at least 100 ms"},
      {{"POST", kProfilePath, {{"events", "a,b,c,d,e,f,g,h,i"}}}, "at most 8"},
      {{"POST", kProfilePath, {{"label", "=v"}}}, "KEY=VALUE"},
      {{"POST", kProfilePath, {{"cgroup", std::string("a\0b", 3)}}}, "must be text"},
      {{"POST", kProfilePath, {{"all", "1"}, {"pid", "1"}}}, "narrowed"},
      {{"POST", kStatPath, {{"command", "1"}}}, "one pid"},
      {{"POST", kStatPath, {{"by", "colour"}}}, "by: "},
      {{"GET", kProfilePath}, "method POST"},
      {{"GET", kHistoryPath}, "either"},
      {{"GET", kHistoryPath, {{"from", "5"}, {"to", "5"}}}, "later"},
      {{"GET", kHistoryPath, {{"from", "infinite-future"}}}, "not a time"},
      {{"GET", "/v1/dumps/../config"}, "cursor"},
      {{"GET", "/v1/binaries/abc"}, "64 hexadecimal"},
  };
  for (const auto& [call, words] : cases) {
    const absl::Status status = ParseRequest(call).status();
    EXPECT_TRUE(absl::IsInvalidArgument(status)) << words;
    EXPECT_THAT(status.message(), HasSubstr(words));
  }
  for (const char* path : {"", "/v1/dumps/", "/v1/healthy"}) {
    EXPECT_TRUE(absl::IsNotFound(ParseRequest({"GET", path}).status())) << path;
  }
}

TEST(ApiProtocol, AFailureTravelsAsOneLine) {
  const Response response = ToResponse(absl::PermissionDeniedError("no.\nAsk \x1b"));
  EXPECT_EQ(response.status, 403);
  EXPECT_EQ(response.body, "no. Ask \\x1b\n");
  EXPECT_EQ(ToStatus(response.status, response.body), absl::PermissionDeniedError("no. Ask \\x1b"));
  EXPECT_TRUE(absl::IsPermissionDenied(ToStatus(401, "")));
  EXPECT_EQ(ToResponse(absl::DataLossError("x")).status, 500);
  EXPECT_THAT(ToStatus(502, "<html>").message(), HasSubstr("502"));
  EXPECT_EQ(WindowPrefix(0x0102), std::string("\2\1\0\0\0\0\0\0", 8));
}

}  // namespace
}  // namespace wideprof::api
