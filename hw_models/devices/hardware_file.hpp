// Hardware from presets and TOML files, and back.
#pragma once

#include "hw_models/devices/hardware.hpp"
#include "support/fields.hpp"

namespace tilesim {

Catalog device_catalog();
Catalog architecture_catalog();

// "h100-sxm" for "h100"; any other name as it is.
std::string device_preset(std::string_view name);

Hardware load_hardware(std::string_view preset_or_path);
// Each is read once, since a result compares its device with those that the parameters were fitted on.
std::shared_ptr<const Hardware> preset_hardware(const std::string& preset);

// Applies --set.
void change_hardware(Hardware& hardware, const Settings& settings);

Fields fields_of(Hardware& hardware, const Settings* only = nullptr);

// A whole file, which `load_hardware` reads back to the same device.
std::string hardware_toml(Hardware hardware);

// Throws InputError, with the formats that would do, if the device cannot multiply in this one.
void require_arithmetic(const Hardware& hardware, DType type);

}  // namespace tilesim
