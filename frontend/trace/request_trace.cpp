// A server's requests in Chrome's JSON: a process for each replica, and as many tracks as it has requests at
// once.
#include <queue>

#include "frontend/json/json.hpp"
#include "frontend/trace/trace.hpp"
#include "frontend/words/words.hpp"

namespace tilesim {
namespace {

// The lowest track that is free, for requests that come in the order of their sending.
class RequestTracks {
 public:
  std::size_t take(const ServedRequest& request) {
    for (; !taken_.empty() && taken_.top().first <= request.sent.value; taken_.pop())
      free_.insert(taken_.top().second);
    const std::size_t track = free_.empty() ? ++count_ : free_.extract(free_.begin()).value();
    taken_.emplace(request.end.value, track);
    return track;
  }

 private:
  using Taken = std::pair<double, std::size_t>;
  std::priority_queue<Taken, std::vector<Taken>, std::greater<>> taken_;
  std::set<std::size_t> free_;
  std::size_t count_ = 0;
};

double whole_nanoseconds(Seconds time) { return std::round(time.value * 1e9) / 1e3; }

}  // namespace

std::string request_trace(const Answer& answer) {
  constexpr std::size_t kMostRequests = 500'000;
  const Served& served = *answer.outcome.served;
  if (served.requests.size() > kMostRequests)
    throw InputError("--trace: {} requests are too many to open; give --request-count {} or less",
                     served.requests.size(), kMostRequests);
  std::string text = fmt::format(
      R"({{"format_version":{},"displayTimeUnit":"ms","otherData":{},"traceEvents":[)",
      dump(versioned().front()), dump({{"title", title_of(answer)}, {"verdict", verdict_of(answer)}}));
  const auto name_process = [&](Count process, const std::string& name) {
    text += fmt::format(
        "\n"
        R"({{"ph":"M","pid":{},"tid":0,"name":"process_name","args":{{"name":"{}"}}}},)",
        process, name);
  };
  name_process(1, "server");
  for (const ServerSample& sample : served.samples) {
    for (const auto& [name, value] : {std::pair{"queued", as_double(sample.queued)},
                                      {"running", as_double(sample.running)},
                                      {"KV cache, %", 100 * sample.cache_share}}) {
      text += fmt::format(
          "\n"
          R"({{"ph":"C","pid":1,"name":"{}","ts":{:.3f},"args":{{"value":{:g}}}}},)",
          name, whole_nanoseconds(sample.time), value);
    }
  }
  std::map<Count, RequestTracks> replicas;
  for (std::size_t number = 1; const ServedRequest& request : served.requests) {
    const Count process = request.replica + 2;
    if (!replicas.contains(request.replica))
      name_process(process, fmt::format("replica {}", request.replica));
    const std::size_t thread =
        replicas[request.replica].take(request) * static_cast<std::size_t>(answer.run.load.replicas + 2) +
        static_cast<std::size_t>(process);
    const auto slice = [&](const std::string& name, const char* category, Seconds from, Seconds to,
                           const std::string& details = "") {
      text += fmt::format(
          "\n"
          R"({{"ph":"X","pid":{},"tid":{},"ts":{:.3f},"dur":{:.3f},"name":"{}","cat":"{}","args":{{{}}}}},)",
          process, thread, whole_nanoseconds(from), whole_nanoseconds(to) - whole_nanoseconds(from), name,
          category, details);
    };
    slice(fmt::format("request {}", number++), "request", request.sent, request.end,
          fmt::format(R"("seq":{},"out_len":{},"cached_tokens":{},"preemptions":{})", request.seq,
                      request.out_len, request.cached_tokens, request.preemptions));
    if (request.started > request.sent) slice("queued", "phase", request.sent, request.started);
    slice("prefill", "phase", request.started, request.first_token);
    if (request.end > request.first_token) slice("decode", "phase", request.first_token, request.end);
  }
  text.pop_back();
  return text + "\n]}\n";
}

}  // namespace tilesim
