// Stands in for libcuda.so.1 and libnvidia-ml.so.1, as far as finding and watching the GPUs takes.
// FAKE_CUDA, FAKE_STATUS, FAKE_GPUS and FAKE_CAPABILITY set what it says.
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int setting(const char *name, int otherwise) {
  return getenv(name) ? atoi(getenv(name)) : otherwise;
}

// As in CUDA, the first entry that names no GPU ends the list.
static int visible(void) {
  int present = setting("FAKE_GPUS", 2), count = 0;
  if (!getenv("CUDA_VISIBLE_DEVICES")) return present;
  char *list = strdup(getenv("CUDA_VISIBLE_DEVICES"));
  for (char *entry = strtok(list, ","); entry; entry = strtok(NULL, ","), count++)
    if (entry[0] < '0' || entry[0] >= '0' + present) break;
  free(list);
  return count;
}

int cuInit(unsigned flags) {
  if (setting("FAKE_CRASH", 0)) raise(SIGKILL);
  if (setting("FAKE_HANG", 0)) sleep(600);
  return setting("FAKE_STATUS", visible() ? 0 : 100);
}
int cuDriverGetVersion(int *version) { return *version = setting("FAKE_CUDA", 13000), 0; }
int cuDeviceGetCount(int *count) { return *count = visible(), 0; }
int cuDeviceGet(int *device, int index) { return *device = index, 0; }
int cuDeviceGetName(char *name, int size, int device) {
  return snprintf(name, size, "Fake %d", device), 0;
}
int cuDeviceGetPCIBusId(char *bus, int size, int device) {
  return snprintf(bus, size, "0000:%02d:00.0", 17 + device), 0;
}
int cuDeviceGetUuid_v2(char *uuid, int device) { return uuid[15] = 1 + device, 0; }
int cuDeviceGetAttribute(int *value, int attribute, int device) {
  int capability = setting("FAKE_CAPABILITY", 90);
  return *value = attribute == 75 ? capability / 10 : attribute == 76 ? capability % 10 : -1, 0;
}
int cuGetErrorString(int status, const char **text) { return *text = "something is amiss", 0; }

// A GPU's handle is its bus number, and that many MiB of it are in use.
int nvmlInitWithFlags(unsigned flags) { return 0; }
int nvmlDeviceGetHandleByPciBusId_v2(const char *bus, long *handle) {
  return *handle = atoi(bus + 5), 0;
}
int nvmlDeviceGetMemoryInfo(long handle, unsigned long long *total_free_used) {
  return total_free_used[2] = handle << 20, setting("FAKE_NVML_STATUS", 0);
}
