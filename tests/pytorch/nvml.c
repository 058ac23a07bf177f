// A stand-in for the driver's NVML, with two GPUs. The prototypes are those of nvml.h.
#include <stdio.h>
#include <string.h>

typedef struct {
  const char* uuid;
  unsigned long long millijoules;
  unsigned clock;
} Gpu;

enum { kSuccess, kUninitialized, kInvalidArgument, kNotSupported, kNotFound = 6 };

static Gpu gpus[] = {{"GPU-old", 0, 1245}, {"GPU-new", 7000000000500, 1755}};
static int initialised;

int nvmlInit_v2(void) { return initialised = 1, kSuccess; }
const char* nvmlErrorString(int status) { return status == kNotFound ? "Not Found" : "Unknown Error"; }
int nvmlSystemGetDriverVersion(char* version, unsigned length) { return snprintf(version, length, "580.1"), kSuccess; }

int nvmlDeviceGetHandleByUUID(const char* uuid, Gpu** gpu) {
  if (!initialised) return kUninitialized;
  for (*gpu = gpus; *gpu < gpus + 2; ++*gpu) {
    if (strcmp((*gpu)->uuid, uuid) == 0) return kSuccess;
  }
  return kNotFound;
}

int nvmlDeviceGetClockInfo(Gpu* gpu, int type, unsigned* clock) {
  *clock = gpu->clock;
  return type == 1 ? kSuccess : kInvalidArgument;
}

int nvmlDeviceGetMaxClockInfo(Gpu* gpu, int type, unsigned* clock) {
  *clock = gpu->clock + 225;
  return type == 1 ? kSuccess : kInvalidArgument;
}

int nvmlDeviceGetTotalEnergyConsumption(Gpu* gpu, unsigned long long* millijoules) {
  *millijoules = gpu->millijoules;
  return gpu->millijoules ? kSuccess : kNotSupported;
}
