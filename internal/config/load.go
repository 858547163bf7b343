package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"time"

	"go.yaml.in/yaml/v3"
)

// settings is the file's shape. Values stay nodes until they are checked, so that a mistake has a line.
type settings struct {
	Version             yaml.Node      `yaml:"version"`
	Name                yaml.Node      `yaml:"name"`
	Mode                yaml.Node      `yaml:"mode"`
	Hooks               yaml.Node      `yaml:"hooks"`
	HookSenders         []yaml.Node    `yaml:"hookSenders"`
	AlarmTopic          yaml.Node      `yaml:"alarmTopic"`
	Notifications       []notification `yaml:"notifications"`
	WebhookConcurrency  yaml.Node      `yaml:"webhookConcurrency"`
	VPC                 *vpc           `yaml:"vpc"`
	Tags                yaml.Node      `yaml:"tags"`
	PermissionsBoundary yaml.Node      `yaml:"permissionsBoundary"`
	LogRetentionDays    yaml.Node      `yaml:"logRetentionDays"`
	DrainTimeout        yaml.Node      `yaml:"drainTimeout"`
	SurgeTimeout        yaml.Node      `yaml:"surgeTimeout"`
	WithdrawDelay       yaml.Node      `yaml:"withdrawDelay"`
	HeartbeatTimeout    yaml.Node      `yaml:"heartbeatTimeout"`
	DeregistrationDelay yaml.Node      `yaml:"deregistrationDelay"`
	VolumeDetachTimeout yaml.Node      `yaml:"volumeDetachTimeout"`
	ReadyTimeout        yaml.Node      `yaml:"readyTimeout"`
	Profiles            []profile      `yaml:"reservationProfiles"`
	Clusters            []cluster      `yaml:"clusters"`
}

// Load reads and checks a configuration file.
func Load(path string) (Config, error) {
	file, err := os.Open(path)
	if err != nil {
		return Config{}, err
	}
	defer file.Close()
	config, err := Read(file)
	if err != nil {
		return Config{}, fmt.Errorf("%s: %w", path, err)
	}
	return config, nil
}

// Read checks the text of a configuration file.
func Read(r io.Reader) (Config, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxFileSize+1))
	if err != nil {
		return Config{}, err
	}
	if len(data) > maxFileSize {
		return Config{}, errors.New("the file is larger than the limit of 1 MiB")
	}
	if err := checkSize(data); err != nil {
		return Config{}, err
	}
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	decoder.KnownFields(true)
	var file settings
	if err := decoder.Decode(&file); err != nil && !errors.Is(err, io.EOF) {
		return Config{}, inUsersWords(err)
	}
	for {
		var extra yaml.Node
		if err := decoder.Decode(&extra); errors.Is(err, io.EOF) {
			config, err := file.check()
			config.Text = data
			return config, err
		} else if err != nil || extra.Content[0].ShortTag() != "!!null" {
			return Config{}, errors.New("the file holds a second YAML document: remove the '---' between them")
		}
	}
}

func (s settings) check() (Config, error) {
	switch version := text(s.Version); {
	case version == "":
		return Config{}, fmt.Errorf("version is missing: add 'version: %d'", Version)
	case version != strconv.Itoa(Version):
		return Config{}, fmt.Errorf("line %d: version is %q, and this lifeboat reads only version %d",
			s.Version.Line, version, Version)
	}
	config := Default()
	var profilesErr, clustersErr error
	config.Profiles, profilesErr = checkProfiles(s.Profiles)
	config.Clusters, clustersErr = checkClusters(s.Clusters, config.Profiles)
	err := errors.Join(
		s.setDeployment(&config.Deployment),
		setDrainTimeout(&config.DrainTimeout, s.DrainTimeout),
		set(&config.SurgeTimeout, "surgeTimeout", s.SurgeTimeout, duration(time.Second, MaxHookWait)),
		set(&config.WithdrawDelay, "withdrawDelay", s.WithdrawDelay, optional(duration(0, MaxWithdrawDelay))),
		set(&config.HeartbeatTimeout, "heartbeatTimeout", s.HeartbeatTimeout,
			duration(MinHeartbeatTimeout, maxHeartbeatTimeout)),
		set(&config.DeregistrationDelay, "deregistrationDelay", s.DeregistrationDelay, optional(duration(0, MaxHookWait))),
		set(&config.VolumeDetachTimeout, "volumeDetachTimeout", s.VolumeDetachTimeout, duration(0, MaxHookWait)),
		set(&config.ReadyTimeout, "readyTimeout", s.ReadyTimeout, duration(time.Second, maxReadyTimeout)),
		profilesErr, clustersErr,
	)
	return config, err
}

func setDrainTimeout(target *time.Duration, node yaml.Node) error {
	return set(target, "drainTimeout", node, duration(time.Second, MaxHookWait))
}
