// Files written by earlier and later versions of xgrad.
#include "command.hpp"

#include <xgrad/autodiff/ops/host.hpp>
#include <xgrad/io/array/npy.hpp>
#include <xgrad/io/array/npy_metadata.hpp>
#include <xgrad/io/text/format.hpp>
#include <xgrad/train/file_format.hpp>

namespace xg::test {
namespace {

TEST_CASE_FIXTURE(Command, "train resumes the stored checkpoint of every version") {
    for (int version = 1; version <= detail::checkpoint_format.version; ++version) {
        const std::filesystem::path stored = format_text("{}/xgrad_checkpoint_{}", XGRAD_STORED_DIRECTORY, version);
        write_file(read_file(stored / "readings.csv"), "readings.csv");
        write_file(read_file(stored / "command.checkpoint"), "old.model.checkpoint");
        const CommandResult result =
            run("xgrad train readings.csv -o old.model --resume --missing -999 --id id --validation 0.2 --task anomaly "
                "--seed 3 --latent 2 --hidden 3 --activation tanh --members 1 --loss squared --noise 0.5 --masking 0 "
                "--trim 0.25 --optimizer adamw --schedule triangle --epochs 3 --batch-size 6 --lr 0.05 "
                "--weight-decay 0.01 --contamination 0.1");
        CHECK(result.err.contains("resuming after step 6\n"));
        const double threshold = io::load(stored / "command_results.safetensors").at("threshold").item();
        CHECK(result.get_metric("threshold") == doctest::Approx(threshold).epsilon(1e-4));
    }
}

TEST_CASE_FIXTURE(Command, "a converted table of every version gives the same results as its source CSV") {
    for (int version = 1; version <= detail::ColumnMetadata::version; ++version) {
        const std::string stored = format_text("{}/xgrad_table_{}/parcels", XGRAD_STORED_DIRECTORY, version);
        const auto encode_file = [&](const std::string& extension) {
            run_checked(format_text("xgrad encode parcels.model '{}{}' -o codes.npy", stored, extension));
            return to_vector<float>(io::read_npy(directory / "codes.npy"));
        };
        const std::vector<float> expected = encode_file(".csv");
        CHECK(
            std::ranges::equal(encode_file(".npy"), expected, [](float a, float b) { return std::abs(a - b) < 1e-4; }));
        CHECK(run("xgrad train '" + stored + ".npy' -o new.model --epochs 1").get_metric("columns") == 4);
    }
}

TEST_CASE_FIXTURE(Command,
                  "a file of a newer version is rejected with its path and version, and is never overwritten") {
    const auto write_newer_file = [&](const std::string& name, const detail::FileFormat& format) {
        io::save(directory / name, {}, {{format.key, "70"}});
        return std::vector<std::string>{name, "format version 70", format_text("reads is {}", format.version)};
    };
    const auto model = write_newer_file("newer.model", detail::model_format);
    check_fails("xgrad info newer.model", model);
    check_fails("xgrad score newer.model parcels.csv", model);
    check_fails("xgrad train parcels.csv -o newer.model", model);
    const auto checkpoint = write_newer_file("new.model.checkpoint", detail::checkpoint_format);
    check_fails("xgrad train parcels.csv -o new.model", checkpoint);
    check_fails("xgrad train parcels.csv -o new.model --resume", checkpoint);
}

}  // namespace
}  // namespace xg::test
