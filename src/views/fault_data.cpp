#include "views/fault_data.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "faults/analysis/group_comparison.h"
#include "views/interval_value.h"

namespace gputriage::views {
namespace {

using faults::Code;
using faults::FaultStudy;
using faults::MeanTimeBetween;
using report::Array;
using report::Object;
using report::Value;

constexpr std::size_t kIncidentsListed = 10000;

Value Share(std::uint64_t part, std::uint64_t whole) {
  return whole > 0 ? Value(static_cast<double>(part) / static_cast<double>(whole)) : Value();
}

Value ShareInterval(std::uint64_t part, std::uint64_t whole) {
  return whole > 0 ? IntervalValue(stats::ProportionInterval(part, whole)) : Value();
}

void AddMtbe(Object& object, const std::string& key, const faults::Mtbe& mtbe) {
  object.push_back({key, mtbe.hours});
  object.push_back({key + "_ci95", mtbe.low_h ? Value(Array{mtbe.low_h, mtbe.high_h}) : Value()});
}

Object WithRates(Object object, const faults::Tally& tally, const faults::Exposure& exposure) {
  AddMtbe(object, "system_mtbe_h", MeanTimeBetween(tally.count, exposure.system_h));
  AddMtbe(object, "node_mtbe_h", MeanTimeBetween(tally.count, exposure.node_h));
  AddMtbe(object, "gpu_mtbe_h", MeanTimeBetween(tally.count, exposure.gpu_h));
  AddMtbe(object, "gb_mtbe_h", MeanTimeBetween(tally.count, exposure.gb_h));
  object.push_back({"on_worst_gpu", tally.on_worst_gpu});
  AddMtbe(object, "gpu_mtbe_without_worst_h", MeanTimeBetween(tally.count - tally.on_worst_gpu, exposure.gpu_h));
  return object;
}

Object DeviceData(const LoggedDevice& device) {
  return {{"host", device.host},
          {"pci", report::TextOrNull(device.identity.pci)},
          {"gpu_uuid", report::TextOrNull(device.identity.uuid)},
          {"gpu_serial", report::TextOrNull(device.identity.serial)}};
}

Array IncidentData(const FaultRecords& records, const FaultStudy& study) {
  std::map<std::size_t, Array> job_ids;
  for (const faults::KilledJob& killed : study.killed_jobs)
    job_ids[killed.incident].emplace_back(records.jobs.jobs[killed.job].id);
  std::vector<std::size_t> listed = LeadingIncidents(study, kIncidentsListed);
  std::ranges::sort(listed, std::less(), [&](std::size_t i) { return std::pair(study.incidents[i].first, i); });
  Array incidents;
  for (const std::size_t i : listed) {
    const faults::Incident& incident = study.incidents[i];
    const bool dated = incident.cause.clock == LogClock::kUtc;
    Array chain;
    for (const Code& code : incident.chain) chain.emplace_back(code.Label());
    Object data = DeviceData(records.log.devices[incident.cause.device]);
    data.insert(data.end(),
                {{"first_seen", dated ? report::TimeOrNull(incident.first) : Value()},
                 {"uptime_s", incident.cause.clock == LogClock::kUptime ? Value(ToSeconds(incident.first)) : Value()},
                 {"duration_s",
                  incident.cause.clock == LogClock::kNone ? Value() : Value(ToSeconds(incident.last - incident.first))},
                 {"code", incident.cause.code.number},
                 {"name", incident.cause.code.Facts().name},
                 {"chain", std::move(chain)},
                 {"errors", incident.errors},
                 {"device_count", incident.devices.size()},
                 {"origin", Name(incident.origin)},
                 {"action", Name(incident.action)},
                 {"restarted_since", incident.restarted_since},
                 {"job_ids", job_ids[i]}});
    incidents.emplace_back(std::move(data));
  }
  return incidents;
}

Array JobsByCode(const faults::JobStatistics& jobs) {
  Array by_code;
  for (const auto& [code, met] : jobs.by_code) {
    Array within;
    for (std::size_t i = 0; i < met.failed_within.size(); ++i)
      within.emplace_back(Object{{"window_s", faults::kFailureWindowsS[i]}, {"job_count", met.failed_within[i]}});
    by_code.emplace_back(Object{{"code", code.number},
                                {"label", code.Label()},
                                {"job_count", met.jobs},
                                {"failed_within", std::move(within)},
                                {"failure_probability", Share(met.failed_within[0], met.jobs)},
                                {"failure_probability_ci95", ShareInterval(met.failed_within[0], met.jobs)}});
  }
  return by_code;
}

Object JobData(const FaultRecords& records, const FaultStudy& study) {
  const faults::JobStatistics& jobs = study.jobs;
  Object by_state;
  for (const auto& [state, count] : jobs.by_state) by_state.push_back({state, count});
  Array blamed_ids;
  Array blamed;
  std::set<std::string_view> seen;
  std::optional<double> lost_h =
      jobs.on_logged_hosts > 0 && jobs.gpu_hours && !study.clocks_disagree ? std::optional(0.0) : std::nullopt;
  for (const faults::KilledJob& killed : study.killed_jobs) {
    const Allocation& job = records.jobs.jobs[killed.job];
    const faults::Incident& incident = study.incidents[killed.incident];
    if (seen.insert(job.id).second) blamed_ids.emplace_back(job.id);
    if (killed.gpu_hours_lost) lost_h = lost_h.value_or(0) + *killed.gpu_hours_lost;
    blamed.emplace_back(Object{{"job_id", job.id},
                               {"state", job.state},
                               {"host", records.log.devices[incident.cause.device].host},
                               {"code", incident.cause.code.number},
                               {"delay_s", killed.delay_s},
                               {"direct", killed.direct},
                               {"gpu_hours_lost", killed.gpu_hours_lost}});
  }
  return {{"count", jobs.count},
          {"by_state", std::move(by_state)},
          {"gpu_hours", jobs.gpu_hours},
          {"blamed_ids", std::move(blamed_ids)},
          {"blamed", std::move(blamed)},
          {"gpu_hours_lost", lost_h},
          {"by_code", JobsByCode(jobs)},
          {"background_failure_probability", Share(jobs.undisturbed_failed, jobs.undisturbed)},
          {"background_failure_probability_ci95", ShareInterval(jobs.undisturbed_failed, jobs.undisturbed)}};
}

Array GroupData(const faults::GroupRates& groups) {
  Array rows;
  for (const faults::GroupComparison& entry : faults::CompareGroups(groups)) {
    Object row = {{"group", entry.group}, {"errors_of", entry.errors_of}, {"count", entry.count}};
    AddMtbe(row, "gpu_mtbe_h", entry.gpu_mtbe);
    AddMtbe(row, "gb_mtbe_h", entry.gb_mtbe);
    row.insert(row.end(), {{"against", entry.ratio ? Value(groups.groups.front().name) : Value()},
                           {"rate_ratio", entry.ratio ? Value(entry.ratio->ratio) : Value()},
                           {"rate_ratio_ci95", entry.ratio ? IntervalValue(entry.ratio->interval) : Value()}});
    rows.emplace_back(std::move(row));
  }
  return rows;
}

Array MonthData(const FaultStudy& study) {
  Array months;
  for (const faults::Month& month : study.months) {
    Object row = {{"month", month.name}, {"failures", month.failures}, {"failure_errors", month.failure_errors}};
    AddMtbe(row, "system_mtbe_h", MeanTimeBetween(month.failures, month.exposure.system_h));
    AddMtbe(row, "gpu_mtbe_h", MeanTimeBetween(month.failures, month.exposure.gpu_h));
    months.emplace_back(std::move(row));
  }
  return months;
}

Array PropagationData(const FaultStudy& study) {
  Array edges;
  for (const faults::PropagationEdge& edge : study.propagation) {
    edges.emplace_back(Object{{"from", edge.from.Label()},
                              {"to", edge.to.Label()},
                              {"same_gpu", edge.same_gpu},
                              {"count", edge.followed},
                              {"probability", Share(edge.followed, edge.total)},
                              {"probability_ci95", ShareInterval(edge.followed, edge.total)},
                              {"mean_delay_s", edge.mean_delay_s}});
  }
  return edges;
}

Array OffenderData(const FaultRecords& records, const FaultStudy& study) {
  Array offenders;
  for (const faults::FaultyDevice& device : study.faulty_devices) {
    if (!device.is_repeat_offender) continue;
    Object row = DeviceData(records.log.devices[device.device]);
    row.insert(row.end(), {{"incident_count", device.incidents.size()}, {"p", device.chance}});
    offenders.emplace_back(std::move(row));
  }
  return offenders;
}

void AddCounts(Object& data, const FaultStudy& study) {
  std::map<Code::Family, faults::CodeTally> totals;
  std::map<Code::Family, Array> rows;
  for (const auto& [code, tally] : study.rates.by_code) {
    totals[code.family].messages += tally.messages;
    totals[code.family].errors += tally.errors;
    rows[code.family].emplace_back(CodeFigures(code, tally, study.rates, study));
  }
  const auto errors = [&](Code::Family family) {
    return study.has_timeless_messages && !study.observation.exposure.system_h ? Value() : Value(totals[family].errors);
  };
  Array by_category;
  for (const auto& [category, tally] : study.rates.by_category) {
    const faults::Tally& incidents = study.rates.incidents_by_category.at(category);
    Object row = WithRates({{"category", Name(category)}, {"errors", tally.count}}, tally, study.rates.exposure);
    row.push_back({"incidents", WithRates({{"count", incidents.count}}, incidents, study.rates.exposure)});
    by_category.emplace_back(std::move(row));
  }
  data.insert(
      data.end(),
      {{"xid_messages", totals[Code::Family::kXid].messages},
       {"xid_errors", errors(Code::Family::kXid)},
       {"sxid_messages", totals[Code::Family::kSxid].messages},
       {"sxid_errors", errors(Code::Family::kSxid)},
       {"fallen_off_without_xid", totals[Code::Family::kOffBus].errors},
       {"failures", WithRates({{"count", study.rates.failures.count}}, study.rates.failures, study.rates.exposure)},
       {"failure_errors",
        WithRates({{"count", study.rates.failure_errors.count}}, study.rates.failure_errors, study.rates.exposure)},
       {"by_code", rows[Code::Family::kXid]},
       {"by_sxid_code", rows[Code::Family::kSxid]},
       {"by_signature", rows[Code::Family::kSignature]},
       {"by_category", std::move(by_category)}});
}

}  // namespace

std::vector<std::size_t> LeadingIncidents(const FaultStudy& study, std::size_t most) {
  std::vector<std::size_t> order(study.incidents.size());
  std::iota(order.begin(), order.end(), 0);
  most = std::min(most, order.size());
  std::ranges::partial_sort(order, order.begin() + static_cast<std::ptrdiff_t>(most), std::less(), [&](std::size_t i) {
    return std::tuple(study.incidents[i].origin, -study.incidents[i].first, i);
  });
  order.resize(most);
  return order;
}

Object CodeFigures(const Code& code, const faults::CodeTally& tally, const faults::Rates& rates,
                   const FaultStudy& study) {
  const faults::XidFacts facts = code.Facts();
  const bool untold = study.has_timeless_messages && !rates.exposure.system_h;
  Object figures = WithRates({{"code", code.number},
                              {"label", code.Label()},
                              {"name", facts.name},
                              {"category", Name(facts.category)},
                              {"action", Name(facts.action)},
                              {"follows_another", facts.follows_another},
                              {"messages", tally.messages},
                              {"errors", untold ? Value() : Value(tally.errors)},
                              {"device_count", tally.devices}},
                             tally.rated, rates.exposure);
  figures.insert(figures.end(), {{"mean_persistence_s", tally.mean_persistence_s},
                                 {"median_persistence_s", tally.median_persistence_s},
                                 {"p95_persistence_s", tally.p95_persistence_s},
                                 {"max_persistence_s", tally.max_persistence_s}});
  return figures;
}

Object FaultData(const FaultRecords& records, const FaultStudy& study) {
  const faults::Observation& seen = study.observation;
  Object data = {{"fleet", Object{{"gpu_count", seen.gpus},
                                  {"node_count", seen.nodes},
                                  {"since", report::TimeOrNull(seen.since)},
                                  {"until", report::TimeOrNull(seen.until)},
                                  {"window_h", seen.exposure.system_h},
                                  {"gpu_hours", seen.exposure.gpu_h},
                                  {"logged_host_count", records.log.hosts.size()},
                                  {"coverage", seen.coverage},
                                  {"silent_hosts", seen.silent_hosts}}}};
  AddCounts(data, study);
  const faults::MemoryRecovery& memory = study.memory;
  data.insert(data.end(),
              {{"by_month", MonthData(study)},
               {"by_group", GroupData(study.groups)},
               {"propagation", PropagationData(study)},
               {"memory_recovery", Object{{"incident_count", memory.incidents},
                                          {"remapped", memory.remapped},
                                          {"remap_failed", memory.remap_failed},
                                          {"contained", memory.contained},
                                          {"uncontained", memory.uncontained},
                                          {"recovered_share", Share(memory.recovered, memory.incidents)},
                                          {"recovered_share_ci95", ShareInterval(memory.recovered, memory.incidents)}}},
               {"repeat_offenders", OffenderData(records, study)},
               {"incident_count", study.incidents.size()},
               {"incidents", IncidentData(records, study)},
               {"jobs", JobData(records, study)}});
  return data;
}

}  // namespace gputriage::views
