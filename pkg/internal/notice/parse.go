package notice

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
)

// Limits far above real use. SQS carries 1 MiB a message, and Lambda 6 MiB a batch.
const (
	MaxSize  = 16 << 20
	maxDepth = 10
)

var instanceID = regexp.MustCompile(`^i-[0-9A-Za-z-]{1,64}$`)

// IsInstanceID guards EC2's filters, where '*' and '?' would match other instances.
func IsInstanceID(id string) bool { return instanceID.MatchString(id) }

// message has the fields that tell the shapes apart, and those of the wrappers.
type message struct {
	// Lambda's batch, the output of `aws sqs receive-message`, and their entries.
	Records  []json.RawMessage
	Messages []json.RawMessage
	Body     *string
	SNS      json.RawMessage

	// An SNS envelope.
	Type    string
	Message *string

	DetailType          string `json:"detail-type"`
	LifecycleTransition string
	Event               string
	JobVersion          json.RawMessage `json:"lifeboatJob"`
	LaunchVersion       json.RawMessage `json:"lifeboatLaunch"`
}

// Parse reads a message body, or a file of them. It returns the notices of every readable
// part, even together with an error, so that one bad record does not harm its neighbours.
func Parse(data []byte) ([]Notice, error) {
	if len(data) > MaxSize {
		return nil, fmt.Errorf("larger than the limit of %d MiB", MaxSize>>20)
	}
	return parseText(data, 0)
}

func parseText(data []byte, depth int) ([]Notice, error) {
	var values []json.RawMessage
	var syntaxErr error
	for decoder := json.NewDecoder(bytes.NewReader(data)); syntaxErr == nil; {
		var value json.RawMessage
		if err := decoder.Decode(&value); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			syntaxErr = fmt.Errorf("not JSON: %w", err)
		} else {
			values = append(values, value)
		}
	}
	if len(values) == 0 && syntaxErr == nil {
		return nil, errors.New("empty")
	}
	notices, err := parseEach(values, depth)
	return notices, errors.Join(err, syntaxErr)
}

func parseEach(values []json.RawMessage, depth int) ([]Notice, error) {
	var notices []Notice
	var problems []error
	for i, value := range values {
		found, err := parseValue(value, depth)
		notices = append(notices, found...)
		if err != nil && len(values) > 1 {
			err = fmt.Errorf("record %d: %w", i+1, err)
		}
		problems = append(problems, err)
	}
	return notices, errors.Join(problems...)
}

func parseValue(value json.RawMessage, depth int) ([]Notice, error) {
	if depth > maxDepth {
		return nil, fmt.Errorf("wrapped deeper than the limit of %d layers", maxDepth)
	}
	var m message
	var err error
	switch value[0] {
	case '[':
		err = json.Unmarshal(value, &m.Records)
	case '{':
		err = json.Unmarshal(value, &m)
	default:
		err = errors.New("not a JSON object")
	}
	switch {
	case err != nil:
		return nil, err
	case m.Records != nil || m.Messages != nil:
		return parseEach(append(m.Records, m.Messages...), depth+1)
	case m.Body != nil:
		return parseText([]byte(*m.Body), depth+1)
	case m.SNS != nil:
		return parseValue(m.SNS, depth+1)
	case m.Type == "Notification" && m.Message != nil:
		return parseText([]byte(*m.Message), depth+1)
	}
	notices, err := m.interpret(value)
	if err != nil {
		return nil, err
	}
	return complete(notices)
}

// interpret reads a message that wraps no other.
func (m message) interpret(value json.RawMessage) ([]Notice, error) {
	switch {
	case m.DetailType != "":
		return parseEventBridge(value)
	case m.Event == "autoscaling:TEST_NOTIFICATION":
		return ignored("a test notification from Auto Scaling"), nil
	case m.LifecycleTransition != "":
		return parseFlatHook(value)
	case m.Event != "":
		return ignored(fmt.Sprintf("%q needs no answer", m.Event)), nil
	case m.Type == "SubscriptionConfirmation" || m.Type == "UnsubscribeConfirmation":
		return ignored("a confirmation from SNS"), nil
	case m.JobVersion != nil:
		return ignored("a job for the drain function, not a notice"), nil
	case m.LaunchVersion != nil:
		return ignored("a job for the launch function, not a notice"), nil
	}
	return nil, errors.New("not an EventBridge event or a lifecycle notification, nor an SQS or SNS message that holds one")
}

// complete refuses notices that lack what every handler relies on.
func complete(notices []Notice) ([]Notice, error) {
	for _, n := range notices {
		switch {
		case n.Kind == Ignore && n.Instance == "":
		case !instanceID.MatchString(n.Instance):
			return nil, fmt.Errorf("a %s notice names %.80q, which is no instance ID", n.Kind, n.Instance)
		case n.Time.IsZero():
			return nil, fmt.Errorf("the %s notice of %s has no time", n.Kind, n.Instance)
		}
	}
	return notices, nil
}
