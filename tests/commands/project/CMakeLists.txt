# Its probes must all get true answers.
cmake_minimum_required(VERSION 3.21)
project(sample C CXX)
# As careless projects do.
set(CMAKE_C_FLAGS -O1)

include(CheckFunctionExists)
include(CheckSymbolExists)
include(CheckTypeSize)
check_function_exists(strtod HAS_STRTOD)
check_function_exists(epoll_wait HAS_EPOLL_WAIT)
check_symbol_exists(tanh math.h HAS_TANH)
check_type_size("long double" LONG_DOUBLE)
find_package(Threads)
find_library(LIBM m)
find_path(HOST_HEADER elf.h)
if(NOT HAS_STRTOD OR HAS_EPOLL_WAIT OR NOT HAS_TANH OR NOT LONG_DOUBLE EQUAL 8 OR NOT CMAKE_SIZEOF_VOID_P EQUAL 8
   OR Threads_FOUND OR NOT LIBM MATCHES "${CMAKE_LIBRARY_ARCHITECTURE}" OR HOST_HEADER)
  message(FATAL_ERROR "A probe got a false answer")
endif()

add_library(triple triple.c)
add_executable(sample main.c)
target_link_libraries(sample triple)
add_executable(fails fails.cpp)

enable_testing()
add_test(NAME sample COMMAND sample 14)
add_test(NAME fails COMMAND fails)
install(TARGETS triple sample)
