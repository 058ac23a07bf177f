#include "workloads/ops/interface/sized.hpp"

#include <algorithm>

#include "workloads/ops/interface/gradient.hpp"
#include "workloads/ops/interface/operator_entry.hpp"
#include "workloads/ops/interface/single_operator.hpp"

namespace tilesim {

namespace {

using Access = SizedOperator::Access;

// Checks the reads or the writes of a file's operator, which are all its arguments but those `left_out`.
void check_uses(const files::OperatorReader& in, std::vector<SizedOperator::Argument> arguments,
                Access left_out) {
  const bool writes = left_out == Access::read;
  const Uses& uses = writes ? in.op.writes : in.op.reads;
  std::erase_if(arguments, [&](const auto& argument) { return argument.access == left_out; });
  if (uses.size() != arguments.size()) {
    std::vector<std::string> wanted(arguments.size());
    std::ranges::transform(arguments, wanted.begin(), &SizedOperator::Argument::name);
    throw InputError("must {} {}, in that order", writes ? "write" : "read", join(wanted, ", "));
  }
  for (std::size_t i = 0; i < uses.size(); ++i)
    in.expect(uses[i], elements_in(arguments[i].shape), fmt::format("the size of its {}", arguments[i].name));
}

}  // namespace

Count SizedOperator::Key::size_of(std::string_view word) const {
  const auto found = std::ranges::find(choices, lower(trim(word)));
  if (found == choices.end()) throw unknown_name(name, word, choices);
  return found - choices.begin() + 1;
}

SizedOperator::SizedOperator(std::string_view op, Component usual, std::vector<Key> keys)
    : OpType(op, usual), keys_(std::move(keys)) {
  if (keys_.size() > Sizes{}.size()) throw std::logic_error(fmt::format("{} has too many keys", op));
  provenance = Provenance::unmeasured;
  for (const Key& key : keys_) {
    if (key.axis != Axis::tokens) weight_keys.emplace_back(key.name);
  }
}

Attributes SizedOperator::shard(const Operator& whole, const Operator& part) const {
  SizedOp shape = sizes_of(whole);
  for (std::size_t i = 0; i < keys_.size(); ++i) {
    if (keys_[i].axis == Axis::sharded_weights)
      shape.sizes[i] =
          shrunk(shape.sizes[i], whole.reads[keys_[i].sharded_as], part.reads[keys_[i].sharded_as]);
  }
  return shape;
}

void SizedOperator::differentiate(const Operator& op, Gradient& gradient) const {
  Uses values;
  for (const Use& read : op.reads)
    values.push_back(gradient.tensor_of(read).role == Role::activations ? gradient.input(read) : read);
  Uses results = op.writes;
  results.front() = gradient.from(op.writes.front());
  if (multiplies) gradient.add("again", op.attributes, values, results).recomputed = true;
  for (const Use& read : op.reads) {
    if (gradient.tensor_of(read).role == Role::activations) gradient.to(read);
  }
  for (const char* part : {"grad", "wgrad"}) gradient.add(part, op.attributes, values, results);
}

void SizedOperator::add_keys(Fields& fields, OpKeys& keys) const {
  for (std::size_t i = 0; const Key& key : keys_) {
    Count& size = keys.as<Sizes>()[i++];
    if (size == 0) size = key.fallback;
    if (key.choices.empty()) {
      fields.add(key.name, size, key.bounds, key.meaning);
    } else {
      fields.add({key.name, key.meaning, [&](std::string_view word) { size = key.size_of(word); },
                  [&] { return key.word_of(size); }});
    }
  }
}

void SizedOperator::build(SingleOperator& alone) const {
  SizedOp shape{this, alone.keys.as<Sizes>(), alone.row_format()};
  if (multiplies) shape.dtype = alone.keys.dtype.value_or(shape.dtype);
  for (std::size_t i = 0; i < keys_.size(); ++i) alone.require({{keys_[i].name, shape.sizes[i]}});
  Uses reads;
  Uses writes;
  for (const Argument& argument : arguments(shape)) {
    const Use use = alone.graph.add_tensor(argument.name, argument.role, argument.shape,
                                           argument.dtype.value_or(shape.dtype));
    if (argument.access != Access::write) reads.push_back(use);
    if (argument.access != Access::read) writes.push_back(use);
  }
  alone.add(shape, std::move(reads), std::move(writes));
}

template <class Io>
void SizedOperator::file_keys(Io& io, SizedOp& shape, DType dtype) const {
  for (std::size_t i = 0; const Key& key : keys_) {
    Count& size = shape.sizes[i++];
    if (!key.choices.empty()) {
      std::string word = key.word_of(std::max<Count>(size, 1));
      io.may(key.name, word, key.choices.front());
      size = key.size_of(word);
    } else if (key.fallback == 0) {
      io.need(key.name, size, key.bounds);
    } else {
      io.may(key.name, size, key.fallback, key.bounds);
    }
  }
  io.may("dtype", shape.dtype, dtype);
}

void SizedOperator::read(files::OperatorReader& in) const {
  SizedOp shape{this};
  file_keys(in.entry, shape, in.formats().first);
  if (multiplies) {
    in.needs_arithmetic(shape.dtype);
  } else {
    in.needs_row_arithmetic(shape.dtype);
  }
  in.check([&] {
    for (const Access left_out : {Access::write, Access::read}) check_uses(in, arguments(shape), left_out);
  });
  in.op.attributes = shape;
}

void SizedOperator::write(files::OperatorWriter& out, const Operator& op) const {
  SizedOp shape = sizes_of(op);
  file_keys(out, shape, out.formats.first);
}

}  // namespace tilesim
