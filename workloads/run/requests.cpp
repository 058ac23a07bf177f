#include "workloads/run/requests.hpp"

#include <algorithm>

#include "support/csv.hpp"
#include "support/limits.hpp"
#include "support/spelling.hpp"

namespace tilesim {

Requests read_requests(const std::string& path) {
  const CsvTable table = read_csv(path, "seq");
  if (table.rows.empty()) throw InputError("{}: has no requests", path);
  if (table.rows.size() > limits::kRequests)
    throw InputError("{}: has {} requests, and the limit is {}", path, table.rows.size(), limits::kRequests);
  Requests requests;
  std::string_view cached = "context";
  for (const std::string_view other :
       {"context_len", "context_length", "cached", "cached_tokens", "prefix_len"}) {
    if (!table.find(cached) && table.find(other)) cached = other;
  }
  for (const std::string& column : table.columns) {
    if (column == "seq" || column == cached || column.empty()) continue;
    if (!table.find(cached) && is_misspelling(column, "context"))
      throw InputError("{}: unknown column '{}'; did you mean 'context'?", path, column);
    requests.warnings.push_back(printable(fmt::format("{}: column '{}' is not used", path, column)));
  }
  for (const CsvRow& row : table.rows) {
    at_place(table.place(row), [&] {
      const Count seq = at_place("seq", [&] { return parse_count(table.number(row, "seq")); });
      const Count context = table.cell(row, cached).empty()
                                ? 0
                                : at_place(cached, [&] { return parse_count(table.number(row, cached)); });
      if (seq < 1 || context < 0) throw InputError("seq must be at least 1, and context at least 0");
      if (seq + context > limits::kExtent)
        throw InputError("seq and context must sum to at most {}", limits::kExtent);
      requests.batch.push_back({1, seq, seq + context});
    });
  }
  return requests;
}

}  // namespace tilesim
