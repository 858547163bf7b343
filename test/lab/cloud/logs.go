package cloud

import (
	"cmp"
	"encoding/json"
	"io"
	"math"
	"net/http"
	"regexp"
	"slices"
	"sort"
	"strconv"
)

type logEvent struct {
	Timestamp int64  `json:"timestamp"`
	Message   string `json:"message"`
	// msg is that field of a message in JSON.
	msg string
}

// LogGroup makes one in CloudWatch Logs. Each write is an event.
func (c *Cloud) LogGroup(name string) io.Writer {
	c.mu.Lock()
	defer c.unlock()
	if c.logs[name] == nil {
		c.logs[name] = []logEvent{}
	}
	return logWriter{c, name}
}

type logWriter struct {
	*Cloud
	group string
}

func (w logWriter) Write(line []byte) (int, error) {
	var fields struct{ Msg string }
	// A line that is not JSON matches no pattern.
	_ = json.Unmarshal(line, &fields)
	w.mu.Lock()
	defer w.unlock()
	w.logs[w.group] = append(w.logs[w.group], logEvent{w.now().UnixMilli(), string(line), fields.Msg})
	return len(line), nil
}

// byMessage is the only kind of pattern that the stand-in knows: one message, or either of two.
var byMessage = regexp.MustCompile(
	`^\{ (?:\$\.msg = "([^"*]+)"|\(\$\.msg = "([^"*]+)"\) \|\| \(\$\.msg = "([^"*]+)"\)) \}$`)

// serveLogs pages by the events that it has looked at, so a page can be empty and still not the last, as AWS's can.
func (c *Cloud) serveLogs(w http.ResponseWriter, r *http.Request) {
	const lookedAt = 50
	var request struct {
		LogGroupName, FilterPattern, NextToken string
		StartTime, EndTime                     int64
	}
	err := json.NewDecoder(r.Body).Decode(&request)
	c.mu.Lock()
	defer c.unlock()
	events, exists := c.logs[request.LogGroupName]
	pattern := byMessage.FindStringSubmatch(request.FilterPattern)
	switch {
	case c.failing["FilterLogEvents"]:
		writeJSON(w, nil, refuse("AccessDeniedException", "FilterLogEvents is failing"))
		return
	case !exists:
		writeJSON(w, nil, refuse("ResourceNotFoundException", "The specified log group does not exist."))
		return
	case err != nil || pattern == nil || request.StartTime < 0,
		request.EndTime != 0 && request.EndTime < request.StartTime:
		writeJSON(w, nil, refuse("InvalidParameterException", "Invalid filter pattern or time"))
		return
	}
	var response struct {
		Events    []logEvent `json:"events"`
		NextToken string     `json:"nextToken,omitempty"`
	}
	upTo := func(millisecond int64) int {
		return sort.Search(len(events), func(i int) bool { return events[i].Timestamp > millisecond })
	}
	events = events[upTo(request.StartTime-1):upTo(cmp.Or(request.EndTime, math.MaxInt64))]
	from, _ := strconv.Atoi(request.NextToken)
	if events = events[from:]; len(events) > lookedAt {
		events, response.NextToken = events[:lookedAt], strconv.Itoa(from+lookedAt)
	}
	for _, event := range events {
		if event.msg != "" && slices.Contains(pattern[1:], event.msg) {
			response.Events = append(response.Events, event)
		}
	}
	writeJSON(w, response, nil)
}
