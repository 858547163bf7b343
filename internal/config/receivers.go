package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// maxReceivers keeps a drain's messages within one call to SQS.
const maxReceivers = 9

// A Receiver is told of drains.
type Receiver struct {
	Kind ReceiverKind
	// Target is a topic's ARN, or else the name or ARN of the secret that holds the URL.
	Target string
	// OnlyTrouble leaves out the drains that hurt no workload, and were not held up.
	OnlyTrouble bool
}

// A ReceiverKind is also the key that gives its Target.
type ReceiverKind string

// The kinds of receiver.
const (
	Slack       ReceiverKind = "slackSecret"
	JSONWebhook ReceiverKind = "webhookSecret"
	Topic       ReceiverKind = "topic"
)

// Key names the receiver in a queued record, and in the log.
func (r Receiver) Key() string { return string(r.Kind) + " " + r.Target }

type notification struct {
	Slack   yaml.Node `yaml:"slackSecret"`
	Webhook yaml.Node `yaml:"webhookSecret"`
	Topic   yaml.Node `yaml:"topic"`
	Drains  yaml.Node `yaml:"drains"`
}

func setReceivers(target *[]Receiver, entries []notification) error {
	if len(entries) > maxReceivers {
		return errors.New(at(entries[maxReceivers], fmt.Sprintf("notifications lists more than %d", maxReceivers)))
	}
	var problems []error
	for _, entry := range entries {
		r, err := entry.check()
		if err == nil && slices.ContainsFunc(*target, func(known Receiver) bool { return known.Key() == r.Key() }) {
			err = errors.New(at(entry, r.Key()+" is already listed"))
		}
		problems, *target = append(problems, err), append(*target, r)
	}
	return errors.Join(problems...)
}

func (n notification) check() (r Receiver, _ error) {
	var given []yaml.Node
	for kind, node := range map[ReceiverKind]yaml.Node{Slack: n.Slack, JSONWebhook: n.Webhook, Topic: n.Topic} {
		if !node.IsZero() {
			r.Kind, given = kind, append(given, node)
		}
	}
	parse := secretName
	switch {
	case len(given) != 1:
		return r, errors.New(at(n, "a notification takes one of slackSecret, webhookSecret and topic: "+
			"begin each with '- '"))
	case strings.Contains(text(given[0]), "://"):
		// The usual message would copy the URL into a build's log.
		return r, fmt.Errorf("line %d: %s is a URL, which is a secret: store it in Secrets Manager, "+
			"and give that secret's name as slackSecret or webhookSecret", given[0].Line, r.Kind)
	case r.Kind == Topic:
		parse = topicName
	}
	err := errors.Join(set(&r.Target, string(r.Kind), given[0], parse),
		set(&r.OnlyTrouble, "drains", n.Drains, either("all", "trouble")))
	return r, err
}
