#include "tabular/table_files.hpp"

namespace xg::test {
namespace {

class MatchedFiles : public TableFiles {
public:
    /// "Net Weight" has mean 2 and standard deviation 1.
    const train::Schema schema =
        load("key,Net Weight,color,fixed,grade,y\na,1,red,7,1,0\nb,3,blue,7,2,1\nc,1,red,7,1,0\nd,3,red,7,2,0\n",
             {.id = "key", .label = "y", .categories = {"grade"}})
            .schema;
};

TEST_CASE_FIXTURE(MatchedFiles, "load_table_as matches columns by name, ignoring order, case and spaces") {
    const train::Table table = load_with_schema(
        "GRADE,extra,Extra,fixed, Color,netweight\n1.0,x,x,7.0,RED,4\n3,y,y,7.0000001,pink,1e300\n,z,z,,,\n", schema);
    CHECK(has_values(table.values, {2, 1, 0, 0, 1e15, -1, -1, -1, nan, nan, nan, nan}));
    CHECK(table.training_rows == 0);
    CHECK(table.labels.empty());
    CHECK(table.name_of(2) == "3");

    CHECK(throws_reader_error([&] { load_with_schema("weight,color,fixed,grade\n1,red,7,1\n", schema); },
                              {"\"Net Weight\" is missing", "not know weight"}));
    CHECK(throws_reader_error([&] { load_with_schema("netweight,color,Color,fixed,grade\n1,red,red,7,1\n", schema); },
                              {"2 and 3", "color"}));
    CHECK(throws_reader_error([&] { load_with_schema("netweight,color,color,fixed,grade\n1,red,red,7,1\n", schema); },
                              {"2 and 3"}));
    CHECK(has_values(load_with_schema("a,a,b,b\n3,10,0,0\n", load("a,a\n1,10\n3,30\n").schema).values, {1, -1}));
    CHECK(has_values(load_with_schema("netweight,color,fixed,grade\n1,red,none,1\n", schema).values, {-1, 1, nan, 0}));
    for (const char* cell : {"heavy", "inf"})
        CHECK(throws_reader_error(
            [&] { load_with_schema(text("netweight,color,fixed,grade\n1,red,7,1\n", cell, ",red,7,1\n"), schema); },
            {"line 3", "netweight", cell}));
    CHECK(has_values(load_with_schema("T,t\n10,3\n", load("t,T\n1,10\n3,30\n").schema).values, {1, -1}));
}

TEST_CASE_FIXTURE(TableFiles, "names and categories match in composed and decomposed Unicode forms") {
    const train::Table table = load("Größe,city\n1,Zürich\n3,Zu\u0308rich\n1,한\n3,Zürich\n");
    CHECK(table.schema.columns[1].categories == std::vector<std::string>{"Zürich", "한"});
    const char* later = "GRO\u0308SSE,city\n1,ZU\u0308RICH\n3,\u1112\u1161\u11AB\n1,Zurich\n";
    CHECK(has_values(load_with_schema(later, table.schema).values, {-1, 0, 1, 1, -1, train::Column::unseen}));
}

TEST_CASE_FIXTURE(TableFiles, "files without a header are matched by position") {
    const train::Schema schema = load("a,y,b\n1,0,10\n3,1,30\n", {.label = "y"}).schema;
    const train::Table full = load_with_schema("3,1,10\n", schema);
    CHECK(has_values(full.values, {1, -1}));
    CHECK(full.labels == std::vector<std::int8_t>{1});
    const train::Table inputs_only = load_with_schema("3,10\n", schema);
    CHECK(has_values(inputs_only.values, {1, -1}));
    CHECK(inputs_only.labels.empty());
    CHECK(throws_reader_error([&] { load_with_schema("1,2,3,4\n", schema); }, {"has 4 columns", "needs 2, or all 3"}));

    const train::Table images = load(make_idx({3, 4, 5}));
    CHECK(is_bitwise_equal(load_with_schema(make_idx({3, 20}), images.schema).values, images.values));
    CHECK(is_bitwise_equal(load_with_schema(make_idx({3, 1, 4, 5}), images.schema).values, images.values));
    CHECK(throws_reader_error([&] { load_with_schema(make_idx({3, 5, 4}), images.schema); }, {"5 x 4", "4 x 5"}));
}

TEST_CASE_FIXTURE(TableFiles, "the training file's missing-value tokens apply in load_table_as") {
    const train::Table table = load("a,b\n1,1\n3,3\n-999,gone\n", {.file = {.missing = {"-999", "gone"}}});
    CHECK(has_values(load_with_schema("a,b\n-999,3\n1,gone\n", train::schema_from_json(to_json(table.schema))).values,
                     {nan, 1, -1, nan}));
}

TEST_CASE_FIXTURE(MatchedFiles, "ColumnMatch encodes rows of strings or numbers, and Column decodes them") {
    const train::ColumnMatch match(schema, {"grade", "fixed", "color", "net weight"});
    std::vector<float> values(4);
    match.convert(std::vector<std::string>{"2", "8", " Blue ", "0.5"}, values);
    CHECK(values == std::vector<float>{-1.5, 0, -1, 1});
    CHECK(schema.columns[0].number_of(values[0]) == 0.5);
    CHECK(schema.columns[1].category_of(values[1]) == "blue");
    CHECK(schema.columns[1].category_of(train::Column::unseen).empty());
    CHECK(schema.columns[2].number_of(0) == 7);
    CHECK(schema.columns[3].number_of(values[3]) == 2);
    match.convert(Numbers{1, 7, nan, 5}, values);
    CHECK(has_values(tensor(values), {3, nan, 0, 0}));
    CHECK(match.get_source_index(0) == 3);
    CHECK(!match.find("key"));
    CHECK(throws_error([&] { match.convert(Numbers{1, 2}, values); }, "ColumnMatch", {"2 cells"}));
    CHECK(throws_error([&] { match.convert(std::vector<std::string>{"2", "8", "red", "x"}, values); }, "ColumnMatch",
                       {"net weight"}));
}

TEST_CASE_FIXTURE(MatchedFiles, "describe summarizes a schema and sanitizes its names") {
    CHECK(describe(schema) ==
          "Using 4 of 6 columns:\n"
          "  numbers     Net Weight\n"
          "  categories  color (blue, red)\n"
          "              grade (1, 2)\n"
          "  constant    fixed\n"
          "  left out    y (the label)\n"
          "              key (id)\n");
    CHECK(describe(load(make_idx({2, 28, 28})).schema) ==
          "Using 784 columns:\n  numbers     images of 28 x 28, on one scale from 0 to 255\n");
    CHECK(train::describe({.columns = {{"é\x1B[2J\n\xC2\x9B\xFF"}}}) == "Using 1 column:\n  numbers     é?[2J???\n");
}

TEST_CASE_FIXTURE(MatchedFiles, "a schema round-trips through JSON, and corrupt JSON is rejected") {
    train::Schema modified = schema;
    modified.columns[0].center = 0.1 + 0.2;
    CHECK(train::schema_from_json(to_json(modified)).columns[0].center == 0.1 + 0.2);
    const std::string json = to_json(schema);
    CHECK(to_json(train::schema_from_json(json)) == json);

    for (const auto& [from, to] : {std::pair<std::string, std::string>("\"scale\":1.0", "\"scale\":0"),
                                   {"\"center\":2.0", "\"center\":1e300"},
                                   {"\"position\":1", "\"position\":6"},
                                   {"\"position\":1", "\"position\":-1"},
                                   {"\"blue\"", "\"RED\""},
                                   {"\"constant\"", "\"other\""},
                                   {"[4]", "[2,3]"},
                                   {"[4]", "4"},
                                   {"\"fixed\"", "\"color\""},
                                   {"\"fixed\"", "7"},
                                   {"\"columns\"", "\"rows\""},
                                   {json, std::string(100'000, '[') + std::string(100'000, ']')}}) {
        CAPTURE(from);
        std::string corrupt = json;
        corrupt.replace(json.find(from), from.size(), to);
        CHECK(throws_error([&] { train::schema_from_json(corrupt); }, "schema_from_json"));
    }
}

}  // namespace
}  // namespace xg::test
