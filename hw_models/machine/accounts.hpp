// A kernel's work, traffic, energy and waits.
#pragma once

#include "hw_models/devices/power.hpp"
#include "hw_models/kernel/metrics.hpp"
#include "hw_models/kernel/planned_kernel.hpp"

namespace tilesim {

// What does not depend on the clock: work, traffic, and energy at the reference voltage without idle power.
Metrics count_work(const Kernel& kernel, const KernelTraffic& traffic, const Device& device,
                   double data_activity);

Metrics count_work(const Communication& collective, const Hardware& hardware);

// Of figures from `count_work`.
Switching switching_energy(const Metrics& work, const Hardware& hardware);

// Brings their energy to this clock's voltage, and adds what the device draws anyway during `work.time`.
void settle_energy(Metrics& work, const Hardware& hardware, const PowerModel& power, Hertz clock);

// Splits the time that a kernel ran for between its busiest resource and latency.
void add_waits(Metrics& metrics, const PlannedKernel& planned, const BlockCost& cost, Seconds running);

}  // namespace tilesim
