#include "serving/service.hpp"

#include "serving/loaded_service.hpp"
#include "serving/trace_file.hpp"

namespace tilesim::serving {
namespace {

// All that a simulated step depends on, of what a fit may move.
std::string steps_digest(Setup setup) {
  const auto of_steps = [](const Field& field) {
    return !field.key.starts_with("engine.") && field.key != "launch.step_host" &&
           field.key != "launch.sequence_host";
  };
  return fields_of(setup.device.profile).toml() + fields_of(setup.stack).toml(of_steps);
}

bool gives(const Run& run, std::string_view key) {
  return std::ranges::count(run.spec.options, key, &Setting::first) > 0;
}

void check_keys(const Run& run) {
  const ServingLoad& load = run.load;
  const auto needs = [&](std::initializer_list<const char*> keys, bool has, const char* what) {
    for (const char* key : keys) {
      if (!has && gives(run, key)) throw InputError("{}: needs {}", key, what);
    }
  };
  needs({"prefill_tp", "prefill_dp", "prefill_ep", "prefill_hw"}, load.prefill_replicas > 0,
        "--prefill-replicas");
  needs({"drafter"}, load.draft_tokens > 0, "--draft-tokens");
  needs({"speed_up"}, !load.arrivals.empty(), "--arrivals");
  needs({"burstiness"}, load.rate > 0, "--rate");
  needs({"prefix_count"}, load.shared_prefix > 0, "--shared-prefix");
  if (load.draft_tokens > 0 && load.accept_length == 0)
    throw InputError("draft_tokens: needs --accept-length, from 1 to {}, which depends on the text",
                     load.draft_tokens + 1);
  if (load.accept_length > as_double(load.draft_tokens + 1))
    throw InputError("accept_length: {} is more than the {} that --draft-tokens {} can yield",
                     load.accept_length, load.draft_tokens + 1, load.draft_tokens);
  if (load.arrivals.empty() && load.shared_prefix > run.step.seq)
    throw InputError("shared_prefix: {} tokens are more than a prompt's {}", load.shared_prefix,
                     run.step.seq);
  if (run.model->encoder || !run.model->head)
    throw InputError("{} generates no tokens, so it cannot be served; use tilesim run", run.model->name);
}

// Figures that only describe the file pass in silence.
Traffic traffic_from_file(Run& run, const Sources& sources, std::vector<std::string>& warnings) {
  ServingLoad& load = run.load;
  Traffic traffic = read_trace(sources.locate(load.arrivals), warnings);
  std::vector<Request>& requests = traffic.requests;
  if (load.request_count > std::ssize(requests))
    throw InputError("request_count: {} has only {} requests", load.arrivals, requests.size());
  if (load.request_count > 0) requests.resize(static_cast<std::size_t>(load.request_count));
  load.request_count = std::ssize(requests);
  double prompts = 0;
  double outputs = 0;
  for (Request& request : requests) {
    request.arrival *= 1 / load.speed_up;
    prompts += as_double(request.seq);
    outputs += as_double(request.out_len);
  }
  const double count = as_double(requests.size());
  const std::tuple<const char*, double, double> figures[] = {
      {"seq", as_double(run.step.seq), prompts / count},
      {"out_len", as_double(run.step.out_len), outputs / count},
      {"length_ratio", load.length_ratio, 1},
      {"rate", load.rate, count / requests.back().arrival.value}};
  for (const auto& [key, given, found] : figures) {
    if (gives(run, key) && !(std::abs(given / found - 1) < 0.1))
      warnings.push_back(
          fmt::format("{} is not used, since {} gives the requests{}", key, load.arrivals,
                      std::string_view(key) == "rate" ? "; --speed-up changes their pace" : ""));
  }
  run.step.seq = std::llround(prompts / count);
  run.step.out_len = std::llround(outputs / count);
  share_prefixes(traffic, load);
  return traffic;
}

Traffic drawn_traffic(Run& run) {
  constexpr Count kUsualClients = 32;
  constexpr Count kUsualRequests = 1000;
  ServingLoad& load = run.load;
  if (load.rate == 0 && load.concurrency == 0) load.concurrency = kUsualClients;
  if (load.request_count == 0)
    load.request_count = load.rate > 0
                             ? kUsualRequests
                             : std::min(kRequestsAClient * load.concurrency, limits::kServedRequests);
  return draw_traffic(run.step, load);
}

// --set changes the chip that --hw names, but the software of both.
Setup other_setup(RunSpec spec, const std::string& hardware, const Sources& sources) {
  spec.hardware = hardware;
  spec.profile = spec.system = "";
  std::erase_if(spec.set, [](const std::string& text) {
    return subject_of(parse_setting(text).first) != Subject::stack;
  });
  return at_place("prefill_hw", [&] { return sources.setup(spec); });
}

}  // namespace

Outcome LoadedService::serve(const Run& run, const Setup& setup, Progress progress) const {
  const std::lock_guard lock(mutex_);
  // Only a fit asks again. It mostly moves the host's costs, so from then on the steps are kept.
  if (!std::exchange(asked_before_, true)) return deploy(run, setup)->serve(traffic, run.load, progress);
  if (std::string digest = steps_digest(setup); !kept_ || digest != digest_) {
    kept_ = deploy(run, setup);
    digest_ = std::move(digest);
  }
  kept_->adopt_host(setup.stack);
  Outcome outcome = kept_->serve(traffic, run.load, progress);
  kept_->forget_kernels();
  return outcome;
}

// Each pool settles the formats for its own device.
std::unique_ptr<Deployment> LoadedService::deploy(Run run, const Setup& setup) const {
  std::tie(run.step.dtype, run.step.weight_dtype, run.step.kv_dtype) =
      std::tie(formats.dtype, formats.weight_dtype, formats.kv_dtype);
  return std::make_unique<Deployment>(run, setup, parts);
}

std::shared_ptr<const Service> open_service(Run& run, const Sources& sources,
                                            std::vector<std::string>& warnings) {
  check_keys(run);
  const ServingLoad& load = run.load;
  auto service = std::make_shared<LoadedService>();
  service->formats = {run.step.dtype, run.step.weight_dtype, run.step.kv_dtype};
  service->traffic = load.arrivals.empty() ? drawn_traffic(run) : traffic_from_file(run, sources, warnings);
  if (load.draft_tokens > 0) {
    if (load.drafter.empty() && !run.model->mtp)
      throw InputError("draft_tokens: {} has no multi-token-prediction layer, so it needs --drafter",
                       run.model->name);
    service->parts.drafting = {load.drafter.empty()
                                   ? mtp_of(*run.model)
                                   : at_place("drafter", [&] { return sources.model(load.drafter); }),
                               load.draft_tokens};
  }
  if (!load.prefill_hw.empty())
    service->parts.prefill_setup = other_setup(run.spec, load.prefill_hw, sources);
  return service;
}

}  // namespace tilesim::serving
