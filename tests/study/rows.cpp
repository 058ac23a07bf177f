#include <random>

#include "catch.hpp"
#include "study/spec/constraint.hpp"
#include "study/summary/overview.hpp"
#include "study/summary/pareto.hpp"

namespace tilesim {
namespace {

const Columns kCosts{{"time_us"},
                     {"energy_j"},
                     {"area_mm2"},
                     {"devices", CellType::integer},
                     {"feasible", CellType::flag},
                     {"note", CellType::text}};

TEST_CASE("The front is that of comparing every pair") {
  std::mt19937 random(GENERATE(1, 2, 3));
  std::vector<Row> rows;
  std::vector<std::array<double, 3>> costs;
  // Costs that trade against each other make a large front, and coarse ones make ties.
  for (int index = 0; index < 1500; ++index) {
    const auto draw = [&](unsigned most) { return static_cast<double>(1 + random() % most); };
    const double time = draw(20);
    const double energy = draw(20);
    const double area = 40 + draw(6) - time - energy;
    const double devices = draw(2);
    rows.push_back({time, energy, area, static_cast<Count>(devices), draw(10) > 1, {}});
    costs.push_back({time, energy * devices, area * devices});
  }
  std::vector<Count> expected;
  for (std::size_t a = 0; a < rows.size(); ++a) {
    bool beaten = !std::get<bool>(rows[a][4]);
    for (std::size_t b = 0; b < rows.size() && !beaten; ++b) {
      beaten = std::get<bool>(rows[b][4]) && costs[b][0] <= costs[a][0] && costs[b][1] <= costs[a][1] &&
               costs[b][2] <= costs[a][2] && (costs[b] != costs[a] || b < a);
    }
    if (!beaten) expected.push_back(static_cast<Count>(a));
  }
  const Objectives objectives = objectives_of(kCosts, {});
  ParetoFront sieve(kCosts, objectives);
  for (const Row& row : rows) sieve.add(row);
  std::vector<Count> front = sieve.members();
  CHECK(std::ranges::is_sorted(front, {}, [&](Count index) { return costs[index][0]; }));
  const Overview overview = overview_of(
      kCosts, objectives, [&](const auto& use) { std::ranges::for_each(rows, use); }, 5);
  CHECK(overview.front_size == std::ssize(front));
  CHECK(overview.front.size() == 5);
  CHECK(overview.front.front() == rows[front.front()]);
  CHECK(overview.front.back() == rows[front.back()]);
  std::ranges::sort(front);
  CHECK(expected.size() > 50);
  CHECK(front == expected);
}

TEST_CASE("The front over any number of chosen objectives is that of comparing every pair") {
  std::mt19937 random(GENERATE(1, 2, 3));
  const std::size_t count = GENERATE(1, 2, 4, 5);
  const Columns columns{{"a_us"}, {"b_us"}, {"c_us"}, {"d_us"}, {"e_us"}, {"feasible", CellType::flag}};
  const std::vector<std::string> names{"max:a_us", "b_us", "c_us", "d_us", "e_us"};
  ParetoFront sieve(columns,
                    objectives_of(columns, {names.begin(), names.begin() + static_cast<long>(count)}));
  std::vector<std::vector<double>> costs(1200);
  for (std::vector<double>& cost : costs) {
    Row row;
    for (std::size_t column = 0; column < names.size(); ++column) {
      const auto value = static_cast<double>(1 + random() % 12);
      row.emplace_back(value);
      if (column < count) cost.push_back(column == 0 ? -value : value);
    }
    row.emplace_back(true);
    sieve.add(row);
  }
  std::vector<Count> expected;
  for (std::size_t a = 0; a < costs.size(); ++a) {
    bool beaten = false;
    for (std::size_t b = 0; b < costs.size() && !beaten; ++b)
      beaten = std::ranges::equal(costs[b], costs[a], std::less_equal()) && (costs[b] != costs[a] || b < a);
    if (!beaten) expected.push_back(static_cast<Count>(a));
  }
  std::vector<Count> front = sieve.members();
  std::ranges::sort(front);
  CHECK(front == expected);
}

TEST_CASE("A row is one line, holds no formula, and reads back") {
  for (const std::string text : {"=1+1", "+x", "-x", "@SUM(A1)", "=a,\"b\""}) {
    Row row{0.1 + 0.2, -1e-300, {}, Count{-3}, true, text};
    const std::string line = row_line(row);
    CHECK_THAT(line, Says("'" + text.substr(0, 2)));
    CHECK(line.starts_with("0.3,-1e-300,,-3,true,"));
    row.front() = 0.3;
    CHECK(parse_row(line, kCosts) == row);
  }
  CHECK(row_line({std::string("\ta\r\n=b")}) == "\" a  =b\"\n");
  CHECK(row_line({std::string("\t=b")}) == "' =b\n");
}

TEST_CASE("A constraint takes units, and an empty cell never meets it") {
  const Row row{50000.0, {}, 814.0000000000001, Count{2}, false, {}};
  for (const char* met : {"time_us<=50ms", "time_us > 0.04 s", "area_mm2<=814", "devices=2", "feasible=off"})
    CHECK(Constraint(met, kCosts).met_by(row));
  for (const char* broken : {"time_us<50ms", "time_us>=50001", "energy_j<1", "devices=1", "feasible"})
    CHECK(!Constraint(broken, kCosts).met_by(row));
  CHECK_THROWS_WITH(Constraint("time<5", kCosts), Says("time_us"));
  CHECK_THROWS_WITH(Constraint("time_us<5W", kCosts), Says("wrong unit"));
  CHECK_THROWS_WITH(Constraint("time_us", kCosts), Says("needs a limit"));
  CHECK_THROWS_WITH(Constraint("time_us=<5", kCosts), Says("none of"));
}

}  // namespace
}  // namespace tilesim
