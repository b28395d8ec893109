#include "userspace/fleet/store/dictionary.h"

#include <atomic>

#include "absl/algorithm/container.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "userspace/base/huge_pages.h"
#include "userspace/base/text.h"
#include "userspace/fleet/store/try_in_parallel.h"

namespace wideprof::fleet {
namespace {

// "OFFSET ADDRESS SIZE", for each segment.
std::string CodeText(const Binary& binary) {
  return absl::StrJoin(binary.code, " ", [](std::string* text, const CodeSegment& segment) {
    absl::StrAppend(text, segment.offset, " ", segment.address, " ", segment.size);
  });
}

std::vector<CodeSegment> ParseCode(absl::string_view text) {
  std::vector<uint64_t> numbers;
  for (const absl::string_view word : absl::StrSplit(text, ' ')) {
    if (uint64_t number = 0; absl::SimpleAtoi(word, &number)) numbers.push_back(number);
  }
  std::vector<CodeSegment> code;
  for (size_t i = 0; i + 2 < numbers.size(); i += 3) {
    code.push_back({numbers[i], numbers[i + 1], numbers[i + 2]});
  }
  return code;
}

// Each pair is for the columns after the id, which is column 0 of a chunk.
void Read(const Chunk& in, size_t row, StoredBinary& to) {
  to = {{static_cast<Binary::Kind>(in.Int(1, row)), std::string(in.Text(2, row)),
         std::string(in.Text(4, row)), std::string(in.Text(5, row)),
         static_cast<uint64_t>(in.BigInt(6, row)), ParseCode(in.Text(7, row))},
        in.Column<bool>(8)[row],
        static_cast<uint64_t>(in.BigInt(9, row))};
}
void WriteRow(const StoredBinary& from, RowWriter& out) {
  const Binary& binary = from.binary;
  out.Int(static_cast<int>(binary.kind)).Text(binary.path).Text(BaseName(binary.path));
  out.Text(binary.build_id).Text(binary.sha256).BigInt(binary.size).Text(CodeText(binary));
  out.Bool(from.has_symbols).BigInt(from.symbols_version);
}

void Read(const Chunk& in, size_t row, StoredFunction& to) {
  to = {in.Int(1, row), std::string(in.Text(2, row))};
}
void WriteRow(const StoredFunction& from, RowWriter& out) { out.Int(from.binary).Text(from.name); }

void Read(const Chunk& in, size_t row, std::string& to) { to = std::string(in.Text(1, row)); }
void WriteRow(const std::string& from, RowWriter& out) { out.Text(from); }

void Read(const Chunk& in, size_t row, StoredLocation& to) {
  to = {in.Int(1, row), in.Int(2, row), in.Int(3, row)};
}
void WriteRow(const StoredLocation& from, RowWriter& out) {
  out.Int(from.function).Int(from.file).Int(from.line);
}

void Read(const Chunk& in, size_t row, StoredFrame& to) {
  to = {in.Int(1, row), in.Int(2, row), in.Int(3, row), static_cast<Naming>(in.Int(5, row)),
        static_cast<uint64_t>(in.BigInt(4, row))};
}
void WriteRow(const StoredFrame& from, RowWriter& out) {
  out.Int(from.binary).Int(from.first_location).Int(from.locations).BigInt(from.offset);
  out.Int(static_cast<int>(from.naming));
}

void Read(const Chunk& in, size_t row, StoredNode& to) {
  to = {in.Int(1, row), in.Int(2, row), static_cast<uint32_t>(in.Int(3, row))};
}
void WriteRow(const StoredNode& from, RowWriter& out) {
  out.Int(from.caller).Int(from.frame).Int(from.repeats);
}

void Read(const Chunk& in, size_t row, Source& to) {
  to.hourly_group = in.Int(1, row);
  to.daily_group = in.Int(2, row);
  to.labels = in.Map(3, row);
  for (size_t i = 0; i < to.values.size(); ++i) to.values[i] = std::string(in.Text(4 + i, row));
}
void WriteRow(const Source& from, RowWriter& out) {
  out.Int(from.hourly_group).Int(from.daily_group).Map(from.labels);
  for (const std::string& value : from.values) out.Text(value);
}

// Calls `use` with that table's vector.
auto WithRows(auto& dictionary, Table table, auto use) {
  switch (table) {
    case Table::kBinaries:
      return use(dictionary.binaries);
    case Table::kFunctions:
      return use(dictionary.functions);
    case Table::kFiles:
      return use(dictionary.files);
    case Table::kLocations:
      return use(dictionary.locations);
    case Table::kFrames:
      return use(dictionary.frames);
    case Table::kNodes:
      return use(dictionary.nodes);
    default:
      return use(dictionary.sources);
  }
}

// Parquet has no checksums here, and every later step takes the ids on trust.
bool IsSound(const StoredFunction& row, size_t /*id*/, auto has) {
  return has(Table::kBinaries, row.binary);
}
bool IsSound(const StoredLocation& row, size_t /*id*/, auto has) {
  return has(Table::kFunctions, row.function) && has(Table::kFiles, row.file);
}
bool IsSound(const StoredFrame& row, size_t /*id*/, auto has) {
  return has(Table::kBinaries, row.binary) && row.first_location >= 0 &&
         static_cast<size_t>(row.locations) - 1 < kMaxLocationsPerFrame &&
         has(Table::kLocations, int64_t{row.first_location} + row.locations - 1);
}
bool IsSound(const StoredNode& row, size_t id, auto has) {
  return row.caller >= kNoNode && row.caller < static_cast<int64_t>(id) &&
         has(Table::kFrames, row.frame);
}
bool IsSound(const Source& row, size_t /*id*/, auto has) {
  return has(Table::kSources, row.hourly_group) && has(Table::kSources, row.daily_group);
}
bool IsSound(const auto& /*row*/, size_t /*id*/, auto /*has*/) { return true; }

template <typename Row>
absl::Status LoadRows(const Database& database, const Snapshot& snapshot, const Shard& shard,
                      Table table, std::vector<Row>& rows) {
  const size_t had = rows.size();
  const size_t wanted = shard.RowsOf(table);
  if (wanted <= had) return absl::OkStatus();
  StoreFiles parts = shard.parts(table);
  std::erase_if(parts,
                [&](const StoreFile* part) { return part->last < static_cast<int64_t>(had); });
  if (had == 0) ReserveInHugePages(rows, wanted);
  rows.resize(wanted);
  Dictionary::Sizes sizes;
  for (const Table other : kDictionaryTables)
    sizes[static_cast<size_t>(other)] = shard.RowsOf(other);
  const auto has = [&](Table in, int64_t id) {
    return static_cast<size_t>(id) < sizes[static_cast<size_t>(in)];
  };
  const auto name_of = [](std::string* text, const Column& column) { *text += column.name; };
  std::atomic<size_t> sound = had;
  RETURN_IF_ERROR(database.Scan(
      absl::StrJoin(absl::MakeSpan(SchemaOf(table).columns).subspan(1), ", ", name_of),
      absl::StrCat(snapshot.Sql(parts), had == 0 ? "" : absl::StrCat(" WHERE id >= ", had)),
      [&](const Chunk& chunk) {
        size_t count = 0;
        for (size_t row = 0; row < chunk.size(); ++row) {
          const size_t id = chunk.Int(0, row);
          if (id >= wanted) continue;
          Read(chunk, row, rows[id]);
          count += IsSound(rows[id], id, has);
        }
        sound += count;
      }));
  if (sound == wanted) return absl::OkStatus();
  return absl::DataLossError(absl::StrCat("the table ", SchemaOf(table).name,
                                          " is corrupt, in or beside ",
                                          snapshot.PathOf(*parts[0])));
}

}  // namespace

Dictionary::Sizes Dictionary::sizes() const {
  return {binaries.size(), functions.size(), files.size(),  locations.size(),
          frames.size(),   nodes.size(),     sources.size()};
}

Frame Dictionary::FrameAt(int32_t id) const {
  Frame frame = {static_cast<BinaryId>(frames[id].binary), frames[id].offset};
  if (frames[id].naming == Naming::kNone) return frame;
  for (const StoredLocation& at : LocationsOf(id)) {
    frame.locations.push_back(
        {functions[at.function].name, files[at.file], static_cast<uint32_t>(at.line)});
  }
  return frame;
}

absl::Status Dictionary::Load(const Database& database, const Snapshot& snapshot,
                              const Shard& shard, absl::Span<const Table> tables) {
  // From the last, since the largest are near the end.
  return TryInParallel(tables.size(), [&](size_t i) {
    const Table table = tables[tables.size() - 1 - i];
    return WithRows(*this, table,
                    [&](auto& rows) { return LoadRows(database, snapshot, shard, table, rows); });
  });
}

absl::Status Dictionary::Write(Table table, size_t first, StoreFile file, Change& change) const {
  return WithRows(*this, table, [&](const auto& rows) {
    if (first == rows.size()) return absl::OkStatus();
    file.table = table;
    file.first = first;
    file.last = rows.size() - 1;
    return change.Add(file, rows.size() - first, [&](size_t row, RowWriter& out) {
      WriteRow(rows[first + row], out.Int(first + row));
    });
  });
}

}  // namespace wideprof::fleet
