package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

const maxFileSize = 1 << 20

// The file's shape. Values stay nodes until they are checked, so that a mistake has a line.
type (
	settings struct {
		Version             yaml.Node `yaml:"version"`
		DrainTimeout        yaml.Node `yaml:"drainTimeout"`
		SurgeTimeout        yaml.Node `yaml:"surgeTimeout"`
		HeartbeatTimeout    yaml.Node `yaml:"heartbeatTimeout"`
		DeregistrationDelay yaml.Node `yaml:"deregistrationDelay"`
		VolumeDetachTimeout yaml.Node `yaml:"volumeDetachTimeout"`
		Clusters            []cluster `yaml:"clusters"`
	}
	cluster struct {
		Name   yaml.Node `yaml:"name"`
		Groups []group   `yaml:"groups"`
	}
	group struct {
		Name yaml.Node `yaml:"name"`
	}
)

var (
	clusterName = regexp.MustCompile(`^[0-9A-Za-z][0-9A-Za-z_-]{0,99}$`)
	// Auto Scaling takes printable ASCII, except the colon.
	groupName = regexp.MustCompile(`^[ -9;-~]{1,255}$`)

	inUsersWords = strings.NewReplacer(
		"yaml: unmarshal errors:\n  ", "", "yaml: ", "",
		"not found in type config.settings", "is unknown: use version, drainTimeout, surgeTimeout, heartbeatTimeout, deregistrationDelay, volumeDetachTimeout or clusters",
		"not found in type config.cluster", "is unknown: a cluster has name and groups",
		"not found in type config.group", "is unknown: a group has name",
		"cannot start any token", "cannot start anything in YAML: indent with spaces, not tabs, and quote a value that starts with a symbol",
		"cannot unmarshal", "found",
		"into config.settings", "in place of settings such as 'version: 1'",
		"into []config.cluster", "in place of a list of '- name: CLUSTER'",
		"into config.cluster", "in place of '- name: CLUSTER'",
		"into []config.group", "in place of a list of '- name: GROUP'",
		"into config.group", "in place of '- name: GROUP'",
	)
)

// Load reads and checks a configuration file.
func Load(path string) (Config, error) {
	file, err := os.Open(path)
	if err != nil {
		return Config{}, err
	}
	defer file.Close()
	config, err := read(file)
	if err != nil {
		return Config{}, fmt.Errorf("%s: %w", path, err)
	}
	return config, nil
}

func read(r io.Reader) (Config, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxFileSize+1))
	if err != nil {
		return Config{}, err
	}
	if len(data) > maxFileSize {
		return Config{}, errors.New("the file is larger than the limit of 1 MiB")
	}
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	decoder.KnownFields(true)
	var file settings
	if err := decoder.Decode(&file); err != nil && !errors.Is(err, io.EOF) {
		return Config{}, errors.New(inUsersWords.Replace(err.Error()))
	}
	for {
		var extra *struct{}
		if err := decoder.Decode(&extra); errors.Is(err, io.EOF) {
			return file.check()
		} else if err != nil || extra != nil {
			return Config{}, errors.New("the file holds a second YAML document: remove the '---' between them")
		}
	}
}

func (s settings) check() (Config, error) {
	switch version := text(s.Version); {
	case version == "":
		return Config{}, fmt.Errorf("version is missing: add 'version: %d'", Version)
	case version != strconv.Itoa(Version):
		return Config{}, fmt.Errorf("line %d: version is %q, and this lifeboat reads only version %d", s.Version.Line, version, Version)
	}
	config := Default()
	var clustersErr error
	config.Clusters, clustersErr = checkClusters(s.Clusters)
	err := errors.Join(
		setDuration(&config.DrainTimeout, "drainTimeout", s.DrainTimeout, time.Second, MaxHookWait),
		setDuration(&config.SurgeTimeout, "surgeTimeout", s.SurgeTimeout, time.Second, MaxHookWait),
		setDuration(&config.HeartbeatTimeout, "heartbeatTimeout", s.HeartbeatTimeout, MinHeartbeatTimeout, maxHeartbeatTimeout),
		setDuration(&config.DeregistrationDelay, "deregistrationDelay", s.DeregistrationDelay, 0, MaxHookWait),
		setDuration(&config.VolumeDetachTimeout, "volumeDetachTimeout", s.VolumeDetachTimeout, 0, MaxHookWait),
		clustersErr,
	)
	return config, err
}

func setDuration(target *time.Duration, field string, node yaml.Node, least, most time.Duration) error {
	if node.IsZero() {
		return nil
	}
	value, err := time.ParseDuration(text(node))
	switch {
	case err != nil:
		return fmt.Errorf("line %d: %s is %q: write a number and a unit, such as 90s, 30m or 2h", node.Line, field, text(node))
	case value < least || value > most || value%time.Second != 0:
		return fmt.Errorf("line %d: %s is %s: it must be whole seconds from %s to %s", node.Line, field, text(node), least, most)
	}
	*target = value
	return nil
}

func checkClusters(entries []cluster) ([]Cluster, error) {
	if len(entries) == 0 {
		return nil, errors.New("clusters is empty: list at least one, as '- name: CLUSTER'")
	}
	clusters := names{kind: "cluster", valid: clusterName, rule: "up to 100 letters, digits, '-' and '_'", lines: map[string]int{}}
	groups := names{kind: "group", valid: groupName, rule: "up to 255 ASCII characters, with no colon", lines: map[string]int{}}
	checked := make([]Cluster, len(entries))
	for i, entry := range entries {
		checked[i].Name = clusters.add(entry.Name, fmt.Sprintf("cluster %d", i+1))
		for j, g := range entry.Groups {
			name := groups.add(g.Name, fmt.Sprintf("group %d of cluster %d", j+1, i+1))
			checked[i].Groups = append(checked[i].Groups, Group{Name: name})
		}
	}
	return checked, errors.Join(append(clusters.problems, groups.problems...)...)
}

// names collects the names of one kind of thing, which must be valid and unique.
type names struct {
	kind, rule string
	valid      *regexp.Regexp
	lines      map[string]int
	problems   []error
}

func (n *names) add(node yaml.Node, position string) string {
	name := text(node)
	switch first, repeated := n.lines[name]; {
	case name == "":
		n.problems = append(n.problems, fmt.Errorf("%s has no name", position))
	case !n.valid.MatchString(name):
		n.problems = append(n.problems, fmt.Errorf("line %d: %+q is no %s name: use %s", node.Line, name, n.kind, n.rule))
	case repeated:
		n.problems = append(n.problems, fmt.Errorf("line %d: %s %q is already listed on line %d", node.Line, n.kind, name, first))
	default:
		n.lines[name] = node.Line
	}
	return name
}

// text is a scalar as it was typed, quoted or not, and empty for anything else.
func text(node yaml.Node) string {
	var value string
	if node.IsZero() || node.Decode(&value) != nil {
		return ""
	}
	return strings.TrimSpace(value)
}
