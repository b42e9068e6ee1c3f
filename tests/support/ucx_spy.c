// An LD_PRELOAD library that prints the thread mode of each UCX worker that a process makes.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>

// These are the first two members of UCX's ucp_worker_params_t.
struct WorkerParameters {
  uint64_t field_mask;
  int thread_mode;
};

typedef int Create(void* context, const struct WorkerParameters* parameters, void* worker);

int ucp_worker_create(void* context, const struct WorkerParameters* parameters, void* worker) {
  static const char* const modes[] = {"single", "serialized", "multi"};
  fprintf(stderr, "UCX worker: %s\n", modes[parameters->thread_mode]);
  Create* create = (Create*)dlsym(dlopen("libucp.so.0", RTLD_LAZY), "ucp_worker_create");
  return create(context, parameters, worker);
}
