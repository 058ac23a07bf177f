// A timeline as Chrome's JSON: a group is a process, and a track is a thread.
#include <fmt/format.h>

#include "frontend/json/json.hpp"
#include "frontend/timeline/size.hpp"
#include "frontend/timeline/timeline.hpp"
#include "frontend/trace/trace.hpp"
#include "frontend/words/words.hpp"
#include "validate/harness/benchmark.hpp"

namespace tilesim {
namespace {

// Perfetto counts whole nanoseconds. Rounding both ends, and never a length, keeps slices nested.
std::int64_t nanoseconds(sim::Ticks time) { return (time + 500) / 1000; }

std::string json_string(std::string_view text) { return dump(Json(text)); }

class TraceWriter {
 public:
  explicit TraceWriter(const Timeline& timeline)
      : timeline_(timeline), next_thread_(timeline.groups.size() + 1) {
    for (const Timeline::Label& label : timeline.labels) {
      std::vector<std::string> details;
      for (const auto& [key, value] : label.details) {
        const auto* text = std::get_if<std::string>(&value);
        details.push_back(fmt::format(
            R"("{}":{})", key,
            text != nullptr ? json_string(*text) : fmt::format("{:.9g}", std::get<double>(value))));
      }
      if (!label.counts.empty()) details.push_back(fmt::format(R"("{}":)", label.counts));
      labels_.push_back(fmt::format(R"(,"name":{},"cat":"{}","args":{{{})", json_string(label.name),
                                    label.category, join(details, ",")));
    }
  }

  std::string write(const Json& about) {
    text_ = fmt::format(R"({{"format_version":{},"displayTimeUnit":"ns","otherData":{},"traceEvents":[)",
                        dump(versioned().front()), dump(about));
    for (std::size_t group = 0; group < timeline_.groups.size(); ++group) write_group(group);
    write_notes(about);
    for (std::size_t id = 0; id < timeline_.arrows.size(); ++id) {
      write_arrow_end(R"("s")", id, timeline_.arrows[id].first);
      write_arrow_end(R"("f","bp":"e")", id, timeline_.arrows[id].second);
    }
    text_.pop_back();
    text_ += "\n]}\n";
    return std::move(text_);
  }

 private:
  void append(std::int64_t number) { text_ += fmt::format_int(number).c_str(); }
  void append_time(std::int64_t time) {
    append(time / 1000);
    const std::size_t point = text_.size();
    append(1000 + time % 1000);
    text_[point] = '.';
  }

  void write_group(std::size_t index) {
    const Timeline::Group& group = timeline_.groups[index];
    if (group.tracks.empty()) return;
    const std::size_t process = index + 1;
    write_names("process", process, 0, group.name, process);
    for (const auto& [key, track] : group.tracks) {
      const std::size_t thread = threads_[{index, key}] = next_thread_++;
      write_names("thread", process, thread, track.name, thread);
      const std::string head = fmt::format("\n{{\"ph\":\"X\",\"pid\":{},\"tid\":{},\"ts\":", process, thread);
      for (const Timeline::Slice& slice : track.slices) write_slice(head, slice);
    }
    for (const Timeline::Counter& counter : group.counters) write_counter(process, counter);
  }

  void write_names(std::string_view what, std::size_t process, std::size_t thread, std::string_view name,
                   std::size_t order) {
    const std::string head = fmt::format("\n{{\"ph\":\"M\",\"pid\":{},\"tid\":{}", process, thread);
    text_ += fmt::format(R"({},"name":"{}_name","args":{{"name":{}}}}},)", head, what, json_string(name));
    text_ += fmt::format(R"({},"name":"{}_sort_index","args":{{"sort_index":{}}}}},)", head, what, order);
  }

  void write_slice(std::string_view head, const Timeline::Slice& slice) {
    text_ += head;
    append_time(nanoseconds(slice.start));
    text_ += ",\"dur\":";
    append_time(nanoseconds(slice.end) - nanoseconds(slice.start));
    text_ += labels_[slice.label];
    if (!timeline_.labels[slice.label].counts.empty()) append(static_cast<std::int64_t>(slice.ordinal));
    text_ += "}},";
  }

  // Rates are taken over the rounded times, so that the area under them is the bytes. A byte a nanosecond is
  // 1 GB/s.
  void write_counter(std::size_t process, const Timeline::Counter& counter) {
    struct Change {
      double rate = 0;
      int transfers = 0;
    };
    std::map<std::int64_t, Change> changes;
    for (const Timeline::Transfer& transfer : counter.transfers) {
      const std::int64_t start = nanoseconds(transfer.start);
      const std::int64_t end = std::max(start + 1, nanoseconds(transfer.end));
      for (const auto& [time, sign] : {std::pair{start, 1}, {end, -1}}) {
        Change& change = changes[time];
        change.rate += sign * transfer.bytes.value / as_double(end - start);
        change.transfers += sign;
      }
    }
    const std::string head =
        fmt::format("\n{{\"ph\":\"C\",\"pid\":{},\"name\":{},\"ts\":", process, json_string(counter.name));
    Change sum;
    for (const auto& [time, change] : changes) {
      sum.transfers += change.transfers;
      sum.rate = sum.transfers == 0 ? 0 : std::max(0.0, sum.rate + change.rate);
      text_ += head;
      append_time(time);
      text_ += fmt::format(R"(,"args":{{"GB/s":{:.7g}}}}},)", sum.rate);
    }
  }

  // As an instant too, which a viewer shows on the timeline itself.
  void write_notes(const Json& about) {
    text_ += fmt::format(
        "\n"
        R"({{"ph":"i","s":"p","pid":1,"tid":{},"ts":0,"name":"about this trace","args":{}}},)",
        threads_.at({0, {}}), dump(about));
  }

  void write_arrow_end(std::string_view phase, std::size_t id, const Timeline::Anchor& at) {
    text_ += fmt::format(
        "\n"
        R"({{"ph":{},"id":{},"name":"send","cat":"flow","pid":{},"tid":{},"ts":)",
        phase, id + 1, at.group + 1, threads_.at({at.group, at.track}));
    append_time(nanoseconds(at.time));
    text_ += "},";
  }

  const Timeline& timeline_;
  std::vector<std::string> labels_;  // each up to its slice's ordinal
  std::map<std::pair<std::size_t, Timeline::TrackKey>, std::size_t> threads_;
  std::size_t next_thread_;
  std::string text_;
};

}  // namespace

void require_traceable(const RunSpec& spec) {
  std::vector<std::string> ignored;
  const Detail detail = parse_run(spec, open_sources(), ignored).conditions.detail;
  if (detail == Detail::folded || is_served(spec)) return;  // the simulation itself is as quick as this check
  RunSpec quick = spec;
  quick.change("detail", name_of(Detail::folded));
  const Answer answer = ask(quick, open_sources(), true);
  at_place("--trace", [&] { check_timeline_size(answer.outcome, detail); });
}

std::string perfetto_trace(const Answer& answer) {
  if (answer.outcome.served) return request_trace(answer);
  const Timeline timeline = at_place("--trace", [&] {
    return timeline_of(answer.outcome, answer.setup.device.hardware, answer.run.conditions);
  });
  return TraceWriter(timeline).write({{"title", title_of(answer)},
                                      {"verdict", verdict_of(answer)},
                                      {"detail", name_of(answer.run.conditions.detail)},
                                      {"notes", join(timeline.notes, " ")}});
}

}  // namespace tilesim
