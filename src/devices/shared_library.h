#pragma once

#include <dlfcn.h>

#include <optional>
#include <string>

namespace gputriage::devices {

// A vendor library that is loaded at run time. It is never unloaded: drivers leave threads and exit handlers behind.
class SharedLibrary {
 public:
  // `name` is found as the dynamic loader finds any library. On failure, `why_not` is the loader's message.
  static std::optional<SharedLibrary> Open(const std::string& name, std::string& why_not) {
    void* handle = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle != nullptr) return SharedLibrary(handle);
    const char* message = dlerror();  // NOLINT(concurrency-mt-unsafe): glibc keeps it for each thread
    why_not = message != nullptr ? message : name;
    return std::nullopt;
  }

  // Sets `function` to the symbol, or to null where this version of the library lacks it.
  template <typename Function>
  bool Bind(const char* symbol, Function*& function) const {
    function = reinterpret_cast<Function*>(dlsym(handle_, symbol));
    return function != nullptr;
  }

 private:
  explicit SharedLibrary(void* handle) : handle_(handle) {}

  void* handle_;
};

}  // namespace gputriage::devices
