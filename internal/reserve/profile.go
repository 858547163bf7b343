package reserve

import (
	"fmt"
	"slices"
	"strings"
)

// A Field is the kubelet's setting that a reservation goes into.
type Field string

// The kubelet subtracts both from a node's capacity.
const (
	SystemReserved Field = "systemReserved"
	KubeReserved   Field = "kubeReserved"
)

// A Profile is a way to size reservations.
type Profile struct {
	Name  string
	Field Field
	// Own is nil in a built-in profile.
	Own *Scales
}

// Scales are a profile of the user's own.
type Scales struct {
	CPU     Scale[MilliCPU]
	Memory  Scale[Bytes]
	Storage Bytes
}

func (s Scales) of(size Size) Resources {
	return Resources{
		CPU: s.CPU.of(size.cpu(), size.MaxPods), Memory: s.Memory.of(size.Memory, size.MaxPods).Down(), Storage: s.Storage,
	}
}

// Static is what holds when autoSystemReserved is off.
func Static() Profile { return Profile{Name: "static", Field: SystemReserved} }

// DefaultProfile needs nothing that a machine cannot measure.
func DefaultProfile() Profile { return Profile{Name: "openshift", Field: SystemReserved} }

type builtIn struct {
	Profile
	formula func(Size) Resources
}

var builtIns = []builtIn{
	{DefaultProfile(), openShift},
	{Profile{Name: "openshift-4.20", Field: SystemReserved}, openShift420},
	{Profile{Name: "gke", Field: KubeReserved}, gke},
	{Profile{Name: "eks", Field: KubeReserved}, eks},
	{Profile{Name: "aks", Field: KubeReserved}, aks},
	{Static(), func(Size) Resources { return Resources{CPU: 500, Memory: Gi, Storage: Gi} }},
}

// BuiltIn lists the profiles that need no configuration.
func BuiltIn() []Profile {
	profiles := make([]Profile, len(builtIns))
	for i, b := range builtIns {
		profiles[i] = b.Profile
	}
	return profiles
}

// Find looks among the built-in profiles and the user's own, in any case of letters.
func Find(name string, own []Profile) (Profile, error) {
	var names []string
	for _, profile := range append(BuiltIn(), own...) {
		if strings.EqualFold(profile.Name, strings.TrimSpace(name)) {
			return profile, nil
		}
		names = append(names, profile.Name)
	}
	return Profile{}, fmt.Errorf("there is no such profile: use one of %s", strings.Join(names, ", "))
}

// CountsPods is whether the limit on pods changes the result.
func (p Profile) CountsPods() bool {
	few, many := Size{CPUs: 64, Memory: 256 * Gi, MaxPods: 1}, Size{CPUs: 64, Memory: 256 * Gi, MaxPods: maxPods}
	return p.of(few) != p.of(many)
}

func (p Profile) of(size Size) Resources {
	if p.Own != nil {
		return p.Own.of(size)
	}
	return builtIns[slices.IndexFunc(builtIns, func(b builtIn) bool { return b.Name == p.Name })].formula(size)
}
