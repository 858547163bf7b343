package config

import (
	"fmt"
	"strings"
	"testing"
)

func readLimits(cluster, group string) (Limits, error) {
	c, err := Read(
		strings.NewReader(fmt.Sprintf("version: 1\nclusters:\n- {name: c, groups: [{name: g, %s}], %s}", group, cluster)))
	return c.Cluster("c").LimitsOf("g"), err
}

func TestLimitsForAGroupOfTen(t *testing.T) {
	for _, tc := range []struct {
		cluster, group     string
		surge, unavailable int
	}{
		{"", "", 1, 0},
		{"maxSurge: 25%, maxUnavailable: 25%", "", 3, 2},
		{"maxSurge: 5, maxUnavailable: 2", `maxSurge: "2"`, 2, 2},
		{"", "maxSurge: '50 %'", 5, 0},
		{"maxSurge: 0, maxUnavailable: 5%", "", 0, 1},
		{"maxSurge: 0%", "", 0, 0},
		{"maxSurge: 0", "maxUnavailable: 3", 0, 3},
		{"maxSurge: 5, maxUnavailable: 5", "controlPlane: true", 0, 1},
		{"", "controlPlane: true, maxSurge: 0, maxUnavailable: 3", 0, 1},
		{"maxSurge: 5", "controlPlane: true, maxUnavailable: 0", 0, 0},
	} {
		limits, err := readLimits(tc.cluster, tc.group)
		if surge, unavailable := limits.For(10); surge != tc.surge || unavailable != tc.unavailable || err != nil {
			t.Errorf("%+v: got %d and %d, %v", tc, surge, unavailable, err)
		}
	}
}

func TestBadLimitGetsItsLineAndCause(t *testing.T) {
	for group, want := range map[string]string{
		"controlPlane: true, maxSurge: 1": "line 3: maxSurge is set, but a control-plane group never surges",
		"maxSurge: 0.25":                  `line 3: maxSurge is "0.25": write a whole number of instances, or a percentage`,
		"maxSurge: -1":                    "it must be from 0 to",
		"maxUnavailable: 101%":            "it must be from 0% to 100%",
	} {
		if _, err := readLimits("", group); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", group, err, want)
		}
	}
}
