//go:build !linux

package kubelet

import (
	"errors"

	"github.com/lifeboat-k8s/lifeboat/internal/reserve"
)

// Measure works on Linux alone.
func Measure() (size reserve.Size, disk reserve.Bytes, err error) {
	return size, 0, errors.New("only a Linux machine can be measured: pass --cpus and --memory")
}
