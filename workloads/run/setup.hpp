// The device and stack that jobs run on, from the names that a user gave.
#pragma once

#include "workloads/compile/result.hpp"
#include "workloads/run/run_spec.hpp"
#include "workloads/stack/stack.hpp"

namespace tilesim {

struct Setup {
  Device device;
  Stack stack;
};

Setup load_setup(const RunSpec& choice);

// What a key of --set changes.
enum class Subject { hardware, model, profile, stack, system };

// By its prefix, unless the hardware has a memory level of that name.
Subject subject_of(std::string_view key, const Hardware& hardware = {});

// Those of one subject. The model's, the profile's and the stack's lose their prefix.
Settings settings_of(Subject subject, const Settings& settings, const Hardware& hardware = {});
inline Settings model_settings(const Settings& settings) { return settings_of(Subject::model, settings); }

// Every key of --set but the model's.
Fields fields_of(Setup& setup);

}  // namespace tilesim
