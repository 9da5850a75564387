#pragma once

#include <span>
#include <string_view>

#include "model/gpu_identity.h"
#include "model/holder.h"
#include "model/run_facts.h"
#include "model/sample.h"

namespace gputriage {

// What the labels of a series say about the use of its GPU.
struct SeriesUse {
  Holder holder;                 // empty for a free GPU
  bool on_kubernetes = false;    // it names a pod, if only the exporter's
  bool pod_is_exported = false;  // Prometheus renamed the workload's labels, so a plain `pod` is the exporter's
  bool is_selected = false;      // it was asked for by a holder's label
};

// Where a reader puts what it finds, in any order. The sink applies the time zone, --interval, --since and --until,
// and treats a physically impossible reading (DCGM's blank values among them) as missing.
class SampleSink {
 public:
  virtual ~SampleSink() = default;

  // `host` is empty where the data does not name one. These are slow enough to be worth caching in a hot loop.
  virtual DeviceId Gpu(std::string_view host, const GpuIdentity& gpu) = 0;
  virtual DeviceId Node(std::string_view host) = 0;
  // To be told of every labelled series, held or not. A sample that has a holder needs no readings.
  virtual HolderId Use(DeviceId /*device*/, const SeriesUse& /*use*/) { return 0; }
  // False where most names come only once, so that such a cache would only cost memory.
  virtual bool ExpectsNamesAgain() const { return true; }

  // The samples may be changed in place. May throw to stop the reader, which must let that pass.
  virtual void Add(std::span<Sample> samples) = 0;
  void AddOne(Sample sample) { Add({&sample, 1}); }

  // For what the file says about the run as a whole.
  RunFacts& Facts() { return facts_; }

 private:
  RunFacts facts_;
};

}  // namespace gputriage
