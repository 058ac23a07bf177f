// A kernel's work, traffic, energy and waits.
#pragma once

#include "hw_models/power.hpp"
#include "workloads/simulation/plan.hpp"
#include "workloads/simulation/result.hpp"

namespace tilesim {

// What does not depend on the clock: work, traffic, and energy at the reference voltage without idle power.
Figures count_work(const PlannedKernel& planned, const Device& device, const PowerModel& power,
                   double data_activity);

Figures count_work(const CollectiveTime& collective, const Hardware& hardware, const PowerModel& power);

// Time in which the device does nothing, as an entry among the operators.
OpResult idling(const char* name, Component component, Wait reason, Seconds time, const PowerModel& power);

// Of figures from `count_work`.
Switching switching_energy(const Figures& work, const Hardware& hardware);

// Brings their energy to this clock's voltage, and adds what the device draws anyway during `work.time`.
void settle_energy(Figures& work, const Hardware& hardware, const PowerModel& power, Hertz clock);

// Splits the time that a kernel ran for between its busiest resource and latency.
void add_waits(Figures& figures, const PlannedKernel& planned, const BlockCost& cost, Seconds running);

}  // namespace tilesim
