#pragma once

#include <map>
#include <string>

#include "base/error.h"
#include "io/descriptor.h"

namespace gputriage::live {

class ControllerIsRunning : public SystemError {
 public:
  using SystemError::SystemError;
};

// Makes one process of this machine the owner of a state folder and of devices, until it ends in any way.
class Locks {
 public:
  // Creates the state folder. Throws SystemError while another process has it.
  Locks(const std::string& state_dir, std::string lock_dir);

  // Throws SystemError while another controller has the device, or died and has not yet restored it.
  void Take(const std::string& device);

 private:
  std::string state_dir_;
  std::string lock_dir_;
  std::map<std::string, io::Descriptor> held_;  // by path
};

}  // namespace gputriage::live
