package config

import (
	"slices"
	"strings"
	"testing"
	"time"
)

const estate = `version: 1
name: eu-1
tags: {team: platform, cost centre: 4711}
permissionsBoundary: arn:aws:iam::123456789012:policy/boundary
logRetentionDays: 90
deregistrationDelay: 0s
clusters:
  - name: blue
    reservationProfile: eks
    groups: [{name: small}, {name: large, reservationProfile: gke}]
`

func readText(t *testing.T, text string) Config {
	t.Helper()
	c, err := Read(strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestSettingsOfAnEstateAreReadAndTheirMistakesNamed(t *testing.T) {
	got := readText(t, estate)
	if got.Name != "eu-1" || !slices.Equal(got.Tags, []Tag{{"cost centre", "4711"}, {"team", "platform"}}) ||
		!strings.HasSuffix(got.PermissionsBoundary, "/boundary") || got.LogRetentionDays != 90 ||
		*got.DeregistrationDelay != time.Duration(0) {
		t.Errorf("got %+v", got)
	}
	for _, tc := range []struct{ from, to, want string }{
		{"eu-1", "EU 1", `line 2: name is "EU 1": write up to 32 lower-case`},
		{"team:", "aws:team:", `line 3: "aws:team" is no tag's key`},
		{"platform", "", `line 3: the tag team is ""`},
		{"cost centre", "team", "line 3: tags takes each key once"},
		{"{team: platform, cost centre: 4711}", "[team=platform]", "line 3: tags takes each key once, with its value"},
		{"policy/", "role/", "line 4: permissionsBoundary is"},
		{"Days: 90", "Days: 45", "line 5: logRetentionDays is \"45\": CloudWatch Logs takes only 1, 3, 5"},
		{"gke", "big", `line 10: reservationProfile is "big": there is no such profile`},
	} {
		_, err := Read(strings.NewReader(strings.Replace(estate, tc.from, tc.to, 1)))
		if err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("got %v, want %q", err, tc.want)
		}
	}
}

func TestGroupsOwnProfileHoldsForItAloneAndHasNodesRecordedAnew(t *testing.T) {
	cluster := readText(t, estate).Clusters[0]
	static := readText(t, estate+"    autoSystemReserved: false\n").Clusters[0]
	for group, want := range map[string]string{"small": "eks", "large": "gke", "not listed": "eks"} {
		if got := cluster.ReservationsOf(group).Profile.Name; got != want {
			t.Errorf("%s has %s", group, got)
		}
		if got := static.ReservationsOf(group).Profile.Name; got != "static" {
			t.Errorf("with autoSystemReserved off, %s has %s", group, got)
		}
	}
	plain := readText(t, strings.Replace(estate, ", reservationProfile: gke", "", 1)).Clusters[0]
	if plain.ReservationsFingerprint() == cluster.ReservationsFingerprint() {
		t.Error("the group's profile does not show in the fingerprint")
	}
}
