#include "frontend/text/recording_text.hpp"

#include "frontend/text/text_table.hpp"
#include "frontend/words/words.hpp"

namespace tilesim {
namespace {

std::string time_in(const Json& time_us) {
  return time_us.is_null() || time_us == 0 ? "-" : rounded_text(microseconds(time_us.get<double>()));
}

std::string traced_ops_text(const char* heading, const Json& ops, std::size_t most) {
  constexpr std::size_t kLongestName = 44;
  if (ops.empty()) return "";
  TextTable table({heading, ">count", ">measured", ">simulated", ">error", ">host wait"});
  for (std::size_t row = 0; row < std::min(most, ops.size()); ++row) {
    const Json& op = ops[row];
    table.add({elided(op["name"], kLongestName), dump(op["count"]), time_in(op["measured_us"]),
               time_in(op["predicted_us"]),
               op["error_pct"].is_null() ? "-" : fmt::format("{:+.0f}%", op["error_pct"].get<double>()),
               time_in(op["host_wait_us"])});
  }
  return '\n' + table.text() +
         (ops.size() > most ? fmt::format("--format csv has {} more.\n", ops.size() - most) : "");
}

}  // namespace

std::string import_text(const WorkloadFile& file, const std::string& path) {
  double operators = 0;
  for (const Segment& segment : file.passes.front().step.micro_batches.front().graphs.front().segments)
    operators += product(segment.repeats, segment.ops.size());
  std::string text = fmt::format("{} has {:.0f} operators", path, operators);
  if (!file.recorded_on.empty()) text += ", recorded on " + file.recorded_on;
  Seconds all;
  Seconds kept;
  for (const RecordedRuns& runs : file.recorded) {
    for (const Seconds time : runs.times) {
      all += time;
      kept += runs.simulated ? Seconds{} : time;
    }
  }
  if (kept)
    text += fmt::format(". Those that are not understood keep their measured times, {:.1f}% of the whole",
                        100 * (kept / all));
  for (const auto& [name, size] : file.sizes)
    text += fmt::format(". --{} is {}, and can be changed", name, size);
  return wrapped(text + '.');
}

std::string recording_text(const Json& json) {
  constexpr std::size_t kMostRows = 20;
  const Json& trace = json["trace"];
  const auto time = [&](const char* key) { return microseconds(trace[key].get<double>()); };
  const std::string hw = json["hw"];
  std::string out = wrapped(
      fmt::format("{}: {} kernels{}", json["name"].get<std::string>(), dump(trace["kernels"]),
                  hw.empty() ? "" : fmt::format(" on {}, {} stack", hw, json["stack"].get<std::string>())));
  out += wrapped(trace_verdict(time("measured_us"), time("matched_us"), time("predicted_us")));
  out += wrapped(fmt::format("The trace spans {}, and the GPU waited {} for the host.",
                             rounded_text(time("span_us")), rounded_text(time("host_wait_us"))));
  return out + traced_ops_text("operator", json["ops"], kMostRows) +
         traced_ops_text("furthest above their simulated time", json["furthest"], json["furthest"].size()) +
         traced_ops_text("launched late by the host", json["host_waits"], json["host_waits"].size());
}

}  // namespace tilesim
