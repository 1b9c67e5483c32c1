# A toolchain file: builds for Windows on x86-64, from Linux. tools/wine.py uses it.

set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_SYSTEM_PROCESSOR AMD64)
# The win32 flavour of GCC 12 has no std::mutex.
set(CMAKE_CXX_COMPILER x86_64-w64-mingw32-g++-posix)
# So that the module needs none of mingw's own DLLs.
set(CMAKE_MODULE_LINKER_FLAGS_INIT -static)
