package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

const maxFileSize = 1 << 20

// settings is the file's shape. Values stay nodes until they are checked, so that a mistake has a line.
type settings struct {
	Version             yaml.Node `yaml:"version"`
	DrainTimeout        yaml.Node `yaml:"drainTimeout"`
	SurgeTimeout        yaml.Node `yaml:"surgeTimeout"`
	HeartbeatTimeout    yaml.Node `yaml:"heartbeatTimeout"`
	DeregistrationDelay yaml.Node `yaml:"deregistrationDelay"`
	VolumeDetachTimeout yaml.Node `yaml:"volumeDetachTimeout"`
	ReadyTimeout        yaml.Node `yaml:"readyTimeout"`
	Profiles            []profile `yaml:"reservationProfiles"`
	Clusters            []cluster `yaml:"clusters"`
}

// inUsersWords takes Go's types out of the decoder's messages.
var inUsersWords = strings.NewReplacer(slices.Concat(
	[]string{
		"yaml: unmarshal errors:\n  ", "", "yaml: ", "", "cannot unmarshal", "found",
		"cannot start any token", "cannot start anything in YAML: indent with spaces, not tabs, and quote a value that starts with a symbol",
	},
	wordsFor[settings]("the top level", "settings such as 'version: 1'"),
	wordsFor[cluster]("a cluster", "'- name: CLUSTER'"),
	wordsFor[group]("a group", "'- name: GROUP'"),
	wordsFor[profile]("a profile", "'- name: PROFILE'"),
	wordsFor[scale]("a profile's cpu or memory", "'base: AMOUNT' or 'tiers:'"),
	wordsFor[tier]("a tier", "'- {upTo: SIZE, reserve: 5%}'"),
)...)

func wordsFor[T any](noun, example string) []string {
	shape := reflect.TypeFor[T]()
	var keys []string
	for field := range shape.Fields() {
		keys = append(keys, field.Tag.Get("yaml"))
	}
	return []string{
		"not found in type " + shape.String(), "is unknown: " + noun + " has " + strings.Join(keys, ", "),
		"into []" + shape.String(), "in place of a list of " + example,
		"into " + shape.String(), "in place of " + example,
	}
}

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
	var profilesErr, clustersErr error
	config.Profiles, profilesErr = checkProfiles(s.Profiles)
	config.Clusters, clustersErr = checkClusters(s.Clusters, config.Profiles)
	err := errors.Join(
		set(&config.DrainTimeout, "drainTimeout", s.DrainTimeout, duration(time.Second, MaxHookWait)),
		set(&config.SurgeTimeout, "surgeTimeout", s.SurgeTimeout, duration(time.Second, MaxHookWait)),
		set(&config.HeartbeatTimeout, "heartbeatTimeout", s.HeartbeatTimeout, duration(MinHeartbeatTimeout, maxHeartbeatTimeout)),
		set(&config.DeregistrationDelay, "deregistrationDelay", s.DeregistrationDelay, duration(0, MaxHookWait)),
		set(&config.VolumeDetachTimeout, "volumeDetachTimeout", s.VolumeDetachTimeout, duration(0, MaxHookWait)),
		set(&config.ReadyTimeout, "readyTimeout", s.ReadyTimeout, duration(time.Second, maxReadyTimeout)),
		profilesErr, clustersErr,
	)
	return config, err
}
