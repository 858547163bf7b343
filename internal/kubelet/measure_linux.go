package kubelet

import (
	"fmt"
	"os"
	"strings"
	"syscall"

	"k8s.io/utils/cpuset"

	"github.com/lifeboat-k8s/lifeboat/internal/reserve"
)

// Measure sees this machine as its kubelet will: all online CPUs, whichever this process may run on, and all usable
// memory. The disk is the one under /var/lib, where the kubelet keeps its files by default.
func Measure() (size reserve.Size, disk reserve.Bytes, err error) {
	online, err := os.ReadFile("/sys/devices/system/cpu/online")
	if err != nil {
		return size, 0, err
	}
	cpus, err := cpuset.Parse(strings.TrimSpace(string(online)))
	if err != nil {
		return size, 0, fmt.Errorf("reading the online CPUs: %w", err)
	}
	memory, err := os.ReadFile("/proc/meminfo")
	if err != nil {
		return size, 0, err
	}
	var kibibytes int64
	if _, err := fmt.Sscanf(string(memory), "MemTotal: %d kB", &kibibytes); err != nil {
		return size, 0, fmt.Errorf("reading MemTotal: %w", err)
	}
	var filesystem syscall.Statfs_t
	if err := syscall.Statfs("/var/lib", &filesystem); err != nil {
		return size, 0, fmt.Errorf("measuring /var/lib: %w", err)
	}
	return reserve.Size{
		CPUs: cpus.Size(), Memory: reserve.Bytes(kibibytes << 10),
	}, reserve.Bytes(filesystem.Blocks) * reserve.Bytes(filesystem.Frsize), nil
}
