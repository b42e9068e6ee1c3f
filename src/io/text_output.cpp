#include "io/text_output.hpp"

#include <unistd.h>

#include "core/log.hpp"
#include "core/run_context.hpp"

namespace rondo::io {

bool is_standard_output(const Path& path) {
  return path.empty() || path == "-" || path == "/dev/stdout";
}

TextOutput::TextOutput(const Path& path) : name_(path) {
  namespace fs = std::filesystem;
  if (is_standard_output(path)) {
    name_ = "standard output";
    stream_.reset(fdopen(dup(STDOUT_FILENO), "w"));
  } else if (fs::exists(path) && !fs::is_regular_file(path)) {
    stream_.reset(std::fopen(path.c_str(), "we"));
  } else {
    if (path.has_parent_path()) create_folder(path.parent_path());
    atomic_.emplace(fs::is_symlink(path) ? fs::weakly_canonical(path) : path);
    stream_.reset(std::fopen(atomic_->temporary().c_str(), "we"));
  }
  if (!stream_) throw system_failure("write", name_);
}

void TextOutput::write(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stream_.get()) != text.size())
    throw system_failure("write", name_);
}

void TextOutput::rewind() {
  if (std::fseek(stream_.get(), 0, SEEK_SET) != 0) throw system_failure("write", name_);
}

void TextOutput::close() {
  if (stream_ && std::fclose(stream_.release()) != 0) throw system_failure("write", name_);
}

void TextOutput::commit() {
  close();
  if (atomic_) atomic_->commit();
}

void write_text(const Path& path, std::string_view text) {
  const auto hand_over = [&](Listener& listener) { listener.on_output(text); };
  if (is_standard_output(path) && log::tell_listener(hand_over)) return;
  TextOutput output(path);
  output.write(text);
  output.commit();
}

}  // namespace rondo::io
