package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lifeboat-k8s/lifeboat/internal/aws/fleet"
	command "github.com/lifeboat-k8s/lifeboat/internal/command/roll"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
	"github.com/lifeboat-k8s/lifeboat/internal/window"
	"github.com/lifeboat-k8s/lifeboat/test/lab"
	"github.com/lifeboat-k8s/lifeboat/test/lab/cloud"
	"github.com/lifeboat-k8s/lifeboat/test/lab/witness"
)

// The twists of a round's roll, which are counted with the faults.
const (
	Window       Fault = "rolls that waited for a window"
	Alarm        Fault = "rolls that met an alarm"
	Cancellation Fault = "rolls that were cancelled"
)

const (
	// rolled is a group of its own with tainted nodes, and their workload. alarmName stops it.
	rolled, alarmName = "rolled", "errors"
	rolledSize        = 4
	// inFlight is how long the manual allows for an alarm to stop a roll.
	inFlight = 10 * time.Second
)

// A Roll replaces a second group's four nodes, in two zones, while the others leave.
type Roll struct {
	MaxSurge, MaxUnavailable int
	Twists                   []Fault
	// At is when the alarm rings, for as long again. The cancellation comes then too.
	At time.Duration
}

func randomRoll(dice *rand.Rand) Roll {
	r := Roll{MaxSurge: dice.IntN(3), At: time.Duration(5+dice.IntN(25)) * time.Second}
	if r.MaxSurge == 0 || dice.IntN(3) == 0 {
		r.MaxUnavailable = 1
	}
	for _, twist := range []Fault{Window, Alarm, Cancellation} {
		if dice.IntN(5) < 2 {
			r.Twists = append(r.Twists, twist)
		}
	}
	return r
}

// rolling is how a round's roll stands.
type rolling struct {
	old                 []string
	opens, rang, ceased time.Time
	isCancelled         bool
	hasBegun            map[string]bool
	nodes               *witness.Nodes
}

func (r *round) rolledGroup() string { return r.Name + "-" + rolled }

func (p Plan) rolledSettings() string {
	return fmt.Sprintf("{name: %s-%s, maxSurge: %d, maxUnavailable: %d, stopOnAlarms: [%s]}",
		p.Name, rolled, p.Roll.MaxSurge, p.Roll.MaxUnavailable, alarmName)
}

func setApart(node *corev1.Node) {
	node.Labels[rolled] = "true"
	node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: rolled, Effect: corev1.TaintEffectNoSchedule})
}

func (r *round) furnishRoll(ctx context.Context) (err error) {
	r.Cloud.AddGroup(cloud.Group{
		Name: r.rolledGroup(), Zones: []string{"us-east-1e", "us-east-1f"},
		Tags: map[string]string{topology.ManagedTag: "true"},
	})
	r.AddHook(r.rolledGroup())
	r.Cloud.PutAlarm(cloud.Alarm{Name: alarmName, State: "OK"})
	if r.roll.old, err = r.Launch(ctx, r.rolledGroup(), rolledSize); err != nil {
		return err
	}
	ofRoll := labels.FormatLabels(r.Labels()) + "," + rolled
	if r.roll.nodes, err = witness.WatchNodes(ctx, r.Client.CoreV1().Nodes(), ofRoll); err != nil {
		return err
	}
	r.roll.hasBegun = map[string]bool{}
	r.Replenish(ctx, r.rolledGroup(), time.Second)
	onItsNodes := func(spec *appsv1.DeploymentSpec) {
		spec.Template.Spec.NodeSelector[rolled] = "true"
		spec.Template.Spec.Tolerations = []corev1.Toleration{{Key: rolled, Operator: corev1.TolerationOpExists}}
	}
	return r.Deploy(ctx, lab.Workload{Name: rolled, Replicas: rolledSize, Grace: grace, Adjust: onItsNodes})
}

