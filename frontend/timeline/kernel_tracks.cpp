#include "frontend/timeline/kernel_tracks.hpp"

namespace tilesim {

void draw_levels(TimelineWriter& writer, const NumberedLaunch& numbered, const PlannedKernel& planned,
                 Stretch running) {
  const InspectedLaunch& launch = *numbered.launch;
  const Demand demand = launch.cost.demand(planned.kernel.grid.blocks(), planned.kernel.grid.iterations());
  const std::size_t first_shared = writer.hardware.levels.size() - writer.hardware.shared_levels().size();
  for (std::size_t level = 0; level < writer.hardware.levels.size(); ++level) {
    if (!launch.metrics.traffic(level)) continue;
    Timeline::Label use{numbered.op->name,
                        "memory",
                        {{"read_bytes", launch.metrics.reads[level].value},
                         {"write_bytes", launch.metrics.writes[level].value}}};
    if (level >= first_shared)
      use.details.emplace_back("busy_us", in_microseconds(demand.shared[level - first_shared]));
    std::string name = writer.hardware.levels[level].name;
    if (std::ranges::count(TimelineWriter::kRowNames, name) > 0) name += " memory";
    writer.draw(writer.track(writer.group, {TimelineWriter::kMemory, level}, name),
                writer.label(std::move(use)), running);
  }
}

void draw_cores(TimelineWriter& writer, const NumberedLaunch& numbered, const PlannedKernel& planned,
                Stretch running, Detail detail) {
  const KernelReplay replay = replay_kernel(*numbered.launch, detail);
  const bool folded = detail == Detail::folded;
  const bool iterations = detail == Detail::steps;
  std::map<std::tuple<std::string_view, std::uint32_t, std::uint32_t>, std::size_t> labels;
  const auto label_of = [&](std::string_view name, const KernelReplay::Place& place) {
    const auto [found, added] = labels.try_emplace({name, folded ? place.core : 0, folded ? place.slot : 0});
    if (!added) return found->second;
    Timeline::Label made{std::string(name), "core", {{"op", numbered.op->name}}, folded ? "" : "index"};
    if (folded) {
      const SlotGroup& slot = planned.dispatch[place.core].slots[place.slot];
      made.details.insert(made.details.end(), {{"cores", planned.dispatch[place.core].cores},
                                               {"slots", slot.slots},
                                               {"blocks", slot.blocks},
                                               {"steps", slot.iterations}});
    }
    return found->second = writer.label(std::move(made));
  };
  const auto at = [&](sim::Ticks start, sim::Ticks end) {
    return Stretch{running.start + start, std::min(running.start + end, running.end)};
  };

  std::vector<sim::TaskId> loads;
  for (sim::TaskId id = 0; id < replay.places.size(); ++id) {
    const sim::Task& task = replay.graph.tasks()[id];
    const sim::TaskHistory& times = replay.history.tasks[id];
    const KernelReplay::Place& place = replay.places[id];
    if (iterations && times.start == times.end) continue;
    Timeline::Track& on = writer.timeline.groups[writer.group + 1].tracks[{place.core, place.slot}];
    if (on.name.empty()) {
      on.name = iterations
                    ? fmt::format("core {} {}", place.core, name_of(static_cast<CoreUnit>(place.slot)))
                    : fmt::format("{} {} slot {}", folded ? "core group" : "core", place.core, place.slot);
    }
    writer.draw(on, label_of(task.name, place), at(iterations ? times.start : times.ready, times.end),
                place.ordinal);
    if (iterations && task.route != sim::kNone && task.latency > 0) loads.push_back(id);
  }

  // Loads overlap in flight, so each takes the first of its core's rows that is free.
  std::ranges::stable_sort(loads, {}, [&](sim::TaskId id) { return replay.history.tasks[id].ready; });
  std::map<std::uint32_t, std::vector<sim::Ticks>> rows;
  for (const sim::TaskId id : loads) {
    const sim::TaskHistory& times = replay.history.tasks[id];
    const KernelReplay::Place& place = replay.places[id];
    std::vector<sim::Ticks>& busy = rows[place.core];
    auto free = std::ranges::find_if(busy, [&](sim::Ticks until) { return until <= times.ready; });
    if (free == busy.end()) free = busy.insert(free, 0);
    *free = times.start;
    const auto number = static_cast<std::size_t>(free - busy.begin());
    Timeline::Track& on =
        writer.timeline.groups[writer.group + 1].tracks[{place.core, names_of(CoreUnit{}).size() + number}];
    if (on.name.empty()) on.name = fmt::format("core {} in flight {}", place.core, number);
    const bool iteration = std::string_view(replay.graph.tasks()[id].name) == "load";
    writer.draw(on, label_of(iteration ? "load in flight" : "prologue in flight", place),
                at(times.ready, times.start), place.ordinal);
  }
}

}  // namespace tilesim
