package kubelet

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/reserve"
)

// A Result is how a node compares with a profile. The words are part of the check's JSON.
type Result string

// The results.
const (
	Enough    Result = "enough"
	TooLittle Result = "too-little"
	// Unknown: the node reports no size, or is too small for the profile.
	Unknown Result = "unknown"
)

// A Finding is one node's.
type Finding struct {
	Result           Result
	Reserved, Wanted reserve.Resources
	Reason           string
}

// Check goes by capacity minus allocatable, which holds both reservations and the eviction threshold.
func Check(node *corev1.Node, policy reserve.Policy) Finding {
	capacity, allocatable := resourcesOf(node.Status.Capacity), resourcesOf(node.Status.Allocatable)
	if capacity.CPU == 0 || capacity.Memory == 0 {
		return Finding{Result: Unknown, Reason: "it has not reported its size"}
	}
	f := Finding{Reserved: reserve.Resources{
		CPU: capacity.CPU - allocatable.CPU, Memory: capacity.Memory - allocatable.Memory - hugePages(node),
		Storage: capacity.Storage - allocatable.Storage,
	}}
	wanted, err := policy.Reserve(reserve.Size{
		CPUs: int(node.Status.Capacity.Cpu().Value()), Memory: capacity.Memory,
		MaxPods: int(node.Status.Capacity.Pods().Value()),
	})
	if err != nil {
		f.Result, f.Reason = Unknown, err.Error()
		return f
	}
	f.Wanted = wanted.Resources
	var short []string
	if gap := f.Wanted.CPU - f.Reserved.CPU; gap > 0 {
		short = append(short, fmt.Sprint(gap, " of cpu"))
	}
	if gap := f.Wanted.Memory - f.Reserved.Memory; gap > 0 {
		short = append(short, fmt.Sprint(gap.Up(), " of memory"))
	}
	// A kubelet can be told not to account for storage.
	if gap := f.Wanted.Storage - f.Reserved.Storage; gap > 0 && capacity.Storage > 0 {
		short = append(short, fmt.Sprint(gap.Up(), " of ephemeral-storage"))
	}
	if f.Result = Enough; short != nil {
		f.Result, f.Reason = TooLittle, "it lacks "+strings.Join(short, ", ")
	}
	return f
}

// hugePages are taken from allocatable memory too, but no daemon can use them.
func hugePages(node *corev1.Node) (total reserve.Bytes) {
	for name, amount := range node.Status.Capacity {
		if strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix) {
			total += reserve.Bytes(amount.Value())
		}
	}
	return total
}
