// The command under mpirun. This file is built only if MPI is found.
#include "command.hpp"

#include <xgrad/io/array/safetensors.hpp>
#include <xgrad/io/text/format.hpp>
#include <xgrad/xgrad.hpp>

#include <csignal>
#include <thread>

namespace xg::test {
namespace {

struct MpiCommand : Command {
    /// Prefixes `program` with mpirun. A job that hangs exits with status 124.
    static std::string make_mpirun_command(int rank_count, const std::string& program) {
        return format_text("timeout 100 {} {} {}", XGRAD_MPIRUN, rank_count, program);
    }

    void check_same_model(const std::string& name, const std::string& expected_name) const {
        const State actual = io::load(directory / name);
        for (const auto& [key, expected] : io::load(directory / expected_name))
            CHECK_MESSAGE(allclose(actual.at(key), expected, {.rtol = 5e-3, .atol = 5e-4}), key);
    }
};

TEST_CASE_FIXTURE(MpiCommand, "two and three ranks train the same model as one process, and only one rank prints") {
    const std::string train =
        "xgrad train parcels.csv --task anomaly --id order --label odd --dropout 0.1 --batch-size 50 --epochs 4 -o ";
    run_checked(train + "one.model");
    for (const int rank_count : {2, 3}) {
        const CommandResult result = run(make_mpirun_command(rank_count, train + "many.model"));
        REQUIRE_MESSAGE(result.status == 0, result.err);
        CHECK(result.out.find("threshold") == result.out.rfind("threshold"));
        CHECK(result.err.find("wrote") == result.err.rfind("wrote"));
        check_same_model("many.model", "one.model");
    }
}

TEST_CASE_FIXTURE(MpiCommand, "killing a rank aborts the job, which resumes with a different rank count") {
    using namespace std::chrono_literals;
    const std::string train =
        "xgrad train parcels.csv --ignore odd --optimizer sgd --lr 0.01 --batch-size 20 --epochs 40 --resume -o ";
    run_checked(train + "uninterrupted.model");

    write_file("echo $$ > rank$OMPI_COMM_WORLD_RANK.pid; exec " + train + "resumed.model --checkpoint-seconds 0.000001",
               "rank.sh");
    const pid_t job = start(make_mpirun_command(2, "sh rank.sh"));
    const auto deadline = std::chrono::steady_clock::now() + 60s;
    while (!exists(directory / "resumed.model.checkpoint") && std::chrono::steady_clock::now() < deadline)
        std::this_thread::sleep_for(1ms);
    kill(std::stoi(read("rank1.pid")), SIGKILL);
    const CommandResult killed = wait_for_exit(job);
    CHECK(killed.status == 128 + SIGKILL);
    CHECK((killed.out + killed.err).contains("rank 1"));
    CHECK_FALSE(exists(directory / "resumed.model"));

    CHECK(run(make_mpirun_command(3, train + "resumed.model")).err.contains("resuming after step"));
    check_same_model("resumed.model", "uninterrupted.model");
}

TEST_CASE_FIXTURE(MpiCommand, "invalid input on a rank aborts the job with one error message") {
    const auto check_aborts = [&](const std::string& rank0_csv, const std::string& rank1_csv,
                                  const std::string& fragment) {
        write_file(rank0_csv, "0.csv");
        write_file(rank1_csv, "1.csv");
        const CommandResult result =
            run(make_mpirun_command(2, "sh -c 'exec xgrad train $OMPI_COMM_WORLD_RANK.csv -o new.model --quiet'"));
        CHECK(result.status == 1);
        CHECK_MESSAGE(result.err.contains(fragment), result.err);
        CHECK(result.err.find("xgrad: ") == result.err.rfind("xgrad: "));
        CHECK_FALSE(exists(directory / "new.model"));
    };
    Cells changed = make_parcels();
    changed[9][1] = "12 cm";
    check_aborts(format_csv(make_parcels()), format_csv(changed), "xgrad: rank 1: \"1.csv\": line 10");
    check_aborts(format_csv(changed), format_csv(changed), "xgrad: \"0.csv\": line 10");
    changed[9][1] = "12";
    check_aborts(format_csv(make_parcels()), format_csv(changed), "the ranks differ");
}

}  // namespace
}  // namespace xg::test
