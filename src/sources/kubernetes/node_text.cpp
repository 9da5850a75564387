#include <string>
#include <string_view>
#include <utility>

#include "base/text.h"
#include "io/line_reader.h"
#include "sources/inspection.h"
#include "sources/patterns.h"

// `kubectl describe node` and `kubectl get node -o yaml`. People paste excerpts, which no YAML parser would take.
namespace gputriage::sources {
namespace {

bool IsNodeText(std::string_view head, const io::ReadOptions& /*options*/) {
  static const Pattern section(R"((?m)^\s*[Aa]llocatable:\s*$)");
  static const Pattern description(R"((?m)^Name: .*\n\s*Roles: )");
  return (Contains(head, "llocatable:") && section.Find(head)) || (Contains(head, "Roles:") && description.Find(head));
}

class NodeTextReader {
 public:
  NodeTextReader(io::Input& input, Inspections& found) : input_(input), found_(found) {}

  void Take(std::string_view line) {
    static const Pattern field(R"re(^(\s*)(- )?([\w./ -]+):\s*"?(.*?)"?\s*$)re");
    static const Pattern condition_row(R"(^\s*Ready +(False|Unknown) )");
    node_.is_ready = node_.is_ready && !condition_row.Find(line);
    const Groups row = field.Find(line);
    if (!row) return;
    const std::string key = ToLower(row[3]);
    const std::string value(row[4]);
    if ((key == "kind" && value == "Node") || (row[3] == "Name" && row[1].empty())) Finish();
    if (value.empty() && row[2].empty()) section_ = key;
    if (row[3] == "Name" && row[1].empty()) node_.name = value;
    if (key == "kubernetes.io/hostname" && node_.name.empty()) node_.name = value;
    if (key == "type" && value == "Hostname" && node_.name.empty()) node_.name = last_address_;
    if (key == "address") last_address_ = value;
    if (key == "status") last_status_ = value;
    if (key == "type" && value == "Ready") node_.is_ready = last_status_ == "True";
    if (key == "unschedulable") node_.is_cordoned = value == "true";
    if (key == "nvidia.com/gpu" || key == "amd.com/gpu") {
      if (section_ == "capacity") node_.capacity = row.Number(4);
      if (section_ == "allocatable") node_.allocatable = row.Number(4);
    }
    node_.was_seen = node_.was_seen || section_ == "allocatable";
  }

  void Finish() {
    const Node node = std::exchange(node_, {});
    if (!node.was_seen) return;
    input_.CountRecords();
    const auto state = [&](Ailment ailment) {
      found_.stated.push_back(
          {.ailment = ailment, .host = node.name, .figure = node.allocatable, .reference = node.capacity});
    };
    if (!node.is_ready) {
      state(Ailment::kNodeNotReady);
    } else if (node.allocatable < node.capacity) {
      state(Ailment::kGpusWithheld);
    } else if (node.is_cordoned) {
      state(Ailment::kPlannedOutOfService);
    }
  }

 private:
  struct Node {
    std::string name;
    double capacity = 0;
    double allocatable = 0;
    bool is_ready = true;
    bool is_cordoned = false;
    bool was_seen = false;
  };

  io::Input& input_;
  Inspections& found_;
  Node node_;
  std::string section_;
  std::string last_address_;
  std::string last_status_;
};

void ReadNodeText(io::Input& input, Inspections& found) {
  NodeTextReader reader(input, found);
  io::LineReader lines(input);
  for (std::string_view line; lines.Next(line);) reader.Take(line);
  reader.Finish();
}

}  // namespace

const InspectionFormat kKubernetesNodeText{"kubectl-node-text", "nodes_in_service", IsNodeText, ReadNodeText};

}  // namespace gputriage::sources
