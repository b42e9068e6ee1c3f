cmake_minimum_required(VERSION 3.16)
project(average LANGUAGES CXX)

find_package(rondo 0.1 REQUIRED COMPONENTS all_reduce)

add_executable(average main.cpp)
target_link_libraries(average PRIVATE rondo::all_reduce)
