#include "command.hpp"

#include <xgrad/io/array/npy.hpp>
#include <xgrad/io/array/safetensors.hpp>
#include <xgrad/xgrad.hpp>

namespace xg::test {
namespace {

/// Returns (count, channels, height, width) images of a Gaussian blob at a random position, darker in each later
/// channel.
Tensor make_blob_images(Index count, Index channels, Index height, Index width) {
    const Generator generator(3);
    const auto make_gaussian_profile = [&](Index size) {
        const Tensor distance = arange(0, size).to(f32) / size - rand({count, 1}, generator);
        return exp(-12 * distance * distance);
    };
    const Tensor rows = reshape(make_gaussian_profile(height), {count, 1, height, 1});
    return rows * reshape(make_gaussian_profile(width), {count, 1, 1, width}) /
           reshape(arange(1, channels + 1).to(f32), {1, channels, 1, 1});
}

TEST_CASE_FIXTURE(Command, "a convolutional model learns images, and every subcommand runs it") {
    const Tensor images = squeeze(make_blob_images(200, 1, 11, 14), 1);
    io::write_npy(directory / "blobs.npy", images);
    const CommandResult result =
        run("xgrad train blobs.npy -o conv.model --channels 4,6 --hidden 16 --latent 4 --epochs 40 --batch-size 20 "
            "--report conv.html");
    CHECK(result.get_metric("validation MSE") < var(images).item<double>() / 10);
    // Kernels of 3 x 4 and 4 x 3 give a 6 x 3 x 4 feature map.
    CHECK(result.get_metric("parameters") ==
          (2 * 4 * 12 + 5) + (2 * 24 * 12 + 10) + (2 * 72 * 16 + 88) + (2 * 16 * 4 + 20));
    CHECK(read("conv.html").contains("6 channels"));
    CHECK(run_checked("xgrad info conv.model").contains("convolutions of 4,6 channels"));

    run_checked(
        "xgrad encode conv.model blobs.npy -o codes.npy && xgrad decode conv.model codes.npy -o decoded.npy && "
        "xgrad reconstruct conv.model blobs.npy -o reconstructed.npy");
    CHECK((read("decoded.npy") == read("reconstructed.npy")));
    CHECK(io::read_npy(directory / "reconstructed.npy").shape() == images.shape());

    io::write_npy(directory / "last.npy", narrow(images, 0, 199, 1));
    CHECK(parse_csv(run_checked("xgrad score conv.model last.npy"))[1][1] ==
          parse_csv(run_checked("xgrad score conv.model blobs.npy"))[200][1]);

    io::Metadata metadata = io::load_metadata(directory / "conv.model");
    std::string& recipe = metadata["recipe"];
    recipe.replace(recipe.find("[4,6]"), 5, "[4,7]");
    io::save(directory / "other.model", io::load(directory / "conv.model"), metadata);
    check_fails("xgrad info other.model", {"weights, but its recipe requires"});
}

TEST_CASE_FIXTURE(Command, "channels-first and channels-last images give the same reconstructions") {
    const Tensor images = make_blob_images(60, 3, 5, 6);
    const auto train_and_reconstruct = [&](const Tensor& input) {
        io::write_npy(directory / "blobs.npy", input);
        run_checked(
            "xgrad train blobs.npy -o conv.model --conv --hidden none --latent 3 --epochs 3 && "
            "xgrad reconstruct conv.model blobs.npy -o reconstructed.npy");
        return io::read_npy(directory / "reconstructed.npy");
    };
    const Tensor channels_first = train_and_reconstruct(images);
    const Tensor channels_last = train_and_reconstruct(permute(images, {0, 2, 3, 1}));
    CHECK(amax(abs(channels_first - permute(channels_last, {0, 3, 1, 2}))).item<double>() < 1e-3);
}

TEST_CASE_FIXTURE(Command, "--conv accepts any image size, and rejects incompatible flags and data") {
    const std::string train = "xgrad train blobs.npy -o conv.model -q --conv --hidden 8 --epochs 1 ";
    const auto trains_and_scores = [&](const Tensor& images, const std::string& flags) {
        io::write_npy(directory / "blobs.npy", images);
        run_checked(train + flags);
        return parse_csv(run_checked("xgrad score conv.model blobs.npy")).size() == 31;
    };
    CHECK(trains_and_scores(squeeze(make_blob_images(30, 1, 1, 19), 1), "--variational --loss logistic --dropout 0.1"));
    CHECK(trains_and_scores(make_blob_images(30, 6, 7, 9), "--channels 2,2,2,2,2 --contraction 0.1 --sparsity 0.1"));
    const Tensor images = make_blob_images(30, 1, 8, 8);
    CHECK(
        trains_and_scores(where(rand(images.shape(), Generator(1)) < 0.1, NAN, images), "--task anomaly --scale each"));

    check_fails(train + "--tied", {"tied", "conv"}, 2);
    check_fails(train + "--window 2", {"window", "conv"}, 2);
    check_fails(train + "--channels none", {"channels"}, 2);
    check_fails("xgrad train parcels.csv -o new.model -q --conv", {"conv requires images"});
    io::write_npy(directory / "blobs.npy", images * (arange(0, 8) > 0).to(f32));
    check_fails(train + "--scale each", {"is constant; set --scale shared"});
}

}  // namespace
}  // namespace xg::test
