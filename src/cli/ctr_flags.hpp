// What the `ctr` commands share.
#pragma once

#include "cli/command.hpp"
#include "ctr/data/click_log.hpp"

namespace rondo::cli {

void add_reading_flags(Command& command, ctr::ReadOptions& options);
void add_per_host_flag(Command& command, ctr::ReadOptions& options);

// `add_ctr_commands` calls these.
void add_ctr_preprocess(Command& command);
void add_ctr_generate(Command& command);
void add_ctr_train(Command& command);
void add_ctr_test(Command& command);
void add_ctr_infer(Command& command);
void add_ctr_encode(Command& command);

}  // namespace rondo::cli
