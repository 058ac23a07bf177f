#include "serving/trace_file.hpp"

#include <ctime>
#include <nlohmann/json.hpp>

#include "support/csv.hpp"
#include "support/files.hpp"
#include "support/json.hpp"

namespace tilesim::serving {
namespace {

struct TraceColumns {
  std::string_view time;
  std::string_view seq;
  std::string_view out_len;
  std::string_view telltale;  // a word that only this form's header has
};

constexpr TraceColumns kTraceForms[] = {
    {"timestamp", "contexttokens", "generatedtokens", "contexttokens"},
    {"timestamp", "request_tokens", "response_tokens", "response"},
    {"arrived_at", "num_prefill_tokens", "num_decode_tokens", "num_prefill_tokens"},
    {"sent_s", "seq", "out_len", "sent_s"}};

// "2023-11-16 18:15:46.6805900", with a T or a zone if it has them.
long double parse_date(std::string text) {
  std::ranges::replace(text, 'T', ' ');
  std::tm fields{};
  const char* rest = strptime(text.c_str(), "%Y-%m-%d %H:%M:%S", &fields);
  double fraction = 0;
  if (rest != nullptr && *rest == '.') {
    const auto [value, after] = parse_leading_number(rest);
    fraction = value;
    rest = text.c_str() + (text.size() - after.size());
  }
  if (rest != nullptr && *rest != '\0') rest = strptime(rest, " %z", &fields);
  if (rest == nullptr || *rest != '\0')
    throw InputError("'{}' is neither seconds nor a time such as 2023-11-16 18:15:46.68", text);
  const long zone = fields.tm_gmtoff;
  return static_cast<long double>(timegm(&fields) - zone) + fraction;
}

class TraceReader {
 public:
  explicit TraceReader(const std::string& path) : traffic_{.path = path} {}

  // A table takes many times the room of its text, so a long file is parsed a slice at a time.
  void read_table(std::string_view text) {
    constexpr std::size_t kSlice = 4 << 20;
    const std::string start = lower(text.substr(0, 1 << 16));
    const auto* form = std::ranges::find_if(
        kTraceForms, [&](const TraceColumns& one) { return start.find(one.telltale) != std::string::npos; });
    if (form == std::end(kTraceForms)) {
      throw InputError(
          "{}: is no trace of requests; it needs the columns of Azure, BurstGPT or Vidur, "
          "or sent_s, seq and out_len, or else Mooncake's JSON lines",
          traffic_.path);
    }
    const auto line_end = [&](std::size_t from) {
      return std::min(text.find('\n', from), text.size() - 1) + 1;
    };
    const std::string head(text.substr(0, line_end(start.find(form->telltale))));
    std::size_t passed = 0;
    for (std::size_t first = head.size(); first < text.size();) {
      const std::string_view slice = text.substr(first, line_end(first + kSlice) - first);
      const std::string origin =
          passed == 0 ? traffic_.path : fmt::format("{}, past {} lines", traffic_.path, passed);
      const CsvTable table = parse_csv(head + std::string(slice), origin, form->seq);
      for (const std::string_view column : {form->time, form->out_len}) {
        if (!table.find(column)) throw InputError("{}: has no column '{}'", traffic_.path, column);
      }
      for (const CsvRow& row : table.rows) on_line(row.line + passed, [&] { read_row(table, row, *form); });
      passed += static_cast<std::size_t>(std::ranges::count(slice, '\n'));
      first += slice.size();
    }
  }

  void read_json_lines(std::string_view text) {
    for (std::size_t line = 1; !text.empty(); ++line) {
      const std::string_view own = text.substr(0, text.find('\n'));
      if (!trim(own).empty()) on_line(line, [&] { read_object(parse_json<nlohmann::json>(own)); });
      text.remove_prefix(std::min(text.size(), own.size() + 1));
    }
  }

  Traffic finish(std::vector<std::string>& warnings) && {
    std::vector<Request>& requests = traffic_.requests;
    if (requests.empty()) throw InputError("{}: has no request with a prompt and an output", traffic_.path);
    if (empty_rows_ > 0) {
      warnings.push_back(fmt::format(
          "{}:{}: has no prompt or no output, and is left out as a failed request ({} of {} rows)",
          traffic_.path, first_empty_, empty_rows_, empty_rows_ + requests.size()));
    }
    std::ranges::stable_sort(requests, {}, &Request::arrival);
    const Seconds first = requests.front().arrival;
    for (Request& request : requests) request.arrival -= first;
    return std::move(traffic_);
  }

