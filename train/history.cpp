#include <xgrad/autodiff/support/error.hpp>
#include <xgrad/io/image/plot.hpp>
#include <xgrad/train/history.hpp>

#include <numeric>

namespace xg::train {

const std::vector<double>& History::operator[](const std::string& name) const {
    if (const auto found = series.find(name); found != series.end()) return found->second;
    std::string names;
    for (const auto& [series_name, values] : series) names += (names.empty() ? "the series are " : ", ") + series_name;
    detail::fail("History", "there is no series '", name, "'; ", names.empty() ? "no epoch was finished" : names);
}

void History::plot(const std::filesystem::path& path, std::vector<std::string> names) const {
    if (names.empty()) {
        names.emplace_back("loss");
        if (series.contains("val_loss")) names.emplace_back("val_loss");
    }
    std::vector<double> epoch_numbers(static_cast<std::size_t>(epochs()));
    std::ranges::iota(epoch_numbers, 1);
    const io::Mark mark = epochs() > 1 ? io::Mark::line : io::Mark::points;
    io::Plot figure{.x_label = "epoch"};
    for (const std::string& name : names) figure.series.push_back({name, epoch_numbers, (*this)[name], mark});
    io::write_plot(path, figure);
}

}  // namespace xg::train
