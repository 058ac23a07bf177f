// The device and stack that jobs run on, from the names that a user gave.
#pragma once

#include "workloads/simulation/result.hpp"
#include "workloads/stack/stack.hpp"

namespace tilesim {

struct SetupChoice {
  std::string hardware;
  std::string profile;      // empty for the hardware's own
  std::string stack;        // empty for the default
  Settings settings;        // of --set; those for the model are passed over
  std::string system = {};  // empty for the hardware's usual one
  std::string stack_version = {};
};

struct Setup {
  Device device;
  Stack stack;
};

Setup load_setup(const SetupChoice& choice);

// What a key of --set changes.
enum class Subject { hardware, model, profile, stack, system };

// By its prefix, unless the hardware has a memory level of that name.
Subject subject_of(std::string_view key, const Hardware& hardware = {});

// Those of one subject. The model's, the profile's and the stack's lose their prefix.
Settings settings_of(Subject subject, const Settings& settings, const Hardware& hardware = {});
inline Settings model_settings(const Settings& settings) { return settings_of(Subject::model, settings); }

// Every key of --set but the model's.
Fields fields_of(Setup& setup);

// What a result rests on.
enum class Footing { fitted, inherited, changed, unfitted };
constexpr auto names_of(Footing /*unused*/) { return names("fitted", "inherited", "changed", "unfitted"); }

struct Basis {
  Footing footing = Footing::unfitted;
  double expected_error_pct = 0;  // the mean to expect of a kernel's time
  std::string account;            // the same in a sentence
};

Basis basis_of(const Result& result, const Device& device);

}  // namespace tilesim
