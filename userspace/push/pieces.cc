#include "userspace/push/pieces.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "exporters/encoding/gzip.h"
#include "exporters/otlp/otlp.h"
#include "exporters/pprof/writer.h"
#include "userspace/base/clock.h"
#include "userspace/base/text.h"

namespace wideprof::push {
namespace {

size_t BytesOf(const Profile& profile) {
  size_t bytes = sizeof profile + profile.samples.size() * sizeof(Sample) +
                 profile.stack_nodes.size() * sizeof(StackNode) +
                 profile.frames.size() * sizeof(Frame) + profile.threads.size() * sizeof(Thread) +
                 profile.binaries.size() * sizeof(Binary);
  for (const Frame& frame : profile.frames) {
    for (const SourceLocation& source : frame.locations) {
      bytes += sizeof source + source.function.size() + source.file.size();
    }
  }
  for (const Thread& thread : profile.threads) bytes += thread.cgroup.size();
  return bytes;
}

// With "_" for all but letters, digits and `allowed`.
std::string Word(std::string text, absl::string_view allowed) {
  std::ranges::replace_if(
      text,
      [&](char c) { return !absl::ascii_isalnum(c) && allowed.find(c) == absl::string_view::npos; },
      '_');
  return text;
}

// "service{key=value,...}", which has no way to escape its punctuation.
std::string SeriesName(const Host& host) {
  std::map<std::string, std::string> labels;
  const auto add = [&](const std::string& key, absl::string_view text) {
    std::string value = Printable(text);
    std::ranges::replace_if(
        value, [](char c) { return c == ',' || c == '=' || c == '{' || c == '}'; }, '_');
    std::string name = Word(key, "");
    // A name that begins with "__" is one of Pyroscope's own.
    if (name.empty() || !absl::ascii_isalpha(name[0])) name.insert(0, "label_");
    if (!value.empty()) labels.emplace(std::move(name), std::move(value));
  };
  add("host", host.name);
  for (const auto& [key, value] : host.labels) {
    if (key != "service") add(key, value);
  }
  return absl::StrCat(Word(host.labels.at("service"), "-."), "{",
                      absl::StrJoin(labels, ",", absl::PairFormatter("=")), "}");
}

}  // namespace

Pieces::Pieces(const Receiver& receiver, Profile profile)
    : receiver_(receiver), profile_(std::move(profile)), bytes_(BytesOf(profile_)) {
  ProfileHeader& header = profile_.header;
  if (header.host.labels["service"].empty()) header.host.labels["service"] = receiver.service;
  if (header.start_unix_ns == 0) header.start_unix_ns = UnixNs();
  // Pyroscope names a request's kind of profile after its period's type, so each has one event.
  if (receiver.protocol == Protocol::kPyroscope && header.events.size() > 1) {
    std::ranges::stable_sort(profile_.samples, {}, &Sample::event);
  }
}

uint64_t Pieces::CountOf(size_t next_samples) const {
  uint64_t count = 0;
  for (size_t i = 0; i < next_samples; ++i) count += profile_.samples[sent_ + i].count;
  return count;
}

std::string Pieces::Encode(absl::Span<const Sample> samples) {
  if (receiver_.protocol == Protocol::kOtlp) return EncodeOtlp(profile_, samples);
  const TimeRange range = RangeOfSamples(profile_, samples);
  start_unix_ns_ = std::max(range.start_unix_ns, earliest_start_unix_ns_);
  end_unix_ns_ = std::max(range.end_unix_ns, start_unix_ns_ + 1);
  return EncodePprof(profile_, samples,
                     {.for_pyroscope = true, .range = TimeRange{start_unix_ns_, end_unix_ns_}});
}

client::WebRequest Pieces::MakeRequest() {
  absl::Span<const Sample> samples = absl::MakeSpan(profile_.samples).subspan(sent_, max_size_);
  if (receiver_.protocol == Protocol::kPyroscope) {
    const auto is_same = [&](const Sample& sample) { return sample.event == samples[0].event; };
    samples = samples.first(std::ranges::partition_point(samples, is_same) - samples.begin());
  }
  std::string message = Encode(samples);
  while (message.size() > kMaxPieceBytes && samples.size() > 1) {
    max_size_ = std::max<size_t>(1, samples.size() * (kMaxPieceBytes * 3 / 4) / message.size());
    samples = samples.first(max_size_);
    message = Encode(samples);
  }
  size_ = samples.size();
  client::WebRequest request = {.method = "POST",
                                .url = receiver_.url,
                                .headers = receiver_.headers,
                                .body = Gzip(message),
                                .credentials = receiver_.credentials};
  if (receiver_.protocol == Protocol::kOtlp) {
    request.headers.emplace_back("Content-Type", "application/x-protobuf");
    request.headers.emplace_back("Content-Encoding", "gzip");
  } else {
    request.headers.emplace_back("Content-Type", api::kBinaryType);
    request.query = {{"name", SeriesName(profile_.header.host)},
                     {"from", absl::StrCat(start_unix_ns_ / kSecondNs)},
                     {"until", absl::StrCat((end_unix_ns_ + kSecondNs - 1) / kSecondNs)},
                     {"format", "pprof"},
                     {"spyName", "wideprof"}};
  }
  return request;
}

void Pieces::Advance() {
  const EventId event = profile_.samples[sent_].event;
  sent_ += std::exchange(size_, 0);
  // Pyroscope takes two profiles of one series and one millisecond for copies.
  const bool is_same_series = !done() && profile_.samples[sent_].event == event;
  earliest_start_unix_ns_ = is_same_series ? start_unix_ns_ + kMillisecondNs : 0;
}

bool Pieces::Shrink() {
  if (size_ <= 1) return false;
  max_size_ = size_ / 2;
  return true;
}

}  // namespace wideprof::push
