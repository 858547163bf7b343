package plan

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/config"
)

const (
	delayAnnotation = "lifeboat/withdraw-delay"
	unreadableDelay = "; its " + delayAnnotation + " is ignored: write from 0s to 15m"
)

// delays are how long a replaced pod waits at each step towards its eviction. Any may be zero.
type delays struct {
	// registration is for a replacement that has no readiness gate, and healthCheck for any replacement's node.
	registration, healthCheck time.Duration
	// exclusion follows the node's leaving its load balancers, and withdrawal the pod's leaving its Services.
	exclusion, withdrawal time.Duration
	// mistake is empty unless the pod's own setting cannot be read.
	mistake string
}

func (p planner) delaysOf(pod *corev1.Pod) (d delays) {
	r, chosen := p.routeTo(pod), p.WithdrawDelay
	if r.toPods == 0 || p.skipsDelays {
		return delays{}
	}
	if text := p.settingOf(pod, delayAnnotation); text != "" {
		if own, err := parseDelay(text); err == nil && own >= 0 && own <= config.MaxWithdrawDelay {
			chosen = &own
		} else {
			d.mistake = unreadableDelay
		}
	}
	lag := func(usual time.Duration) time.Duration {
		if chosen == nil || usual == 0 {
			return usual
		}
		return *chosen
	}
	d.healthCheck, d.exclusion = lag(min(r.toNodes, balancerLag)), lag(r.toNodes)
	if r.toPods > proxyLag {
		d.registration = lag(r.toPods)
	}
	switch {
	case chosen == nil:
		d.withdrawal = max(0, r.toPods-preStopSleep(pod))
	case r.toNodes > 0 && r.toPods == proxyLag:
		// It has been waited out once, as the exclusion.
		d.withdrawal = min(*chosen, proxyLag)
	default:
		d.withdrawal = *chosen
	}
	return d
}

// settingOf prefers what an owner can change without a new pod.
func (n *Namespace) settingOf(pod *corev1.Pod, name string) string {
	ofWorkload, value := n.workloadOf(pod).Metadata(), ""
	for _, object := range []*metav1.ObjectMeta{&pod.ObjectMeta, ofWorkload[0], ofWorkload[1]} {
		if object != nil {
			value = cmp.Or(value, annotation(object.Annotations, name), annotation(object.Labels, name))
		}
	}
	return value
}

// parseDelay takes a bare number for seconds, as Kubernetes' own fields and sleep(1) do.
func parseDelay(text string) (time.Duration, error) {
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	return time.ParseDuration(text)
}

// leadingSleep finds the number in a command that begins by sleeping, in a shell or not.
var leadingSleep = regexp.MustCompile(`^(?:\S*sh -c )?(?:\S*/)?sleep ([0-9.]+[sm]?) *(?:$|;|&&)`)

// preStopSleep is how long all of the pod's containers go on serving once it is told to stop.
func preStopSleep(pod *corev1.Pod) time.Duration {
	least := GracePeriodOf(pod)
	for _, c := range pod.Spec.Containers {
		var sleep time.Duration
		switch hooks := c.Lifecycle; {
		case hooks == nil || hooks.PreStop == nil:
		case hooks.PreStop.Sleep != nil:
			sleep = seconds(int32(min(hooks.PreStop.Sleep.Seconds, forEver)))
		case hooks.PreStop.Exec != nil:
			if found := leadingSleep.FindStringSubmatch(strings.Join(hooks.PreStop.Exec.Command, " ")); found != nil {
				sleep, _ = parseDelay(found[1])
			}
		}
		least = min(least, sleep)
	}
	return least
}

// lastMoment is when all delays are over, so that the pod is evicted before it is forced. It is zero if there is none.
func (p planner) lastMoment(pod *corev1.Pod) time.Time {
	if len(p.other.deadlines) > 0 {
		return p.holdLimit(pod).Add(-passSlack)
	} else if p.machineGoes() {
		return p.ForcedAt(pod).Add(-passSlack)
	}
	return time.Time{}
}

// endOf gives a delay its share of the time that is left, where that is short. So many more delays follow it.
func endOf(delay time.Duration, began, last time.Time, more int) time.Time {
	if !last.IsZero() {
		delay = min(delay, last.Sub(began)/time.Duration(1+more))
	}
	return began.Add(delay)
}
