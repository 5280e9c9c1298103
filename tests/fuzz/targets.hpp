// One fuzz target per parser, for libFuzzer and for the test that replays inputs/. A target returns if the bytes give a
// valid result or an `Error` that names the file. Any other outcome is a bug.
#pragma once

#include <map>
#include <string_view>

namespace xg::fuzz {

void fuzz_csv(std::string_view bytes);
void fuzz_npy(std::string_view bytes);
void fuzz_idx(std::string_view bytes);
/// An npy file from `xgrad convert`.
void fuzz_converted(std::string_view bytes);
void fuzz_safetensors(std::string_view bytes);
/// These two take lines "name=value", which replace metadata or tensors in a valid file.
void fuzz_model(std::string_view edits);
void fuzz_checkpoint(std::string_view edits);

/// Keyed by the name of the target's directory in inputs/.
inline const std::map<std::string_view, void (*)(std::string_view)> targets{{"csv", fuzz_csv},
                                                                            {"npy", fuzz_npy},
                                                                            {"idx", fuzz_idx},
                                                                            {"safetensors", fuzz_safetensors},
                                                                            {"model", fuzz_model},
                                                                            {"checkpoint", fuzz_checkpoint},
                                                                            {"converted", fuzz_converted}};

}  // namespace xg::fuzz
