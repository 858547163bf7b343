package notice

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
)

var instanceID = regexp.MustCompile(`^i-[0-9A-Za-z-]{1,64}$`)

// IsInstanceID guards EC2's filters, where '*' and '?' would match other instances.
func IsInstanceID(id string) bool { return instanceID.MatchString(id) }

var errUnknownShape = errors.New(
	"not an EventBridge event or a lifecycle notification, nor an SQS or SNS message that holds one")

// message has the fields that tell the shapes apart, and those of the wrappers.
type message struct {
	// Lambda's batch, the output of `aws sqs receive-message`, and their entries.
	Records, Messages bounded[json.RawMessage]
	Body, SNS         json.RawMessage

	// An SNS envelope.
	Type    string
	Message json.RawMessage

	DetailType          string `json:"detail-type"`
	LifecycleTransition string
	Event               string
	JobVersion          json.RawMessage `json:"lifeboatJob"`
	LaunchVersion       json.RawMessage `json:"lifeboatLaunch"`
}

// A parser gathers the notices and problems of one text, until that passes a limit.
type parser struct {
	notices  []Notice
	problems []error
	values   int
	// refusal is the limit that was passed, if any.
	refusal error
}

// A place is where in the text a value stands.
type place struct {
	depth int
	path  string
	// enclosing is the size of the values around it, each of which is held in memory meanwhile.
	enclosing int
	// quoted is whether it is the content of a string.
	quoted bool
}

func (at place) inside() place {
	return place{depth: at.depth + 1, path: at.path, enclosing: at.enclosing}
}

// unquoted counts a wrapper and the string that it holds as one layer, and each further string as another.
func (at place) unquoted() place {
	if at.quoted {
		at.depth++
	}
	at.quoted = true
	return at
}

// Parse reads a message body, or a file of them. It returns the notices of every readable part, even together
// with an error, so that one bad record does not harm its neighbours. Past a limit it returns none.
func Parse(data []byte) ([]Notice, error) {
	if len(data) > MaxSize {
		return nil, fmt.Errorf("larger than the limit of %d MiB", MaxSize>>20)
	}
	var p parser
	if p.readText(data, place{}); p.refusal != nil {
		return nil, p.refusal
	}
	if more := len(p.problems) - maxProblems; more > 0 {
		p.problems = append(p.problems[:maxProblems], fmt.Errorf("and %d more unreadable records", more))
	}
	return p.notices, errors.Join(p.problems...)
}

func (p *parser) fail(at place, err error) {
	if errors.Is(err, errTooMany) {
		p.refusal = errTooMany
	}
	p.problems = append(p.problems, fmt.Errorf("%s%w", at.path, err))
}

func (p *parser) readText(data []byte, at place) {
	values, err := readValues[json.RawMessage](json.NewDecoder(bytes.NewReader(data)))
	switch p.readEach(values, at); {
	case errors.Is(err, io.EOF) && len(values) == 0:
		p.fail(at, errors.New("empty"))
	case !errors.Is(err, io.EOF):
		p.fail(at, fmt.Errorf("not JSON: %w", err))
	}
}

func (p *parser) readEach(values []json.RawMessage, at place) {
	for i, value := range values {
		if p.refusal != nil {
			return
		}
		own := at
		if len(values) > 1 {
			own.path += fmt.Sprintf("record %d: ", i+1)
		}
		if err := p.read(value, own); err != nil {
			p.fail(own, err)
		}
	}
}

// read returns the value's own problem. Those of what it wraps are already noted.
func (p *parser) read(value json.RawMessage, at place) error {
	at.enclosing += len(value)
	switch p.values++; {
	case p.values > maxValues || len(p.notices) > maxValues:
		return errTooMany
	case at.depth > maxDepth:
		return fmt.Errorf("wrapped deeper than the limit of %d layers", maxDepth)
	case at.enclosing > maxUnwrapped:
		return fmt.Errorf("its layers together are larger than the limit of %d MiB", maxUnwrapped>>20)
	}
	var m message
	var err error
	switch value[0] {
	case '"':
		// SQS and SNS hold their messages as strings, and `--query` and jq print them so.
		var text string
		if err = json.Unmarshal(value, &text); err == nil {
			p.readText([]byte(text), at.unquoted())
		}
		return err
	case '[':
		err = json.Unmarshal(value, &m.Records)
	case '{':
		err = json.Unmarshal(value, &m)
	default:
		err = errors.New("not a JSON object")
	}
	switch {
	case err != nil:
		return err
	case m.Records != nil || m.Messages != nil:
		p.readEach(append(m.Records, m.Messages...), at.inside())
		return nil
	case m.Body != nil:
		return p.read(m.Body, at.inside())
	case m.SNS != nil:
		return p.read(m.SNS, at.inside())
	case m.Type == "Notification" && m.Message != nil:
		return p.read(m.Message, at.inside())
	case m.DetailType != "":
		return p.readEvent(value, at)
	}
	return p.add(m.interpret(value))
}

// readEvent looks inside one of no known type, since a pipe puts whole messages on a bus.
func (p *parser) readEvent(value json.RawMessage, at place) error {
	var e event
	if err := json.Unmarshal(value, &e); err != nil {
		return err
	}
	notices, err := e.notices()
	if !errors.Is(err, errUnknownShape) {
		return p.add(notices, err)
	}
	found, problems := len(p.notices), len(p.problems)
	if len(e.Detail) > 0 && errors.Is(p.read(e.Detail, at.inside()), errTooMany) {
		return errTooMany
	}
	if len(p.notices) > found {
		return nil
	}
	// Anyone's event may have a field called body.
	p.problems = p.problems[:problems]
	return p.add(ignored(fmt.Sprintf("%.100q from %.100q takes no node away", e.DetailType, e.Source)), nil)
}

// interpret reads a message that is no event, and wraps no other.
func (m message) interpret(value json.RawMessage) ([]Notice, error) {
	switch {
	case m.Event == "autoscaling:TEST_NOTIFICATION":
		return ignored("a test notification from Auto Scaling"), nil
	case m.LifecycleTransition != "":
		return parseFlatHook(value)
	case m.Event != "":
		return ignored(fmt.Sprintf("%.100q needs no answer", m.Event)), nil
	case m.Type == "SubscriptionConfirmation" || m.Type == "UnsubscribeConfirmation":
		return ignored("a confirmation from SNS"), nil
	case m.JobVersion != nil:
		return ignored("a job for the drain function, not a notice"), nil
	case m.LaunchVersion != nil:
		return ignored("a job for the launch function, not a notice"), nil
	}
	return nil, errUnknownShape
}

// add refuses notices that lack what every handler relies on.
func (p *parser) add(notices []Notice, err error) error {
	for _, n := range notices {
		switch {
		case n.Kind == Ignore && n.Instance == "":
		case !IsInstanceID(n.Instance):
			return fmt.Errorf("a %s notice names %.80q, which is no instance ID", n.Kind, n.Instance)
		case n.Time.IsZero():
			return fmt.Errorf("the %s notice of %s has no time", n.Kind, n.Instance)
		}
	}
	p.notices = append(p.notices, notices...)
	return err
}
