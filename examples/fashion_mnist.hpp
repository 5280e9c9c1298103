// Command-line arguments, [--quick] [DIRECTORY], and data loading for the Fashion-MNIST examples.
#pragma once

#include <xgrad/io.hpp>
#include <xgrad/train.hpp>
#include <xgrad/xgrad.hpp>

#include <filesystem>
#include <string>
#include <vector>

namespace fashion {

struct Arguments {
    Arguments(int argc, char** argv) {
        for (const std::string& argument : std::vector<std::string>(argv + 1, argv + argc)) {
            if (argument == "--quick") {
                quick = true;
            } else {
                data_directory = argument;
            }
        }
    }

    /// Returns images of shape (N, 784), with values in [0, 1], and labels of shape (N). `split` is "train" or "t10k".
    xg::train::Dataset load_split(const std::string& split) const {
        return {xg::flatten(xg::io::read_idx(data_directory / (split + "-images-idx3-ubyte.gz"), xg::f32), 1) / 255,
                xg::io::read_idx(data_directory / (split + "-labels-idx1-ubyte.gz"))};
    }

    bool quick = false;
    std::filesystem::path data_directory = "/usr/share/datasets/fashion-mnist";
};

}  // namespace fashion
