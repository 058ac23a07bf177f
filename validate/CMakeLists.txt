tilesim_layer(validate USES tilesim_workloads PRIVATE TBB::tbb PkgConfig::NLopt)
