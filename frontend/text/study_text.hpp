// The results of sweeps and searches, for people.
#pragma once

#include "study/searches/layout_search.hpp"
#include "study/searches/sensitivity.hpp"
#include "study/study.hpp"
#include "study/summary/overview.hpp"

namespace tilesim {

std::string sweep_text(const Study& study, const Overview& overview, const std::string& file);
std::string optimum_text(const Study& study, const std::vector<Row>& rows);
std::string sensitivity_text(const Sensitivity& found);
std::string layouts_text(const LayoutRanking& ranking);
std::string plans_text(const LayoutRanking& ranking);

// The same rows for programs, as a sweep's file has them.
std::string csv_text(const Columns& columns, const std::vector<Row>& rows);

}  // namespace tilesim
