#include "frontend/words/words.hpp"

#include <algorithm>

#include "workloads/files/workload_file.hpp"

namespace tilesim {
namespace {

// The sizes and choices that differ from an operator's defaults: " m=512 n=4096 k=4096".
std::string operator_keys(Run run) {
  Run plain{.op = run.op};
  run.conditions.launch.reset();
  const Fields defaults = fields_of(plain);
  const Fields fields = fields_of(run);
  std::string keys;
  for (const Field& field : fields.all()) {
    const bool in_title = field.key == "dtype" || field.key == "weight_dtype";
    if (!in_title && field.print() != defaults.find(field.key)->print())
      keys += fmt::format(" {}={}", field.key, field.print());
  }
  return keys;
}

std::string load_in_words(const Run& run) {
  const ServingLoad& load = run.load;
  const std::string lengths = fmt::format("{}{} tokens in and {} out",
                                          !load.arrivals.empty()  ? "about "
                                          : load.length_ratio < 1 ? "up to "
                                                                  : "",
                                          run.step.seq, run.step.out_len);
  const std::string source =
      !load.arrivals.empty() ? "from " + std::filesystem::path(load.arrivals).filename().string()
      : load.rate > 0        ? fmt::format("at {:g} a second", load.rate)
                      : fmt::format("from {} client{}", load.concurrency, load.concurrency == 1 ? "" : "s");
  return fmt::format("{} request{} of {}, {}", load.request_count, load.request_count == 1 ? "" : "s",
                     lengths, source);
}

std::string server_verdict(const Served& served) {
  const double rate = served.output_tokens / served.time.value;
  std::string text = fmt::format("It serves {} output tokens a second", rounded_text(rate));
  if (served.devices > 1)
    text += fmt::format(", or {} for each device", rounded_text(rate / as_double(served.devices)));
  text += fmt::format(". A user waits {} for the first token", rounded_text(served.ttft.mean));
  if (served.tpot.mean)
    text += fmt::format(", and then gets {} a second", rounded_text(1 / served.tpot.mean.value));
  return text + '.';
}

// "16 x h100-sxm (tp 8, pp 2) in dgx-h100"
std::string devices_text(const Answer& answer) {
  const Layout& layout = answer.run.layout;
  const Device& device = answer.setup.device;
  if (is_collective(answer.run.op)) return fmt::format("{} in {}", device.hardware.name, device.system.name);
  if ((!answer.run.model && !answer.run.file) || layout.devices() == 1) return device.hardware.name;
  std::vector<std::string> degrees;
  for (const auto& [name, degree] : {std::pair{"tp", layout.tp},
                                     {"pp", layout.pp},
                                     {"cp", layout.cp},
                                     {"dp", layout.dp},
                                     {"ep", layout.ep}}) {
    if (degree > 1) degrees.push_back(fmt::format("{} {}", name, degree));
  }
  return fmt::format("{} x {} ({}) in {}", layout.devices(), device.hardware.name, join(degrees, ", "),
                     device.system.name);
}

}  // namespace

std::string title_of(const Answer& answer) {
  const Run& run = answer.run;
  const Step& step = run.step;
  const std::string& version = answer.run.spec.stack_version;
  std::string devices = devices_text(answer);
  if (run.load.replicas > 1) devices = fmt::format("{} replicas of {}", run.load.replicas, devices);
  if (run.load.prefill_replicas > 0) {
    const PoolSettings& pool = answer.outcome.served->pools.back();
    devices += fmt::format(", with {} x {} for the prompts", pool.devices, pool.hardware);
  }
  const std::string where = fmt::format("on {}, {}{} stack", devices, answer.setup.stack.name,
                                        version.empty() ? "" : ' ' + version);
  if (run.file) return fmt::format("Workload {} {}", run.file->name, where);
  std::string formats(name_of(step.dtype.value_or(DType::bf16)));
  if (step.weight_dtype && step.weight_dtype != step.dtype)
    formats += fmt::format(" with {} weights", name_of(*step.weight_dtype));
  if (!run.model) return fmt::format("{}{} in {} {}", run.op, operator_keys(run), formats, where);
  if (step.kv_dtype && bits_of(*step.kv_dtype) < 16)
    formats += fmt::format(", {} KV cache", name_of(*step.kv_dtype));

  std::string work = fmt::format("{} of {} x {} tokens", name_of(step.phase), step.batch, step.seq);
  if (step.phase == Phase::decode)
    work = fmt::format("decode of batch {} at context {}", step.batch, step.seq);
  if (answer.generates())
    work = fmt::format("{} x {} tokens in and {} out", step.batch, step.seq, step.out_len);
  if (answer.trains()) work = fmt::format("a training step of {} x {} tokens", step.batch, step.seq);
  if (run.service) work = load_in_words(run);
  if (step.images > 0)
    work += fmt::format(", with {} image{} ({} more tokens)", step.images, step.images == 1 ? "" : "s",
                        step.image_tokens);
  if (step.context > 0) work += fmt::format(" after {} cached", step.context);
  if (!step.requests.empty()) {
    work = fmt::format("{} requests with {} new tokens", step.requests.size(), tokens_in(step.requests));
    if (answer.generates()) work += fmt::format(", and {} out each", step.out_len);
  }
  return fmt::format("{}{} {}: {}, {}", step.layer ? "One layer of " : "", run.model->name, where, work,
                     formats);
}

std::string wait_in_words(std::string_view wait) {
  for (const auto& [name, words] : {std::pair{"matrix", "the matrix units"},
                                    {"vector", "the vector units"},
                                    {"sfu", "the exponential units"},
                                    {"launch", "launches and the host"},
                                    {"latency", "latency"},
                                    {"port", "the cores' ports"},
                                    {"in_flight", "the bytes that a core keeps in flight"},
                                    {"power", "the power limit"},
                                    {"link", "the links between devices"},
                                    {"mesh", "the mesh's links"},
                                    {"dies", "the links between dies"},
                                    {"in_memory", "the units in memory"},
                                    {"pipeline", "the pipeline's other stages"},
                                    {"requests", "requests, and the other ranks or stages"},
                                    {"stragglers", "the slowest device"},
                                    {"unknown", "kernels that are not simulated"},
                                    {"registers", "register bandwidth"},
                                    {"smem", "SMEM bandwidth"},
                                    {"l2", "L2 bandwidth"},
                                    {"hbm", "HBM bandwidth"}}) {
    if (wait == name) return words;
  }
  return fmt::format("{} bandwidth", wait);
}

std::string verdict_of(const Answer& answer) {
  if (answer.outcome.served) return server_verdict(*answer.outcome.served);
  const Hardware& hardware = answer.setup.device.hardware;
  const Result& result = answer.outcome.result;
  const auto share = [&](Seconds time) { return 100 * (time / result.total.time); };
  const auto waits = result.total.ranked_waits(hardware);
  std::string text =
      fmt::format("It takes {}, bound by {} for {:.0f}% of that", rounded_text(result.total.time),
                  wait_in_words(waits[0].first), share(waits[0].second));
  if (share(waits[1].second) >= 15)
    text += fmt::format(" and by {} for {:.0f}%", wait_in_words(waits[1].first), share(waits[1].second));
  if (result.ops.size() > 1) {
    const OpResult& longest =
        *std::ranges::max_element(result.ops, {}, [](const OpResult& op) { return op.metrics.time; });
    text += fmt::format("; {} takes the most, {:.0f}%", longest.name, share(longest.metrics.time));
  }
  const Hertz ceiling = answer.run.conditions.clock ? answer.run.conditions.clock : hardware.clock;
  if (result.clock < ceiling * 0.99)
    text += fmt::format(". The power limit holds the clock to {:.0f}%", 100 * (result.clock / ceiling));
  if (answer.trains()) text += fmt::format(". Its MFU is {:.1f}%", 100 * answer.outcome.trained->mfu);
  return text + '.';
}

std::string trace_verdict(Seconds measured, Seconds matched, Seconds predicted) {
  if (!matched)
    return fmt::format("Its kernels took {}. None has shapes, so none was simulated.",
                       rounded_text(measured));
  return fmt::format(
      "Its kernels took {}. Those that were simulated took {}, or {:.1f}% of that, and come to {} "
      "({:+.1f}%).",
      rounded_text(measured), rounded_text(matched), 100 * (matched / measured), rounded_text(predicted),
      100 * (predicted / matched - 1));
}

std::string_view spent_in_words(std::string_view spent) {
  for (const auto& [name, words] : {std::pair{"useful", "products at peak"},
                                    {"below_peak", "products below peak"},
                                    {"row_kernels", "row kernels"},
                                    {"communication", "exposed communication"},
                                    {"host", "waiting for the host"},
                                    {"bubble", "pipeline bubble"}}) {
    if (spent == name) return words;
  }
  return spent;
}

std::string value_in_words(const std::string& value) {
  constexpr std::size_t kLongestKept = 8;
  const std::size_t start = value.starts_with('x') ? 1 : 0;
  const std::string digits = value.substr(start, value.find_first_not_of("0123456789.", start) - start);
  if (digits.size() <= kLongestKept || std::ranges::count(digits, '.') != 1) return value;
  const double number = parse_number(digits);
  return value.substr(0, start) + (number < 1000 ? fmt::format("{:.4g}", number) : rounded_text(number)) +
         value.substr(start + digits.size());
}

}  // namespace tilesim
