#include "userspace/fleet/query/sql_text.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace wideprof::fleet {
namespace {

using Words = absl::flat_hash_set<std::string>;

bool IsOfWord(char letter) { return absl::ascii_isalnum(letter) || letter == '_'; }

// Also those in quotes, which may name a table or hold a query.
void AddWords(absl::string_view sql, Words& words) {
  std::string word;
  for (const char letter : absl::StrCat(sql, " ")) {
    if (IsOfWord(letter)) {
      word += absl::ascii_tolower(letter);
    } else if (!word.empty()) {
      words.insert(std::exchange(word, ""));
    }
  }
}

bool HasAny(const Words& words, absl::string_view starts) {
  const std::vector<absl::string_view> wanted = absl::StrSplit(starts, ' ');
  return std::ranges::any_of(words, [&](const std::string& word) {
    return std::ranges::any_of(
        wanted, [&](absl::string_view start) { return absl::StartsWith(word, start); });
  });
}

// The length of the text in quotes, the comment or the word that `sql` starts with; else 1.
size_t TokenLength(absl::string_view sql) {
  for (const auto& [open, close] : {std::pair<absl::string_view, absl::string_view>("'", "'"),
                                    {"\"", "\""},
                                    {"--", "\n"},
                                    {"/*", "*/"},
                                    {"$$", "$$"}}) {
    if (!absl::StartsWith(sql, open)) continue;
    const size_t end = sql.find(close, open.size());
    return end == absl::string_view::npos ? sql.size() : end + close.size();
  }
  return std::max<size_t>(1, std::ranges::find_if_not(sql, IsOfWord) - sql.begin());
}

}  // namespace

bool IsRepeatable(absl::string_view sql) {
  Words words;
  AddWords(sql, words);
  return !words.contains("sample") && !words.contains("age") && !words.contains("ago") &&
         !HasAny(words,
                 "now today current_ get_current_ localtime transaction_ random gen_random uuid "
                 "tablesample reservoir duckdb_ pragma_ glob read_ parquet_");
}

std::vector<View> ViewsNeededBy(absl::string_view sql, const std::vector<View>& views) {
  Words words;
  AddWords(sql, words);
  if (HasAny(words, "show information_schema duckdb_ pg_ sqlite_")) return views;
  std::vector<View> needed;
  for (auto view = views.rbegin(); view != views.rend(); ++view) {
    if (!words.contains(view->name)) continue;
    // A table's text is only paths.
    if (!absl::StartsWith(view->name, "stored_")) AddWords(view->select, words);
    needed.insert(needed.begin(), *view);
  }
  return needed;
}

std::string QuoteBinary(absl::string_view sql) {
  std::string quoted;
  while (!sql.empty()) {
    const absl::string_view token = sql.substr(0, TokenLength(sql));
    const char* quote = absl::EqualsIgnoreCase(token, "binary") ? "\"" : "";
    absl::StrAppend(&quoted, quote, token, quote);
    sql.remove_prefix(token.size());
  }
  return quoted;
}

}  // namespace wideprof::fleet
