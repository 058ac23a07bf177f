// Rows of typed cells on standard output.
#pragma once

#include "study/table.hpp"

namespace tilesim::cli {

// The named columns, where there are such. Past the first `keys` of them, numbers are rounded.
void print_rows(const Columns& columns, const std::vector<Row>& rows, const std::vector<std::string>& names,
                std::size_t keys);
void print_csv_rows(const Columns& columns, const std::vector<Row>& rows);

}  // namespace tilesim::cli
