#include <algorithm>
#include <random>

#include "tabular/table_files.hpp"

namespace xg::test {
namespace {

using ColumnCells = std::function<std::string(int)>;

ColumnCells cycle_tokens(const std::vector<std::string>& tokens) {
    return [=](int i) { return tokens[static_cast<std::size_t>(i) % tokens.size()]; };
}

class TypeInferenceFiles : public TableFiles {
public:
    /// Returns the first column's inferred type, and checks that reversing or shuffling the rows does not change it.
    std::string infer_type(const std::string& name, const ColumnCells& cell, int row_count = 400,
                           const train::LoadTableOptions& options = {}) const {
        std::vector<int> order;
        for (int i = 0; i < row_count; ++i) order.push_back(i);
        std::string type = infer_type_in_order(name, cell, order, options);
        std::ranges::reverse(order);
        CHECK(infer_type_in_order(name, cell, order, options) == type);
        std::ranges::shuffle(order, std::mt19937(1));
        CHECK(infer_type_in_order(name, cell, order, options) == type);
        return type;
    }

private:
    std::string infer_type_in_order(const std::string& name, const ColumnCells& cell, const std::vector<int>& order,
                                    const train::LoadTableOptions& options) const {
        const std::string csv = make_csv(name + ",x", static_cast<int>(order.size()), [&](int i) {
            return text('"', cell(order[static_cast<std::size_t>(i)]), "\",", i % 7, ".5");
        });
        train::Schema schema;
        try {
            schema = load(csv, options).schema;
        } catch (const Error&) {
            return "error";
        }
        if (!schema.left_out.empty())
            return std::array{"ignored", "id", "label", "date", "text", "empty"}.at(
                static_cast<std::size_t>(schema.left_out[0].why));
        std::string type =
            std::array{"number", "category", "constant"}.at(static_cast<std::size_t>(schema.columns[0].kind));
        for (const std::string& category : schema.columns[0].categories) type += " " + category;
        return type;
    }
};

TEST_CASE_FIXTURE(TypeInferenceFiles,
                  "low-cardinality text becomes sorted categories named by their most frequent token") {
    CHECK(infer_type("c", cycle_tokens({"red", "Red", "Red ", "RED", "blue", ""})) == "category blue Red");
    CHECK(infer_type("c", cycle_tokens({"Été", "ÉTÉ", "Été", "hiver"})) == "category hiver Été");
    CHECK(infer_type("c", cycle_tokens({"yes", "no"})) == "category no yes");
    CHECK(infer_type("c", cycle_tokens({"True", "False"})) == "category False True");
    CHECK(infer_type("c", cycle_tokens({"1st", "2nd", "3rd"})) == "category 1st 2nd 3rd");
    CHECK(infer_type("c", cycle_tokens({"18-25", "26-35"})) == "category 18-25 26-35");
    CHECK(infer_type("c", cycle_tokens({"A", "B", "C", "10", "2.1", "2.10", "A"})) == "category 2.1 10 A B C");
    CHECK(infer_type("c", cycle_tokens({"Infinity", "Audi", "Fiat"})) == "category Audi Fiat Infinity");
    CHECK(infer_type("shop_id", cycle_tokens({"7", "30", "100"})) == "category 7 30 100");
    CHECK(infer_type("c", cycle_tokens({"1", "1.0", "02"}), 40, {.categories = {"c"}}) == "category 1 02");
}

TEST_CASE_FIXTURE(TypeInferenceFiles, "id, date, free-text and empty columns are excluded") {
    CHECK(infer_type("customer_id", [](int i) { return text(5000 + i * 37 % 1009); }) == "id");
    CHECK(infer_type("orderID", [](int i) { return text(i / 2); }, 100) == "id");
    CHECK(infer_type("", [](int i) { return text(3 * i); }) == "id");
    CHECK(infer_type("Unnamed: 0", [](int i) { return text(3 * i); }) == "id");
    CHECK(infer_type("sample", [](int i) { return text(i + 1); }, 30) == "id");
    CHECK(infer_type("user", [](int i) { return text("u", i); }) == "id");
    CHECK(infer_type("ticket", [](int i) { return text(i % 4 == 0 ? "PC " : "", 17000 + 3 * i); }) == "id");
    CHECK(infer_type("host", [](int i) { return text("10.0.", i / 200, ".", i % 200); }) == "id");
    CHECK(infer_type("phone", [](int i) { return text("555 123 ", 1000 + i); }) == "text");
    CHECK(infer_type("note", [](int i) { return text("call back, case ", i); }) == "text");
    CHECK(infer_type("note", [](int i) { return i < 2 ? text(i + 1, "5551234567") : text("case ", i); }, 30) == "text");
    CHECK(infer_type("street", [](int i) { return text(i, " Main St"); }) == "text");
    CHECK(infer_type("c", [](int) { return ""; }) == "empty");

    for (const char* rest : {"/01/2024", ".01.2024", " Jan 2024", "-Jan-24", ":15", "/1/24 8:00"}) {
        CAPTURE(rest);
        CHECK(infer_type("c", [&](int i) { return text(i % 20 + 1, rest); }) == "date");
    }
    CHECK(infer_type("c", [](int i) { return text(1700 + i, "-01-31T08:00:00Z"); }) == "date");
    CHECK(infer_type("timestamp", [](int i) { return text(1700000000 + 60 * i); }) == "date");
    CHECK(infer_type("date", [](int i) { return text(20240101 + i % 28); }) == "date");
}

TEST_CASE_FIXTURE(TypeInferenceFiles, "sorted or unique measurements stay numeric") {
    CHECK(infer_type("depth", [](int i) { return text(3 * i); }) == "number");
    CHECK(infer_type("year", [](int i) { return text(1990 + i); }, 30) == "number");
    CHECK(infer_type("ID", [](int i) { return text(i, ".25"); }) == "number");
    CHECK(infer_type("price_index", [](int i) { return text(100 + 3 * i); }) == "number");
    CHECK(infer_type("time", [](int i) { return text(i * i); }) == "number");
    CHECK(infer_type("c", [](int i) { return i < 30'000 ? "none" : text(i % 90); }, 30'100) == "number");
    CHECK(infer_type("humid", [](int i) { return text(i % 90); }) == "number");
    CHECK(infer_type("id", [](int i) { return text(i); }, 400, {.numbers = {"id"}}) == "number");
    CHECK(infer_type("c", cycle_tokens({"0.1", "", "0.10"})) == "constant");
    CHECK(infer_type("c", cycle_tokens({"0.1"}), 400, {.scaling = train::Scaling::shared}) == "number");
}

TEST_CASE_FIXTURE(TypeInferenceFiles, "unparsable numbers are errors and never change a column's type") {
    for (const char* unit : {" kg", "kg", "°C", " 234,5 l", " m/s2"}) {
        CAPTURE(unit);
        CHECK(infer_type("c", [&](int i) { return text(i + 1, unit); }) == "error");
        CHECK(infer_type("c", [&](int i) { return text(i % 3 + 1, unit); }) == "error");
    }
    CHECK(infer_type("c", [](int i) { return text("<", i, ".50"); }) == "error");
    CHECK(infer_type("c", [](int i) { return i % 4 == 0 ? text(i, ".5") : "not measured"; }) == "error");
    CHECK(infer_type("c", [](int i) { return i == 9 ? "oops" : text(i % 2); }) == "error");
    CHECK(infer_type("c", [](int i) {
              return i % 4 == 0 ? text(i % 31 + 1, i % 8 == 0 ? "-May" : "-Jun") : text(i);
          }) == "error");
    CHECK(infer_type("c", [](int i) { return i % 4 == 0 ? text("err", i) : text(i, ".5"); }) == "error");
    CHECK(infer_type("sensor_id", [](int i) { return i == 9 ? "oops" : text(i, ".5"); }) == "error");
    CHECK(infer_type("c", [](int i) { return text(i + 1, "e-60"); }) == "error");
}

TEST_CASE_FIXTURE(TableFiles, "load_table reports a non-numeric or out-of-range cell with its line and column") {
    for (const int invalid_row : {0, 1, 30'000, 59'999}) {
        const std::string csv =
            make_csv("a,weight", 60'000, [&](int i) { return i == invalid_row ? "1,heavy" : "2,3"; });
        CHECK(throws_reader_error([&] { load(csv); },
                                  {text("line ", invalid_row + 2), "weight", "\"heavy\"", "set .missing"}));
    }
    for (const char* huge : {"inf", "-1e300"})
        CHECK(throws_reader_error([&] { load(text("a,b\n1,2\n3,", huge, "\n5,6\n")); },
                                  {"line 3", huge, "out of range"}));
    CHECK(throws_reader_error([&] { load("a,b\n1,x\n2,x\n", {.numbers = {"b"}}); }, {"line 2", "\"x\""}));
}

TEST_CASE_FIXTURE(TableFiles, "load_table rejects an unlabeled totals row") {
    const std::string rows = make_csv("item,a,b", 6, [](int i) { return text("p", i, ",", i + 2, ",", 2 * i, ".5"); });
    CHECK(throws_reader_error([&] { load(rows + ",27,33\n"); }, {"line 8", "totals"}));
    CHECK(load(rows + "p6,27,90\n").size() == 7);
}

TEST_CASE_FIXTURE(TableFiles, "load_table reports why a table cannot be trained on") {
    CHECK(throws_reader_error([&] { load("a,b\n"); }, {"no rows"}));
    CHECK(throws_reader_error([&] { load("a,b\n1,2\n"); }, {"one row"}));
    CHECK(throws_reader_error([&] { load("a,b\n1,2\n1,2\n"); }, {"no column varies"}));
    CHECK(throws_reader_error([&] { load("id,day\n1,2024-01-01\n2,2024-01-02\n"); },
                              {"no column to train on", "day (date"}));
    CHECK(throws_error([&] { load("a,b\n1,2\n3,4\n", {.validation = 1}); }, "load_table", {"validation"}));
    const std::string many = make_csv("a,b", 1001, [](int i) { return text(i, ",1"); });
    CHECK(throws_reader_error([&] { load(many, {.categories = {"a"}}); }, {"line 1002", "at most 1000 categories"}));
}

TEST_CASE_FIXTURE(TableFiles, "column options match by normalized name or by number") {
    const std::string csv = "Net Weight,height,c\n1,2,3\n4,5,7\n";
    CHECK(load(csv, {.ignore = {"netweight", "3"}}).schema.columns.at(0).name == "height");
    CHECK(
        throws_reader_error([&] { load(csv, {.ignore = {"heigth"}}); }, {"set .ignore", "nearest name is \"height\""}));
    CHECK(throws_reader_error([&] { load(csv, {.id = "4"}); }, {"set .id", "Net Weight, height, c"}));
    CHECK(throws_reader_error([&] { load(csv, {.categories = {"c"}, .numbers = {"C"}}); },
                              {"set .categories", "or .numbers"}));
}

TEST_CASE_FIXTURE(TableFiles, "labels parse to 0, 1 or missing, and other values are rejected") {
    const std::string csv = "x,y\n1,0\n3,1.0\n5,\n2,Normal\n4,ANOMALY\n8,no\n";
    CHECK(load(csv, {.label = "y"}).labels == std::vector<std::int8_t>{0, 1, -1, 0, 1, 0});
    CHECK(throws_reader_error([&] { load(csv + "7,-1\n", {.label = "y"}); }, {"line 8", "\"-1\""}));
    CHECK(throws_reader_error([&] { load(csv + "7,maybe\n", {.label = "y"}); }, {"line 8", "\"maybe\""}));
}

}  // namespace
}  // namespace xg::test
