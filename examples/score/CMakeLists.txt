cmake_minimum_required(VERSION 3.16)
project(score LANGUAGES CXX)

find_package(rondo REQUIRED COMPONENTS scorer)
find_package(Threads REQUIRED)
add_executable(score main.cpp)
target_link_libraries(score PRIVATE rondo::scorer Threads::Threads)
