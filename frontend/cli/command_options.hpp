// The options of each command.
#pragma once

#include "frontend/cli/grammar.hpp"

namespace tilesim::cli {

Options run_options();
Options kernel_options();
Options compare_options();
Options sweep_options();
Options sensitivity_options();
Options optimize_options();
Options layouts_options();
Options serve_options();
Options plan_options();
Options list_options();
Options model_show_options();
Options hw_show_options();
Options stack_show_options();
Options system_show_options();
Options profile_show_options();
Options predict_options();
Options import_options();
Options validate_options();
Options calibrate_options();
Options measure_options();
Options completion_options();
Options complete_options();

}  // namespace tilesim::cli
