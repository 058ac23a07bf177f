// A server's figures as JSON.
#pragma once

#include "frontend/json/json.hpp"
#include "workloads/run/answer.hpp"

namespace tilesim {

// The keys that a served answer has beyond those of any other.
Json serving_json(const Served& served);

// What its page draws beyond those. It simulates the curve of throughput against interactivity.
Json serving_pictures_json(const Answer& answer, Progress progress = {});

// A row for each request. The file can be read back as a trace.
std::string requests_csv(const Served& served);

}  // namespace tilesim
