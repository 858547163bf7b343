package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/command/drain"
	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/timeline"
)

// drainWithTimeline draws a drain that fails too.
// Whatever would keep it from drawing stops the drain before its first write.
func drainWithTimeline(ctx context.Context, c drain.Command, targets drain.Targets, path string) (drain.Report, error) {
	const title = "lifeboat drain"
	var recorder *timeline.Recorder
	c.BeforeStart = func(moving []*corev1.Pod) error {
		missing, err := c.Client.MissingRights(ctx, []rbacv1.PolicyRule{kube.TimelineRule()})
		if len(missing) > 0 {
			return fmt.Errorf("forbidden: --timeline needs the right to %s", strings.Join(missing, ", "))
		}
		if err == nil {
			err = replaceFile(path, timeline.Timeline{}.SVG(title))
		}
		if err == nil {
			recorder, err = timeline.Record(ctx, c.Client.Core, moving)
		}
		return err
	}
	report, err := c.Drain(ctx, targets)
	if recorder == nil {
		return report, err
	}
	recorded, recordErr := recorder.Stop()
	return report, errors.Join(err, recordErr, replaceFile(path, recorded.SVG(title)))
}
