#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/time.h"

struct sqlite3;
struct sqlite3_stmt;

namespace gputriage::history {

// As the tables hold a time: in seconds since 1970, to the millisecond.
struct Moment {
  TimeNs ns = 0;
};
TimeNs ToStoredPrecision(TimeNs time);
inline std::int64_t WholeMs(TimeNs time) { return time / 1'000'000; }

// One value for a statement. Empty text is null.
class Cell {
 public:
  using Content = std::variant<std::monostate, std::int64_t, double, std::string_view>;

  Cell(std::string_view text) : content_(text.empty() ? Content() : text) {}
  Cell(const std::string& text) : Cell(std::string_view(text)) {}
  Cell(const char* text) : Cell(std::string_view(text)) {}
  Cell(double number) : content_(number) {}
  Cell(Moment time) : content_(static_cast<double>(WholeMs(time.ns)) / 1000) {}
  template <std::integral T>
  Cell(T number) : content_(static_cast<std::int64_t>(number)) {}
  template <typename T>
  Cell(const std::optional<T>& value) : content_(value ? Cell(*value).content_ : Content()) {}

  const Content& Get() const { return content_; }

 private:
  Content content_;
};

std::optional<Moment> MomentOf(std::optional<TimeNs> time);

// A row of a result. Null reads as empty text or as zero.
class Row {
 public:
  explicit Row(sqlite3_stmt* statement) : statement_(statement) {}

  bool Has(int column) const;
  std::string Text(int column) const;
  double Number(int column) const;
  int Whole(int column) const;
  TimeNs Time(int column) const;
  std::optional<TimeNs> MaybeTime(int column) const { return Has(column) ? std::optional(Time(column)) : std::nullopt; }
  std::optional<int> MaybeWhole(int column) const { return Has(column) ? std::optional(Whole(column)) : std::nullopt; }

 private:
  sqlite3_stmt* statement_;
};

// A SQLite file. What has not been committed when it is destroyed is taken back.
class Database {
 public:
  Database(std::string path, bool may_create);

  // Each throws InputError for a file that is no database, and SystemError for any other failure.
  void RunScript(const std::string& sql);
  void Run(std::string_view sql, const std::vector<Cell>& values = {},
           const std::function<void(const Row&)>& visit = {});
  double NumberOf(std::string_view sql, const std::vector<Cell>& values = {});  // 0 where there is no row

  const std::string& Path() const { return path_; }

 private:
  void Require(int status) const;

  std::string path_;
  std::shared_ptr<sqlite3> connection_;
  std::map<std::string, std::shared_ptr<sqlite3_stmt>, std::less<>> statements_;
};

}  // namespace gputriage::history
