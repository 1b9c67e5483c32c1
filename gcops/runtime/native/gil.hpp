// Releases the GIL for a scope, in a way that is safe while the interpreter exits.
#pragma once

#include <nanobind/nanobind.h>

#include <chrono>
#include <thread>

#include "system.hpp"

namespace gcops {

// During its exit, Python ends any daemon thread that asks for the GIL, which in C++ code aborts
// the process. So an exit handler waits for these scopes to end, and later ones keep the GIL.
class GilRelease {
  public:
    GilRelease() {
        if (exiting_) return;
        ++threads_;
        state_ = PyEval_SaveThread();
    }

    ~GilRelease() {
        if (!state_) return;
        PyEval_RestoreThread(state_);
        --threads_;
    }

    GilRelease(const GilRelease&) = delete;

    static void watch_for_exit() {
        after_fork([] { threads_ = 0; });
        nanobind::module_::import_("atexit").attr("register")(nanobind::cpp_function([] {
            exiting_ = true;
            while (threads_ > 0) {
                nanobind::gil_scoped_release released;
                std::this_thread::sleep_for(std::chrono::milliseconds(1));
            }
        }));
    }

  private:
    // The GIL guards these two.
    static inline bool exiting_ = false;
    static inline size_t threads_ = 0;

    PyThreadState* state_ = nullptr;
};

}  // namespace gcops
