// Preloaded into every process under tools/drivers: starts it again with the drivers' own libc.
//
// The drivers need a newer libc than most systems have, and a libc works only with its own dynamic
// loader, which no environment variable can choose. So a process that the system's loader started
// replaces itself, before its main() has run. Its children inherit LD_PRELOAD and do the same.
//
// RELAUNCH_LIBRARIES is the folder with the loader and the libraries. RELAUNCH_PRELOAD is a library
// that needs them, or empty.
#define _GNU_SOURCE
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

static void fail(const char* what) {
    perror(what);
    _exit(127);
}

__attribute__((constructor)) static void relaunch(int argc, char** argv, char** environment) {
    // The kernel gives the address of the loader that it chose, and none if that is the program.
    if (!getauxval(AT_BASE)) return;

    const char* libraries = getenv("RELAUNCH_LIBRARIES");
    char* preload = getenv("RELAUNCH_PRELOAD");
    const char* users_path = getenv("LD_LIBRARY_PATH");
    if (!libraries || !preload) return;

    char program[PATH_MAX], *loader, *path;
    if (!realpath("/proc/self/exe", program)) fail("/proc/self/exe");
    if (asprintf(&loader, "%s/ld-linux-x86-64.so.2", libraries) < 0) fail("asprintf");
    // An empty entry would stand for the current folder.
    const char* format = users_path && *users_path ? "%s:%s" : "%s";
    if (asprintf(&path, format, libraries, users_path) < 0) fail("asprintf");

    // Python finds its virtual environment, and sys.executable, by argv[0].
    char* start[] = {loader,  "--library-path", path,    "--preload",
                     preload, "--argv0",        argv[0], program};
    char** arguments = malloc(sizeof start + argc * sizeof *argv);
    if (!arguments) fail("malloc");
    memcpy(mempcpy(arguments, start, sizeof start), argv + 1, argc * sizeof *argv);
    execve(loader, arguments, environment);
    fail(loader);
}
