#include "ctr/data/fitting_sink.hpp"

#include "comm/collectives.hpp"

namespace rondo::ctr {
namespace {

io::File scratch_file(const LogScanner& log) {
  std::optional<io::File> file;
  comm::together(log.world(),
                 [&] { file = io::File::scratch(log.options().files.scratch_folder()); });
  return std::move(file).value();
}

}  // namespace

FittingSink::FittingSink(const LogScanner& log, const table::SchemaFile& plan,
                         const RowSelection& held_out)
    : training_(held_out.complement()),
      training_rows_(training_.count_before(log.rows())),
      places_(log.index().own_threads.size()),
      fitter_(log.world(), plan, training_rows_, scratch_file(log)) {}

void FittingSink::begin_piece(std::size_t thread, std::size_t first_row) {
  places_[thread].emplace(
      Place{{training_, first_row}, first_row, training_.count_before(first_row)});
}

std::optional<std::size_t> FittingSink::fit(std::size_t thread, const table::Row& row) {
  Place& place = *places_[thread];
  fitter_.make_room(thread, row);
  if (!place.training.is_selected(place.row++)) return std::nullopt;
  fitter_.add(thread, place.training_row, row);
  return place.training_row++;
}

}  // namespace rondo::ctr
