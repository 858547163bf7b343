package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// watchMemory follows this process's descendants of the given names.
// peak ends that, and gives the largest one's in megabytes.
func watchMemory(programs []string) (peak func() float64) {
	stop, result := make(chan struct{}), make(chan float64)
	go func() {
		most := 0.0
		// A look at a hundred processes must not take much from them.
		var took time.Duration
		for stopped := false; !stopped; {
			select {
			case <-stop:
				stopped = true
			case <-time.After(max(500*time.Millisecond, 50*took)):
			}
			began := time.Now()
			most = max(most, largest("self", programs))
			took = time.Since(began)
		}
		result <- most
	}()
	return func() float64 { close(stop); return <-result }
}

// largest reads the kernel's own high-water marks. A process that has just gone counts for nothing.
func largest(pid string, programs []string) (most float64) {
	status, _ := os.ReadFile(filepath.Join("/proc", pid, "status"))
	name, _, _ := strings.Cut(strings.TrimPrefix(string(status), "Name:\t"), "\n")
	if _, mark, found := strings.Cut(string(status), "VmHWM:"); found && slices.Contains(programs, name) {
		_, _ = fmt.Sscan(mark, &most)
		return most * 1024 / 1e6
	}
	if pid != "self" && name != "aws-lambda-rie" {
		return 0
	}
	for _, child := range childrenOf(pid) {
		most = max(most, largest(child, programs))
	}
	return most
}
