# Which folder may use which, and the unit that each is compiled in. Layers.cmake explains the functions.
tilesim_unit(kernels -O2)  # searching for mappings and running the engine, where most of the time goes
tilesim_unit(support -O1)
tilesim_unit(steps -O1)  # the rest of what each simulation does
tilesim_unit(setup -Og)  # reading files and presets, which happens once
tilesim_unit(studies -Og)
tilesim_unit(frontend -Og)
tilesim_unit(added -O1)  # the presets, and operators that are not listed below
set_target_properties(tilesim_unit_added PROPERTIES UNITY_BUILD OFF)

tilesim_bundle(support support)
tilesim_bundle(core kernels steps added support setup studies)
tilesim_bundle(frontend kernels steps added support setup studies frontend)

tilesim_layer(support UNIT support)
tilesim_layer(sim UNIT kernels USES support BUT setup history platform worker_process)
tilesim_layer(sim/network/worker USES sim)
tilesim_layer(hw_models/devices UNIT steps USES sim
  BUT setup area_anchor hardware_fields hardware_file link_profile profile system)
tilesim_layer(hw_models/kernel UNIT kernels USES hw_models/devices BUT setup mapping)
tilesim_layer(hw_models/machine UNIT kernels USES hw_models/kernel)
tilesim_layer(workloads/graph UNIT steps USES support BUT setup placement)
tilesim_layer(workloads/stack UNIT setup USES hw_models/kernel)
tilesim_layer(workloads/ops/interface UNIT kernels USES workloads/graph workloads/stack
  BUT setup .*_entry single_operator tensor_table)

# tilesim_operator(FOLDER [USES operators...] [UNIT unit] [BUT unit patterns...])
#
# The folder defines `void tilesim::add_FOLDER(OpTypes&)`.
macro(tilesim_operator name)
  cmake_parse_arguments(op "" "UNIT" "USES;BUT" UNIT kernels ${ARGN})
  list(TRANSFORM op_USES PREPEND workloads/ops/)
  tilesim_layer(workloads/ops/${name} UNIT ${op_UNIT} USES workloads/ops/interface ${op_USES} BUT ${op_BUT})
  list(APPEND operators workloads/ops/${name})
  string(APPEND registrations "OPERATORS_OF(${name});\n")
endmacro()

tilesim_operator(gemm USES rows BUT setup alternatives .*_gradient)
tilesim_operator(sparse USES rows)
tilesim_operator(attention USES gemm sparse collective BUT setup .*_entry context_parallel pattern_text)
tilesim_operator(moe USES gemm collective BUT setup .*_gradient)
tilesim_operator(declared UNIT setup)
tilesim_operator(rows BUT setup .*_gradient spelled_out)
tilesim_operator(collective USES rows)
tilesim_operator(conv1d)
tilesim_operator(recurrent)
tilesim_operator(training USES rows UNIT setup)
tilesim_operator(recorded UNIT setup)
# Any other folder is an operator too. Its files are compiled one by one, so they may start as copies.
file(GLOB folders CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} workloads/ops/*)
list(REMOVE_ITEM folders ${operators} workloads/ops/interface workloads/ops/registry)
foreach(folder IN LISTS folders)
  if(IS_DIRECTORY ${PROJECT_SOURCE_DIR}/${folder})
    cmake_path(GET folder FILENAME name)
    tilesim_operator(${name} UNIT added USES gemm rows collective)
  endif()
endforeach()
file(CONFIGURE OUTPUT generated/operators.inc CONTENT "${registrations}")
tilesim_layer(workloads/ops/registry UNIT setup USES workloads/ops/interface)

# Only models see every operator's own header. The rest go through the interface.
tilesim_layer(workloads/models UNIT steps USES workloads/ops/registry ${operators}
  BUT setup config.* family hub_cache import.* matrix_rules model_fields model_file model_size module_names
    name_patterns quantization_dialects text_config vision)
tilesim_layer(workloads/passes UNIT steps USES workloads/ops/interface
  PRIVATE workloads/ops/collective workloads/ops/training BUT setup differentiate quantise replicas sequence_parallel)
tilesim_layer(workloads/files UNIT setup USES workloads/ops/registry)
tilesim_layer(workloads/compile UNIT kernels USES workloads/passes hw_models/machine
  PRIVATE workloads/ops/registry BUT setup task_limits)
tilesim_layer(workloads/run UNIT steps USES workloads/compile workloads/models workloads/files
  BUT setup module requests saving serving_load training training_step)
tilesim_layer(serving UNIT steps USES workloads/run BUT setup cache_size deployment service trace_file)
tilesim_layer(validate/harness UNIT steps USES serving)
tilesim_layer(validate UNIT studies USES validate/harness)
tilesim_layer(validate/joint USES validate)
tilesim_layer(validate/cuda)
tilesim_layer(study UNIT studies USES validate/harness
  BUT steps objectives overview pareto result_columns results_file study table values)
tilesim_layer(frontend UNIT frontend USES validate study)
tilesim_layer(frontend/library USES frontend)
tilesim_layer(frontend/python USES frontend)
tilesim_finish_layers()
