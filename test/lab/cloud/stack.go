package cloud

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// A Stack is what EventBridge and Lambda say of a deployment. Delivering events and polling queues do not depend on it.
type Stack struct {
	Rules    []Rule
	Mappings []Mapping
	// Variables are those of each function.
	Variables map[string]string
	// Functions are by ARN.
	Functions map[string]func(context.Context, json.RawMessage) (json.RawMessage, error)
}

// A Rule is one of EventBridge's.
type Rule struct {
	Name, Description, State string
	EventPattern             string `json:",omitempty"`
	// Target is an ARN.
	Target string `json:"-"`
}

// A Mapping has a function read a queue.
type Mapping struct{ UUID, EventSourceArn, State string }

// UpdateStack changes what is deployed.
func (c *Cloud) UpdateStack(change func(*Stack)) {
	c.mu.Lock()
	defer c.unlock()
	change(&c.stack)
}

func (c *Cloud) serveRules(w http.ResponseWriter, r *http.Request, action string) {
	var request struct{ Rule, NextToken string }
	err := json.NewDecoder(r.Body).Decode(&request)
	c.mu.Lock()
	defer c.unlock()
	type target struct{ Arn string }
	var response struct {
		Rules     []Rule   `json:",omitempty"`
		Targets   []target `json:",omitempty"`
		NextToken string   `json:",omitempty"`
	}
	var refused *refusal
	switch i := slices.IndexFunc(c.stack.Rules, func(rule Rule) bool { return rule.Name == request.Rule }); {
	case err != nil || c.failing[action]:
		refused = refuse("AccessDeniedException", "%s is failing", action)
	case action == "ListRules":
		from, _ := strconv.Atoi(request.NextToken)
		response.Rules, response.NextToken = pageFrom(c.stack.Rules, from)
	case action != "ListTargetsByRule" || i < 0:
		refused = refuse("ResourceNotFoundException", "Rule %s does not exist on EventBus default.", request.Rule)
	case c.stack.Rules[i].Target != "":
		response.Targets = []target{{c.stack.Rules[i].Target}}
	}
	writeJSON(w, response, refused)
}

func (c *Cloud) serveLambda(w http.ResponseWriter, r *http.Request, path string) {
	name, invoked := strings.CutSuffix(strings.TrimPrefix(path, "functions/"), "/invocations")
	c.mu.Lock()
	function, variables := c.stack.Functions[name], c.stack.Variables
	failing := c.failing["Invoke"] && invoked || c.failing["ListEventSourceMappings"] && !invoked
	mappings := slices.DeleteFunc(slices.Clone(c.stack.Mappings), func(m Mapping) bool {
		return m.EventSourceArn != r.URL.Query().Get("EventSourceArn")
	})
	c.unlock()
	switch payload, err := io.ReadAll(r.Body); {
	case failing || err != nil:
		writeJSON(w, nil, refuse("AccessDeniedException", "Lambda is failing"))
	case strings.HasSuffix(path, "/configuration"):
		writeJSON(w, map[string]map[string]map[string]string{"Environment": {"Variables": variables}}, nil)
	case !invoked:
		writeJSON(w, map[string][]Mapping{"EventSourceMappings": mappings}, nil)
	case function == nil:
		writeJSON(w, nil, refuse("ResourceNotFoundException", "Function not found: %s", name))
	default:
		if answer, err := function(r.Context(), payload); err != nil {
			w.Header().Set("X-Amz-Function-Error", "Unhandled")
			writeJSON(w, map[string]string{"errorMessage": err.Error()}, nil)
		} else {
			writeJSON(w, answer, nil)
		}
	}
}
