// A study's results as JSON.
#pragma once

#include "frontend/json/json.hpp"
#include "study/searches/layout_search.hpp"
#include "study/searches/sensitivity.hpp"
#include "study/slices.hpp"
#include "study/summary/overview.hpp"

namespace tilesim {

// A list of objects, each with a `name` and a `type`.
Json columns_json(const Columns& columns);
Json cell_json(const Cell& cell);

Json sweep_json(const Study& study, const Overview& overview);
// The same for a page, with a `title`, the `inputs`, `slices` and a `cloud` of points. Its size is bounded.
Json sweep_page_json(const Study& study, const RowSource& rows);

Json layouts_json(const LayoutRanking& ranking, const char* key = "layouts");

Json optimum_json(const Study& study, const std::vector<Row>& rows);
Json sensitivity_json(const Sensitivity& sensitivity);
// A flat object for each resource and factor.
Json sensitivity_rows(const Sensitivity& sensitivity);

}  // namespace tilesim
