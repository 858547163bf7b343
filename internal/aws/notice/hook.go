package notice

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

// hookFields are the same in an EventBridge event's detail and in a flat notification.
type hookFields struct {
	Transition string `json:"LifecycleTransition"`
	Group      string `json:"AutoScalingGroupName"`
	Hook       string `json:"LifecycleHookName"`
	Token      string `json:"LifecycleActionToken"`
	Instance   string `json:"EC2InstanceId"`
	// These two are optional.
	Origin      string `json:"Origin"`
	Destination string `json:"Destination"`
}

func parseFlatHook(value json.RawMessage) ([]Notice, error) {
	var flat struct {
		hookFields
		Time      time.Time
		AccountID string
	}
	if err := json.Unmarshal(value, &flat); err != nil {
		return nil, err
	}
	notices, err := flat.notices(flat.Time)
	return from(Origin{Account: flat.AccountID}, notices), err
}

func (h hookFields) notices(sent time.Time) ([]Notice, error) {
	if h.Group == "" || h.Hook == "" {
		return nil, errors.New("a lifecycle action lacks its AutoScalingGroupName or LifecycleHookName")
	}
	if max(len(h.Group), len(h.Hook), len(h.Token)) > maxName {
		return nil, fmt.Errorf("a lifecycle action has a name or token longer than the limit of %d characters", maxName)
	}
	n := Notice{Instance: h.Instance, Time: sent, Action: Action{Group: h.Group, Hook: h.Hook, Token: h.Token}}
	ours := topology.TerminateHook
	switch h.Transition {
	case topology.Terminating:
		n.Kind = Terminate
		n.Reason = fmt.Sprintf("it is leaving group %q, and waits in hook %q", h.Group, h.Hook)
	case topology.Launching:
		n.Kind, ours = Launch, topology.LaunchHook
		n.Action.Returning = h.Origin == "WarmPool" || h.Origin == "AutoScalingGroup"
		n.Action.IntoPool = h.Destination == "WarmPool"
		n.Reason = fmt.Sprintf("it is launching in group %q, and waits in hook %q", h.Group, h.Hook)
	default:
		return nil, fmt.Errorf("LifecycleTransition %.80q is unknown", h.Transition)
	}
	if h.Hook != ours {
		n.Reason += ", which is not lifeboat's to answer"
	}
	return []Notice{n}, nil
}