// playRoll does as its operator would, who tries again if AWS refuses.
func (r *round) playRoll(ctx context.Context) {
	has := func(twist Fault) bool { return slices.Contains(r.plan.Roll.Twists, twist) }
	note := func(change func()) {
		r.mu.Lock()
		defer r.mu.Unlock()
		change()
	}
	insist := func(do func() (command.Report, error)) {
		for _, err := do(); err != nil && lab.Sleep(ctx, time.Second); {
			_, err = do()
		}
	}
	operator := command.Roll{Fleet: fleet.New(r.Cloud.Config()), Groups: []string{r.rolledGroup()}, Note: func(string) {}}
	var request command.Request
	if has(Window) {
		opens := time.Now().UTC().Add(time.Minute + inFlight).Truncate(time.Minute)
		request.Windows = window.List("Mon-Sun " + opens.Format("15:04-") + opens.Add(time.Hour).Format("15:04 UTC"))
		note(func() { r.roll.opens = opens })
	}
	insist(func() (command.Report, error) { return operator.Start(ctx, request) })
	lab.Sleep(ctx, max(0, time.Until(r.roll.opens))+r.plan.Roll.At)
	if has(Alarm) {
		r.Cloud.PutAlarm(cloud.Alarm{Name: alarmName, State: "ALARM"})
		note(func() { r.roll.rang = time.Now() })
		lab.Sleep(ctx, r.plan.Roll.At)
		note(func() { r.roll.ceased = time.Now() })
		r.Cloud.PutAlarm(cloud.Alarm{Name: alarmName, State: "OK"})
	}
	if has(Cancellation) {
		insist(func() (command.Report, error) { return operator.Cancel(ctx, false) })
		note(func() { r.roll.isCancelled = true })
	}
}

func (r *round) isRolling() bool {
	return slices.ContainsFunc(r.roll.old, func(id string) bool {
		i := r.Cloud.Instance(id)
		return i.Terminated.IsZero() && i.Tags[topology.DueTag]+i.Tags[topology.ReplacingTag] != ""
	})
}

// expectLimitsKept looks after every call.
func (r *round) expectLimitsKept() {
	surged, inPlace, zones := 0, 0, sets.New[string]()
	for _, i := range r.Cloud.Instances(r.roll.old) {
		stage := i.Tags[topology.ReplacingTag]
		switch {
		case !i.Terminated.IsZero():
			continue
		case i.LifecycleState == "Detaching" || i.LifecycleState == "Detached":
			surged++
		case i.Tags[topology.DueTag] == "":
			// A twin can write a stage after a cancellation. Nothing is drained that is not due.
			continue
		case strings.HasPrefix(stage, "draining") && i.Tags[topology.DetachedTag] == "":
			inPlace++
		case stage == "":
			continue
		}
		zones.Insert(i.Zone)
		r.noteBegun(i.ID)
	}
	if limits := r.plan.Roll; surged > limits.MaxSurge || inPlace > limits.MaxUnavailable || len(zones) > 1 {
		r.breach(withinLimits, "%d were surged and %d drained in place, in %v", surged, inPlace, sets.List(zones))
	}
}

func (r *round) noteBegun(instance string) {
	r.mu.Lock()
	roll, isKnown := r.roll, r.roll.hasBegun[instance]
	r.roll.hasBegun[instance] = true
	r.mu.Unlock()
	switch {
	case isKnown:
	case time.Now().Before(roll.opens):
		r.breach(withinLimits, "%s began before its window", instance)
	case !roll.rang.IsZero() && roll.ceased.IsZero() && time.Since(roll.rang) > inFlight:
		r.breach(withinLimits, "%s began while the alarm rang", instance)
	}
}

func (r *round) judgeRoll() {
	defer r.roll.nodes.Stop()
	if seen := r.roll.nodes.Report(); seen.FewestOpen < rolledSize-r.plan.Roll.MaxUnavailable {
		r.breach(withinLimits, "the rolled group had only %d open nodes", seen.FewestOpen)
	}
	if peak := r.Cloud.Group(r.rolledGroup()).Peak; peak > rolledSize+r.plan.Roll.MaxSurge+r.plan.Roll.MaxUnavailable {
		r.breach(withinLimits, "the rolled group had %d instances", peak)
	}
	for _, id := range r.roll.old {
		if !r.roll.isCancelled && r.Cloud.Instance(id).Terminated.IsZero() {
			r.breach(noStuckNode, "%s (roll) still runs", id)
		}
	}
}
