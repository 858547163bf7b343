package config

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/lifeboat-k8s/lifeboat/internal/reserve"
)

// version1 is a stored format: every later release must read it as this one does.
const version1 = `version: 1
drainTimeout: 1h
surgeTimeout: 90s
heartbeatTimeout: 2m
clusters:
  - name: blue
    groups:
      - name: workers
      - name: spot * (a/b)
  - name: green
`

var openShift = reserve.Policy{Profile: reserve.Profile{Name: "openshift", Field: "systemReserved"}}

var oneByOne = Limits{MaxSurge: Amount{Value: 1}}

func TestFileMeansTheSameHoweverItWasSaved(t *testing.T) {
	want := Config{
		Deployment:   Deployment{WebhookConcurrency: 500, LogRetentionDays: 30},
		DrainTimeout: time.Hour, SurgeTimeout: 90 * time.Second, HeartbeatTimeout: 2 * time.Minute,
		VolumeDetachTimeout: time.Minute, ReadyTimeout: 10 * time.Minute,
		Clusters: []Cluster{
			{
				Name: "blue", Groups: []Group{{Name: "workers", Limits: oneByOne}, {Name: "spot * (a/b)", Limits: oneByOne}},
				Reservations: openShift, Limits: oneByOne,
			},
			{Name: "green", Reservations: openShift, Limits: oneByOne},
		},
	}
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(version1)
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"clean":             version1,
		"Windows line ends": strings.ReplaceAll(version1, "\n", "\r\n"),
		"byte-order mark":   "\ufeff" + version1,
		"UTF-16":            utf16,
		"document markers":  "---\n" + version1 + "---\n",
		"an anchor and a merge": strings.Replace(strings.Replace(version1, "- name: blue", "- &first\n    name: blue", 1),
			"- name: green", "- {<<: *first, name: green, groups: []}", 1),
		"quoted version": strings.Replace(version1, "version: 1", `version: "1"`, 1),
	} {
		got, err := Read(strings.NewReader(text))
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func TestExampleStatesTheDefaults(t *testing.T) {
	example, err := Load("../../lifeboat.yaml")
	if err != nil {
		t.Fatal(err)
	}
	bare, err := Read(strings.NewReader("{version: 1, clusters: [{name: production}]}"))
	example.Clusters[0].Groups = nil
	if diff := cmp.Diff(bare, example); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
}

func TestMistakeGetsItsLineAndCause(t *testing.T) {
	for _, tc := range []struct{ from, to, want string }{
		{version1, "", "version is missing"},
		{"version: 1", "version: 2", `line 1: version is "2"`},
		{"1h", "30", `line 2: drainTimeout is "30": write a number and a unit`},
		{"1h", "-5m", `line 2: drainTimeout is "-5m": it must be`},
		{"2m", "10s", `line 4: heartbeatTimeout is "10s": it must be whole seconds from 30s`},
		{
			"surgeTimeout: 90s", "deregistrationDelay: -1s",
			`line 3: deregistrationDelay is "-1s": it must be whole seconds from 0s`,
		},
		{"surgeTimeout", "surgeTimout", "line 3: field surgeTimout is unknown"},
		{"surgeTimeout", "drainTimeout", `line 3: mapping key "drainTimeout" already defined at line 2`},
		{"- name: workers", "- workers", "line 8: found !!str `workers` in place of '- name: GROUP'"},
		{"name: workers", "name:", "group 1 of cluster 1 has no name"},
		{"name: workers", "name: arn:aws:x", `line 8: "arn:aws:x" is no group name`},
		{"name: green", "name: blue", `line 10: cluster "blue" is already listed on line 6`},
		{"name: green", "{name: green, groups: [name: workers]}", `line 10: group "workers" is already listed on line 8`},
		{"name: green\n", "name: green\n---\nversion: 1\n", "second YAML document"},
		{
			"  - name: blue", "\t- name: blue", "line 6: found character that cannot start anything in YAML: indent with spaces",
		},
		{"version: 1", "```yaml\nversion: 1", "line 1: found character that cannot start"},
		{version1, "version: 1", "clusters is empty"},
		{"1h", "1h #" + strings.Repeat("x", maxFileSize), "larger than the limit"},
	} {
		_, err := Read(strings.NewReader(strings.Replace(version1, tc.from, tc.to, 1)))
		if err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("got %v, want %q", err, tc.want)
		}
	}
}

func TestDrainTimeoutOfAGroupOverridesItsClustersAndTheFiles(t *testing.T) {
	got, err := Read(strings.NewReader(`{version: 1, drainTimeout: 5m, clusters: [
  {name: a, drainTimeout: 1h, groups: [{name: jobs, drainTimeout: 6h}, {name: web}]},
  {name: b, groups: [{name: api}]}]}`))
	if err != nil {
		t.Fatal(err)
	}
	for _, tc := range []struct {
		cluster, group string
		want           time.Duration
	}{{"a", "jobs", 6 * time.Hour}, {"a", "web", time.Hour}, {"a", "tagged", time.Hour}, {"b", "api", 5 * time.Minute}} {
		if timeout := got.DrainTimeoutOf(tc.cluster, tc.group); timeout != tc.want {
			t.Errorf("%+v: got %v", tc, timeout)
		}
	}
}
