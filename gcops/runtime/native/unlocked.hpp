// Letting go of Python's global lock, for as long as the interpreter can give it back.
#pragma once

#include <nanobind/nanobind.h>
#include <pthread.h>

#include <thread>

namespace gcops {

// Python ends a daemon thread that asks for the lock during its exit, which in C++ code aborts the
// process. So the exit first waits for all threads to hold the lock again, and then they keep it.
class Unlocked {
  public:
    Unlocked() {
        if (exiting_) return;
        ++threads_;
        state_ = PyEval_SaveThread();
    }

    ~Unlocked() {
        if (!state_) return;
        PyEval_RestoreThread(state_);
        --threads_;
    }

    Unlocked(const Unlocked&) = delete;

    static void watch_for_exit() {
        pthread_atfork(nullptr, nullptr, [] { threads_ = 0; });
        nanobind::module_::import_("atexit").attr("register")(nanobind::cpp_function([] {
            exiting_ = true;
            while (threads_ > 0) {
                nanobind::gil_scoped_release unlocked;
                std::this_thread::sleep_for(std::chrono::milliseconds(1));
            }
        }));
    }

  private:
    // The lock itself guards these two.
    static inline bool exiting_ = false;
    static inline size_t threads_ = 0;

    PyThreadState* state_ = nullptr;
};

}  // namespace gcops