 private:
  template <class Read>
  void on_line(std::size_t line, const Read& read) {
    line_ = static_cast<std::uint32_t>(line);
    try {
      read();
    } catch (const InputError& error) {
      throw InputError("{}:{}: {}", traffic_.path, line, error.what());
    }
  }

  static Count length_in(std::string_view column, const std::string& text) {
    const Count tokens = at_place(column, [&] { return parse_count(text); });
    if (tokens < 0 || tokens > limits::kServedLength)
      throw InputError("{}: must be from 0 to {}, not {}", column, limits::kServedLength, tokens);
    return tokens;
  }

  void read_row(const CsvTable& table, const CsvRow& row, const TraceColumns& form) {
    const std::string_view time = table.cell(row, form.time);
    const long double seconds = at_place(form.time, [&] {
      return time.find(':') == std::string_view::npos ? parse_number(table.number(row, form.time))
                                                      : parse_date(std::string(time));
    });
    const Count seq = length_in(form.seq, table.number(row, form.seq));
    add(seconds, seq, length_in(form.out_len, table.number(row, form.out_len)));
  }

  void read_object(const nlohmann::json& object) {
    const auto number = [&](const char* key) {
      if (!object.is_object() || !object.contains(key) || !object[key].is_number())
        throw InputError("needs a number '{}'", key);
      return object[key].dump();
    };
    const double milliseconds = parse_number(number("timestamp"));
    const Count seq = length_in("input_length", number("input_length"));
    if (add(milliseconds / 1e3L, seq, length_in("output_length", number("output_length"))) &&
        object.contains("hash_ids"))
      traffic_.requests.back().prefix = prefix_of(object["hash_ids"], seq);
  }

  PrefixId prefix_of(const nlohmann::json& hashes, Count seq) {
    constexpr Count kHashedTokens = 512;
    const auto is_id = [](const nlohmann::json& hash) { return hash.is_number_integer(); };
    if (!hashes.is_array() || !std::all_of(hashes.begin(), hashes.end(), is_id))
      throw InputError("hash_ids: must be a list of whole numbers");
    PrefixId last = kNoPrefix;
    for (Count end = 0; const nlohmann::json& hash : hashes) {
      if (end == seq) break;
      end = std::min(seq, end + kHashedTokens);
      const auto [known, added] =
          blocks_.try_emplace({last, hash.get<Count>(), end}, static_cast<PrefixId>(blocks_.size()));
      if (added) traffic_.prefixes.push_back({last, end});
      last = known->second;
    }
    return last;
  }

  bool add(long double seconds, Count seq, Count out_len) {
    constexpr double kLongestSpan = 1e9;
    if (seq == 0 || out_len == 0) {
      if (empty_rows_++ == 0) first_empty_ = line_;
      return false;
    }
    if (traffic_.requests.empty()) origin_ = seconds;
    const Seconds arrival{static_cast<double>(seconds - origin_)};
    if (std::abs(arrival.value) > kLongestSpan) throw InputError("lies over 30 years from the first request");
    if (std::ssize(traffic_.requests) == limits::kServedRequests)
      throw InputError("is past the limit of {} requests; cut the file short", limits::kServedRequests);
    traffic_.requests.push_back({arrival, seq, out_len, kNoPrefix, line_});
    return true;
  }

  Traffic traffic_;
  std::map<std::tuple<PrefixId, Count, Count>, PrefixId> blocks_;
  long double origin_ = 0;
  std::uint32_t line_ = 0;
  std::size_t empty_rows_ = 0;
  std::uint32_t first_empty_ = 0;
};

}  // namespace

Traffic parse_trace(std::string_view text, const std::string& path, std::vector<std::string>& warnings) {
  TraceReader reader(path);
  if (const std::size_t first = text.find_first_not_of(" \t\n");
      first != std::string_view::npos && text[first] == '{') {
    reader.read_json_lines(text);
  } else {
    reader.read_table(text);
  }
  return std::move(reader).finish(warnings);
}

Traffic read_trace(const std::string& path, std::vector<std::string>& warnings) {
  return parse_trace(read_text(path, limits::kTraceBytes), path, warnings);
}

}  // namespace tilesim::serving
