package config

import (
	"fmt"
	"strings"
	"testing"

	"github.com/lifeboat-k8s/lifeboat/internal/reserve"
)

// withReservations is a stored format, as version1 is.
const withReservations = `version: 1
readyTimeout: 4m
reservationProfiles:
  - name: dense
    field: kubeReserved
    cpu:
      base: 100m
      tiers:
        - {upTo: 4, reserve: 2%}
        - {reserve: 0.5%}
    memory:
      base: 256Mi
      perPod: 8Mi
      tiers:
        - {upTo: 16 GB, reserve: 10%}
    ephemeralStorage: 2Gi
clusters:
  - {name: own, reservationProfile: dense, maxPods: "100", waitForReady: yes}
  - {name: fixed, reservationProfile: gke, autoSystemReserved: false, launchHook: true}
  - {name: plain, reservationProfile: EKS}
`

func TestEachClusterSizesItsNodesItsOwnWay(t *testing.T) {
	config, err := Read(strings.NewReader(withReservations))
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{
		// 100m + 2% of 4 + 0.5% of 12, and 256Mi + 100 × 8Mi + 10% of 16Gi.
		"own":      "{{240m 2694Mi 2Gi} dense kubeReserved} hook=true wait=true",
		"fixed":    "{{500m 1Gi 1Gi} static systemReserved} hook=true wait=false",
		"plain":    "{{110m 2829Mi 1Gi} eks kubeReserved} hook=false wait=false",
		"unlisted": "{{500m 4Gi 1Gi} openshift systemReserved} hook=false wait=false",
	} {
		c := config.Cluster(name)
		r, err := c.Reservations.Reserve(reserve.Size{CPUs: 16, Memory: 64 * reserve.Gi, MaxPods: 234})
		if got := fmt.Sprintf("%v hook=%v wait=%v", r, c.LaunchHook, c.WaitForReady); got != want || err != nil {
			t.Errorf("%s: got %s, %v, want %s", name, got, err, want)
		}
	}
	if config.ReadyTimeout.String() != "4m0s" {
		t.Errorf("readyTimeout is %s", config.ReadyTimeout)
	}
}

func TestMistakeInAReservationGetsItsLineAndCause(t *testing.T) {
	for _, tc := range []struct{ from, to, want string }{
		{"4m", "2h", `line 2: readyTimeout is "2h": it must be`},
		{"name: dense", "name: gke", `line 4: the profile name "gke" is built in`},
		{"name: dense", "name: $(reboot)", `line 4: "$(reboot)" is no profile name`},
		{"field: kubeReserved", "field: kube", `line 5: field is "kube": write systemReserved or kubeReserved`},
		{"    field: kubeReserved\n", "", "profile 1 has no field"},
		{"base: 100m", "basis: 100m", "line 7: field basis is unknown: did you mean base?"},
		{"- {reserve: 0.5%}", "- 0.5%", "line 10: found !!str `0.5%` in place of '- {upTo: SIZE"},
		{"{upTo: 4, ", "{", "line 9: this tier has no upTo"},
		{"{reserve: 0.5%}", "{upTo: 2, reserve: 1%}", `line 10: upTo is "2": it must be above 4`},
		{"upTo: 4", "upTo: 0", `line 9: upTo is "0": it must be above 0`},
		{", reserve: 2%", "", "tier 1 of the cpu of profile 1 lacks its share"},
		{"2%", "0.02", `line 9: reserve is "0.02": write a percentage`},
		{"256Mi", "256", `line 12: base is "256": it has no unit`},
		{"8Mi", "-8Mi", `line 13: perPod is "-8Mi": it must not be negative`},
		{"clusters:", "  - {name: bare, field: kubeReserved}\nclusters:", "the memory of profile 2 is missing"},
		{
			"Profile: gke", "Profile: gce",
			`line 19: reservationProfile is "gce": there is no such profile: ` +
				`use one of openshift, openshift-4.20, gke, eks, aks, static, dense`,
		},
		{`"100"`, "0", `line 18: maxPods is "0"`},
		{"Reserved: false", "Reserved: never", `line 19: autoSystemReserved is "never": write true or false`},
		{"yes}", "yes, launchHook: false}", "line 18: launchHook is off, but waitForReady"},
		{
			"EKS}", "EKS, groups: [{name: a, autoSystemReserved: false}]}",
			"line 20: field autoSystemReserved is unknown: it belongs to a cluster, not to a group",
		},
	} {
		_, err := Read(strings.NewReader(strings.Replace(withReservations, tc.from, tc.to, 1)))
		if err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("got %v, want %q", err, tc.want)
		}
	}
}
