// A profile, or two to compare, as the flame graph in userspace/web/graph reads it. Every sample
// keeps its stack, thread, event, weight and millisecond, so the browser can choose among them.
//
// Numbers are varints, a text is its size and its UTF-8, and a list is its length and its items:
//
//   "wideprof graph", title, subtitle, list of notices
//   the duration in ms; the standard deviations that make noise, in millionths
//   series      list of (1 if of the baseline, event, unit)
//   names       one text with a line for each. A "name" below is the number of a line
//   functions   list of (name, binary's name, kind). The first is the root
//   frames      their number, then columns: function, file's name, line, 1 if inlined
//   threads     list of (process's name, name, pid, tid)
//   stacks      their number, and that of all the frames that they push. For each, how many frames
//               it pops off the one before and how many it pushes. Then those frames, where 0 is
//               the frame that was last pushed on the same caller
//   samples     their number, then columns: series, thread, stack + 1 (or 0 for the next new one),
//               and as zigzag differences time in ms, weight, count
//
// A stack starts with its process, and then a mark if it is incomplete, as folded stacks do.
#pragma once

#include <string>
#include <vector>

#include "userspace/profile/profile.h"

namespace wideprof {

struct GraphInput {
  const Profile* profile = nullptr;
  // Makes it a comparison, in which functions go by name alone since builds differ.
  const Profile* baseline = nullptr;
  std::string title;
  std::string subtitle;
  std::vector<std::string> notices;
};

std::string EncodeGraphData(const GraphInput& input);

}  // namespace wideprof
