// The questions that people ask of a fleet most often, by name.
//
//   ASSIGN_OR_RETURN(const NamedQuery* query, FindNamedQuery("shared-code"));
//   ASSIGN_OR_RETURN(Answer answer, query->Ask({*engine, *runner, selection}));
#pragma once

#include "absl/types/span.h"
#include "userspace/fleet/insight/question.h"

namespace wideprof::fleet {

struct NamedQuery {
  enum Option : uint8_t { kNone = 0, kTotal = 1, kBy = 2, kVersions = 4 };

  absl::StatusOr<Answer> Ask(Question question) const;

  const char* name;
  const char* summary;
  absl::StatusOr<Answer> (*answer)(const Question&);
  int options = kNone;
  const char* event = nullptr;  // asked about in place of cpu
};

absl::Span<const NamedQuery> NamedQueries();

// In any letter case, and with "_" for "-". The error lists the names.
absl::StatusOr<const NamedQuery*> FindNamedQuery(absl::string_view name);

}  // namespace wideprof::fleet
