#include "history/database.h"

#include <fmt/core.h>
#include <sqlite3.h>

#include <algorithm>
#include <cmath>
#include <system_error>
#include <utility>

#include "base/error.h"
#include "base/text.h"

namespace gputriage::history {
namespace {

constexpr TimeNs kNsPerMs = 1'000'000;
// Another run holds the file for as long as its analysis takes.
constexpr int kPatienceMs = 30 * 60 * 1000;

struct Binder {
  sqlite3_stmt* statement;
  int place;

  int operator()(std::monostate /*null*/) const { return sqlite3_bind_null(statement, place); }
  int operator()(std::int64_t number) const { return sqlite3_bind_int64(statement, place, number); }
  int operator()(double number) const { return sqlite3_bind_double(statement, place, number); }
  int operator()(std::string_view text) const {
    return sqlite3_bind_text64(statement, place, text.data(), text.size(), SQLITE_STATIC, SQLITE_UTF8);
  }
};

}  // namespace

TimeNs ToStoredPrecision(TimeNs time) { return time - time % kNsPerMs; }

std::optional<Moment> MomentOf(std::optional<TimeNs> time) {
  return time ? std::optional(Moment{*time}) : std::nullopt;
}

bool Row::Has(int column) const { return sqlite3_column_type(statement_, column) != SQLITE_NULL; }
double Row::Number(int column) const { return sqlite3_column_double(statement_, column); }
int Row::Whole(int column) const { return sqlite3_column_int(statement_, column); }
TimeNs Row::Time(int column) const { return std::llround(std::clamp(Number(column), -4e9, 4e9) * 1000) * kNsPerMs; }

std::string Row::Text(int column) const {
  const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement_, column));
  return {bytes, bytes + sqlite3_column_bytes(statement_, column)};
}

Database::Database(std::string path, bool may_create) : path_(std::move(path)) {
  // SQLite gives some bare names a meaning of their own. An empty one is a temporary database.
  const std::string name = path_.empty() || path_.starts_with('/') ? path_ : "./" + path_;
  sqlite3* connection = nullptr;
  const int status = sqlite3_open_v2(name.c_str(), &connection,
                                     SQLITE_OPEN_READWRITE | (may_create ? SQLITE_OPEN_CREATE : 0), nullptr);
  connection_.reset(connection, sqlite3_close_v2);
  if (status == SQLITE_CANTOPEN)
    throw InputError(fmt::format("{}: cannot open the history: {}.", Printable(path_),
                                 std::system_category().message(sqlite3_system_errno(connection))));
  Require(status);
  sqlite3_busy_timeout(connection, kPatienceMs);
}

void Database::Require(int status) const {
  if (status == SQLITE_OK || status == SQLITE_DONE) return;
  const std::string problem = fmt::format("{}: {}.", Printable(path_), sqlite3_errmsg(connection_.get()));
  if (status == SQLITE_NOTADB || status == SQLITE_CORRUPT)
    throw InputError(problem + " It was left as it is. Give --history another file.");
  throw SystemError(problem + " This run was not stored, and the earlier ones are whole.");
}

void Database::RunScript(const std::string& sql) {
  Require(sqlite3_exec(connection_.get(), sql.c_str(), nullptr, nullptr, nullptr));
}

void Database::Run(std::string_view sql, const std::vector<Cell>& values,
                   const std::function<void(const Row&)>& visit) {
  auto known = statements_.find(sql);
  if (known == statements_.end()) {
    sqlite3_stmt* prepared = nullptr;
    Require(sqlite3_prepare_v2(connection_.get(), sql.data(), static_cast<int>(sql.size()), &prepared, nullptr));
    known = statements_.emplace(sql, std::shared_ptr<sqlite3_stmt>(prepared, sqlite3_finalize)).first;
  }
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement(known->second.get(), sqlite3_reset);
  int place = 0;
  for (const Cell& value : values) Require(std::visit(Binder{statement.get(), ++place}, value.Get()));
  int status = SQLITE_OK;
  while ((status = sqlite3_step(statement.get())) == SQLITE_ROW) {
    if (visit) visit(Row(statement.get()));
  }
  Require(status);
}

double Database::NumberOf(std::string_view sql, const std::vector<Cell>& values) {
  double number = 0;
  Run(sql, values, [&](const Row& row) { number = row.Number(0); });
  return number;
}

}  // namespace gputriage::history
