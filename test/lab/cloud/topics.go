package cloud

import (
	"encoding/json"
	"regexp"
	"slices"
)

// A Publication is a message to an SNS topic.
type Publication struct {
	Topic, Subject string
	// ByProtocol has what each kind of subscriber gets, and under "default" what the others do.
	ByProtocol map[string]string
}

// Published lists those of all topics.
func (c *Cloud) Published() []Publication {
	c.mu.Lock()
	defer c.unlock()
	return slices.Clone(c.published)
}

var validSubject = regexp.MustCompile(`^[!-~][ -~]{0,98}$`)

// https://docs.aws.amazon.com/sns/latest/api/API_Publish.html
func (c *Cloud) publishToTopic(f form) *refusal {
	p := Publication{Topic: f.get("TopicArn"), Subject: f.get("Subject")}
	switch message := f.get("Message"); {
	case len(message) > 256<<10:
		return refuse("InvalidParameter", "Message too long")
	case !validSubject.MatchString(p.Subject):
		return refuse("InvalidParameter", "Invalid parameter: Subject")
	case f.get("MessageStructure") != "json":
		p.ByProtocol = map[string]string{"default": message}
	case json.Unmarshal([]byte(message), &p.ByProtocol) != nil || p.ByProtocol["default"] == "":
		return refuse("InvalidParameter", "Message Structure - No default entry in JSON message body")
	}
	c.published = append(c.published, p)
	return nil
}
