#include <fstream>
#include <string>

#include "support/catch.hpp"
#include "support/console.hpp"
#include "support/csv.hpp"
#include "support/plot.hpp"

namespace {

// Cases run side by side, so each has a file of its own.
Eigen::MatrixXd read(const std::string& path, const std::string& content) {
  std::ofstream(path, std::ios::binary) << content;
  return example::read_csv(path, {"year", "co2"});
}

bool contains(const std::string& text, const std::string& part) {
  return text.find(part) != std::string::npos;
}

}  // namespace

TEST_CASE("the usual forms of a table read alike") {
  const std::string content = GENERATE(
      "year,co2\n1958.5,316\n1959,-0.25\n", "\xEF\xBB\xBFyear,co2\r\n1958.5,316\r\n1959,-0.25",
      "Mauna Loa\n\nCO2;Year\n316;1958.5\n;\n-2.5e-1;1959\n\n",
      "year\tco2\r 1958.5 \t+316\r1959\t-.25\r",
      "\"site\",\"year\",\"co2\"\n\"Hawaii, US\",\"1958.5\",316\n,1959,-0.25\n");
  CAPTURE(content);
  const Eigen::MatrixXd table = read("forms.csv", content);
  REQUIRE(table.rows() == 2);
  CHECK(table == Eigen::Matrix2d{{1958.5, 316}, {1959, -0.25}});
}

TEST_CASE("a table that cannot be read is refused with the place and the cause") {
  CHECK_THROWS_WITH(
      read("bad.csv", "year;co2\r\n\r\n1958;316,1\r\n"),
      "bad.csv:3: co2 is \"316,1\"; write a number such as 1234.5, or remove the row");
  CHECK_THROWS_WITH(read("bad.csv", "year,co2\n1958,316,1\n"),
                    "bad.csv:2: the header has 2 cells, but this row has 3");
  for (const char* content : {"", "year,co2\n", "1958,316\n", "year,co2,co2\n1,2,3\n"}) {
    CHECK_THROWS_WITH(
        read("bad.csv", content),
        "bad.csv: expected UTF-8 rows under a header that has, once each, \"year\" \"co2\"");
  }
  CHECK_THROWS_WITH(example::read_csv("absent.csv", {"year"}), "cannot read absent.csv");
}

TEST_CASE("only a whole, finite number is a number") {
  CHECK(example::to_number("2.5e-1") == 0.25);
  for (const char* text : {"", "nan", "inf", "1e999", "1,5", "1 2", "3 ppm"}) {
    CAPTURE(text);
    CHECK_FALSE(example::to_number(text));
  }
}

TEST_CASE("a label reaches gnuplot as one literal") {
  example::Panel panel({.title = "'x_1'\n`\"2\"`"});
  CHECK(contains(panel.point({1, 2}).script(), R"(set title "'x_1'\0012\0140\00422\0042\0140" )"));
}

TEST_CASE("a picture that makes no sense is refused") {
  example::Panel panel({});
  CHECK_THROWS_WITH(panel.points(Eigen::Vector2d(1, 2), Eigen::Vector3d(1, 2, 3)),
                    "cannot plot 3 y values against 2 x values");
  CHECK_THROWS_WITH(panel.script(), "cannot draw a panel with nothing in it");
  CHECK_THROWS_WITH(example::draw("two words", {panel}),
                    "the picture name \"two words\" must be letters, digits and _");
  CHECK_THROWS_WITH(example::draw("empty", {}),
                    "a picture needs at least one panel and one column");
}
