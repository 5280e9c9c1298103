// Usage errors, failures and signals lose no data.
#include "command.hpp"

#include <xgrad/autodiff/ops/random.hpp>
#include <xgrad/io/array/npy.hpp>

#include <chrono>
#include <csignal>
#include <thread>

namespace xg::test {
namespace {

TEST_CASE_FIXTURE(Command, "help and the version go to standard output") {
    CHECK(run_checked("xgrad --version").starts_with("xgrad 0."));
    CHECK(run_checked("xgrad --help").contains("reconstruct"));
    CHECK(run_checked("xgrad train --help").contains("--latent"));
}

TEST_CASE_FIXTURE(Command, "an invalid command line exits with status 2") {
    check_fails("xgrad", {"subcommand"}, 2);
    check_fails("xgrad fit parcels.csv", {"'fit'"}, 2);
    check_fails("xgrad train parcels.csv", {"--output"}, 2);
    check_fails("xgrad train - -o new.model --test -", {"standard input"}, 2);
    check_fails("xgrad score parcels.model parcels.csv --json -o scores.npy", {"--json"}, 2);
    for (const std::string flag :
         {"--latent 0", "--latent 2.5", "--epochs -1", "--lr nan", "--noise inf", "--seed -1", "--threads 0",
          "--hidden 8,x", "--contamination 1", "--task other", "--delimiter ab", "--latnet 2", "--latent 1000000",
          "--lr 0", "--dropout 1", "--validation 1", "--memory 0", "--skip-lines -1", "--window 0"}) {
        check_fails("xgrad train parcels.csv -o new.model " + flag, {flag.substr(0, flag.find(' '))}, 2);
    }
}

TEST_CASE_FIXTURE(Command, "a library error names the flag that would resolve it") {
    const std::string train = "xgrad train parcels.csv -o new.model --quiet --ignore order,odd ";
    check_fails(train + "--batch-size 0",
                {"xgrad: batch_size must be in [1, 1000000000), not 0; set --batch-size within that range\n"}, 2);
    check_fails(train + "--beta 2", {"; set --variational\n"}, 2);
    check_fails(train + "--momentum 0.5", {"; set --optimizer sgd, or --optimizer rmsprop\n"}, 2);
    check_fails(train + "--loss logistic", {"xgrad: the logistic loss", "; set --scale shared\n"});
    check_fails("xgrad score parcels.model parcels.csv --top -1", {"; set --top "}, 2);
    check_fails("xgrad score parcels.model parcels.csv --contamination 1", {"; set --contamination "}, 2);
}

TEST_CASE_FIXTURE(Command, "output paths and the test file are checked before training") {
    const std::string train = "xgrad train parcels.csv --quiet --epochs 100000000 ";
    check_fails(train + "-o nowhere/new.model", {"nowhere/new.model"});
    check_fails(train + "-o .", {"directory"});
    check_fails(train + "-o new.model --report nowhere/new.html", {"nowhere/new.html"});
    check_fails(train + "-o new.model --test absent.csv", {"absent.csv"});
    write_file(format_csv(make_parcels()) + "P401,wide,1,1,small,0\n", "bad.csv");
    check_fails(train + "-o new.model --test bad.csv", {"bad.csv", "line 402", "width"});
}

TEST_CASE_FIXTURE(Command, "no output overwrites an input or another output") {
    run_checked(
        "ln -s parcels.csv soft.csv; ln parcels.csv hard.csv; ln -s . here; cp parcels.csv new.model.checkpoint");
    for (const std::string name :
         {"parcels.csv", "./parcels.csv", "$PWD/parcels.csv", "here/parcels.csv", "soft.csv", "hard.csv"}) {
        check_fails("xgrad train parcels.csv -o " + name, {"same file"});
        check_fails("xgrad train parcels.csv -o other.model --report " + name, {"same file"});
        check_fails("xgrad score parcels.model parcels.csv -o " + name, {"same file"});
        check_fails("xgrad encode parcels.model - -o parcels.csv < " + name, {"same file"});
        check_fails("xgrad reconstruct parcels.model parcels.csv >> " + name, {"same file"});
    }
    check_fails("xgrad score parcels.model parcels.csv -o parcels.model", {"MODEL"});
    check_fails("xgrad train parcels.csv -o other.model --test new.model.checkpoint --report new.model.checkpoint",
                {"--test"});
    check_fails("xgrad train parcels.csv -o other.model --report here/other.model", {"same file"});
    check_fails("xgrad train parcels.csv -o other.model --report other.model.checkpoint", {"same file"});
    check_fails("xgrad train new.model.checkpoint -o new.model", {"same file"});
    check_fails("xgrad train parcels.csv -o new.model", {"not a checkpoint"});
    run_checked("cp parcels.model new.model.checkpoint");
    check_fails("xgrad train parcels.csv -o new.model", {"not a checkpoint"});
    check_fails("xgrad train parcels.model -o parcels.csv", {"not a model"});
}

TEST_CASE_FIXTURE(Command, "an invalid row late in the input leaves the existing output unchanged") {
    write_file(format_csv(make_parcels(20'000)) + "last,wide,1,1,small,0\n", "bad.csv");
    write_file("old", "scores.csv");
    check_fails("xgrad score parcels.model bad.csv -o scores.csv", {"line 20002"});
}

TEST_CASE_FIXTURE(Command, "a closed pipe exits silently, and a full disk is an error") {
    write_file(format_csv(make_parcels(20'000)), "many.csv");
    const CommandResult result = run("trap '' PIPE; xgrad score parcels.model many.csv | head -n 1");
    CHECK(result.out.starts_with("order,score,outlier,"));
    CHECK(result.err.empty());
    check_fails("xgrad score parcels.model parcels.csv > /dev/full", {"No space"});
    check_fails("xgrad info parcels.model > /dev/full", {"No space"});
}

TEST_CASE_FIXTURE(Command, "a run that is killed or interrupted resumes to a bitwise identical model") {
    using namespace std::chrono_literals;
    std::string train = "exec xgrad train parcels.csv --task anomaly --ignore odd --dropout 0.1 --epochs 150 --resume ";
    SUBCASE("rows") {}
    SUBCASE("windows") { train += "--window 4 "; }
    SUBCASE("images") {
        io::write_npy(directory / "noise.npy", rand({100, 5, 6}, Generator(1)));
        train =
            "exec xgrad train noise.npy --channels 2 --hidden 8 --dropout 0.1 --batch-size 10 --epochs 100 --resume ";
    }
    run_checked(train + "-o uninterrupted.model");

    const auto checkpoint = directory / "resumed.model.checkpoint";
    const auto signal_after_checkpoint = [&](int signal, std::chrono::microseconds delay) {
        const std::string before = read_file(checkpoint);
        const pid_t process = start(train + "-o resumed.model --checkpoint-seconds 0.000001");
        const auto deadline = std::chrono::steady_clock::now() + 20s;
        while (read_file(checkpoint) == before && std::chrono::steady_clock::now() < deadline)
            std::this_thread::sleep_for(100us);
        std::this_thread::sleep_for(delay);
        kill(process, signal);
        return wait_for_exit(process);
    };
    for (const auto delay : {0us, 300us, 1000us, 3000us})
        CHECK(signal_after_checkpoint(SIGKILL, delay).status == 128 + SIGKILL);
    const CommandResult interrupted = signal_after_checkpoint(SIGINT, 0us);
    CHECK(interrupted.status == 130);
    CHECK(interrupted.err.contains("--resume"));
    CHECK_FALSE(exists(directory / "resumed.model"));

    check_fails(train + "-o resumed.model --quiet --lr 0.5", {"resumed.model.checkpoint"});
    run_checked(train + "-o resumed.model");
    CHECK((read("resumed.model") == read("uninterrupted.model")));
    CHECK_FALSE(exists(checkpoint));
}

}  // namespace
}  // namespace xg::test
