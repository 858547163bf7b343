package drain

import (
	"errors"
	"testing"
	"time"

	"github.com/lifeboat-k8s/lifeboat/internal/evacuate"
	"github.com/lifeboat-k8s/lifeboat/internal/job"
)

func TestMachineGoesOnlyWhenEmptyOrOutOfTime(t *testing.T) {
	at := func(second int64) time.Time { return time.Unix(1e9+second, 0) }
	hooked := job.Job{Node: "n", Began: at(0), Cordoned: at(0), Deadline: at(600)}
	spot, unregistered := hooked, hooked
	spot.Spot, unregistered.Node = true, ""
	deleted, stopped := hooked, hooked
	deleted.NodeMissing, stopped.Stopped = at(100), true
	late := hooked
	late.GraceEnds = at(610)
	undeleted := []evacuate.Status{{Verb: evacuate.Delete, Failure: "too many requests"}}
	stopping := func(until int64) []evacuate.Status { return []evacuate.Status{{StopsBy: at(until)}} }
	down := errors.New("the API server is down")

	for name, tc := range map[string]struct {
		job  job.Job
		seen sighting
		want outcome
	}{
		"empty":                               {hooked, sighting{at: at(3)}, empty},
		"empty, but only just cordoned":       {hooked, sighting{at: at(1)}, unfinished},
		"empty, but tied":                     {hooked, sighting{at: at(599), tied: true}, unfinished},
		"no tie outlasts the time":            {hooked, sighting{at: at(600), tied: true}, empty},
		"only an unmovable pod is left":       {hooked, sighting{at: at(3), pods: []evacuate.Status{{Verb: evacuate.Stay}}}, empty},
		"a pod is held":                       {hooked, sighting{at: at(599), pods: []evacuate.Status{{}}}, unfinished},
		"a delete has failed":                 {hooked, sighting{at: at(600), pods: undeleted}, unfinished},
		"a pod cannot be deleted at all":      {hooked, sighting{at: at(720), pods: undeleted}, outOfTime},
		"an error cuts no grace period short": {late, sighting{at: at(609), err: down}, unfinished},
		"nor outlasts it":                     {late, sighting{at: at(610), err: down}, outOfTime},
		"a pod has nearly stopped":            {hooked, sighting{at: at(600), pods: stopping(630)}, unfinished},
		"a pod is far from stopped":           {hooked, sighting{at: at(600), pods: stopping(4000)}, outOfTime},
		"spot waits for no pod":               {spot, sighting{at: at(600), pods: stopping(630)}, outOfTime},
		"an error is not emptiness":           {hooked, sighting{at: at(599), err: down}, unfinished},
		"an error does not outlast the time":  {hooked, sighting{at: at(600), err: down}, outOfTime},
		"the node may still register":         {unregistered, sighting{at: at(29), noNode: true}, unfinished},
		"the node never registered":           {unregistered, sighting{at: at(30), noNode: true}, nodeless},
		"the node may register again":         {deleted, sighting{at: at(129), noNode: true}, unfinished},
		"the node stays deleted":              {deleted, sighting{at: at(130), noNode: true}, nodeless},
		"the node went with its machine":      {stopped, sighting{at: at(1), noNode: true}, nodeless},
		"DaemonSets' pods are stopping":       {hooked, sighting{at: at(600), awaitsDaemons: true}, unfinished},
	} {
		if got := judge(tc.job, tc.seen, tc.seen.at); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestPlannedDrainIsGivenUpRatherThanLoseAPod(t *testing.T) {
	at := func(second int64) time.Time { return time.Unix(1e9+second, 0) }
	planned := job.Job{Node: "n", Began: at(0), Cordoned: at(0), Deadline: at(600), Planned: true}
	for name, tc := range map[string]struct {
		seen   sighting
		want   outcome
		stalls bool
	}{
		"empty":                             {sighting{at: at(3)}, empty, false},
		"a pod is held":                     {sighting{at: at(599), pods: []evacuate.Status{{}}}, unfinished, false},
		"a pod is held for too long":        {sighting{at: at(600), pods: []evacuate.Status{{}}}, unfinished, true},
		"a pod takes long to stop":          {sighting{at: at(600), pods: []evacuate.Status{{StopsBy: at(9000)}}}, unfinished, false},
		"only an unmovable pod is left":     {sighting{at: at(3), pods: []evacuate.Status{{Verb: evacuate.Stay}}}, unfinished, true},
		"the cluster is down":               {sighting{at: at(599), err: errors.New("down")}, unfinished, false},
		"the cluster is down for too long":  {sighting{at: at(600), err: errors.New("down")}, unfinished, true},
		"load balancers outlast the period": {sighting{at: at(600), tied: true}, unfinished, false},
	} {
		if got, stall := judgePlanned(planned, tc.seen, tc.seen.at); got != tc.want || (stall != "") != tc.stalls {
			t.Errorf("%s: got %q, and the stall %q", name, got, stall)
		}
	}
}
