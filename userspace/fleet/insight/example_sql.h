// SQL to start from, for the questions that the named queries answer.
#pragma once

#include "absl/types/span.h"

namespace wideprof::fleet {

struct ExampleSql {
  const char* name;  // a title, for people
  const char* sql;
};

absl::Span<const ExampleSql> SqlExamples();

}  // namespace wideprof::fleet
