#include "validate/predicted_table.hpp"

#include <algorithm>

namespace tilesim {
namespace {

// A column named `note` is ours only if it came with a prediction and nobody has written in it since.
std::string note_column(const CsvTable& table, const std::vector<Prediction>& predictions) {
  if (table.find("tilesim_note")) return "tilesim_note";
  if (!table.find("note")) return "note";
  bool ours = table.find("predicted_us").has_value();
  for (std::size_t row = 0; row < predictions.size(); ++row) {
    const std::string_view note = table.cell(table.rows[row], "note");
    ours = ours && (note.empty() || note == text_cell(predictions[row].note));
  }
  return ours ? "note" : "tilesim_note";
}

}  // namespace

std::string predicted_table(const Suite& suite, const std::vector<Prediction>& predictions,
                            const std::vector<Measured>& quantities) {
  std::vector<std::string> header = suite.table.header;
  std::vector<std::string> columns = suite.table.columns;
  const auto column = [&](const std::string& name) {
    const auto index = static_cast<std::size_t>(std::ranges::find(columns, name) - columns.begin());
    if (index == columns.size()) header.push_back(columns.emplace_back(name));
    return index;
  };
  std::vector<std::pair<std::size_t, Measured>> metrics{{column("predicted_us"), Measured::latency_us}};
  const std::size_t note = column(note_column(suite.table, predictions));
  const std::size_t error = column("expected_error_pct");
  for (const Measured quantity : quantities) {
    if (quantity != Measured::latency_us)
      metrics.emplace_back(column(fmt::format("predicted_{}", name_of(quantity))), quantity);
  }

  std::string text = csv_line(header);
  for (std::size_t row = 0; const Prediction& prediction : predictions) {
    std::vector<std::string> cells = suite.table.rows[row++].cells;
    cells.resize(header.size());
    for (const auto& [index, quantity] : metrics) {
      const std::optional<double> value = prediction.values[quantity];
      cells[index] = !value                                 ? ""
                     : name_of(quantity).ends_with("bytes") ? fmt::format("{:.0f}", *value)
                                                            : fmt::format("{:.10g}", *value);
    }
    cells[note] = text_cell(prediction.note);
    cells[error] = prediction.result ? fmt::format("{:.1f}", prediction.expected_error_pct) : "";
    text += csv_line(cells);
  }
  return text;
}

}  // namespace tilesim
