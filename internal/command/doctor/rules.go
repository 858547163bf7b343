package doctor

import (
	"context"
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	eventtypes "github.com/aws/aws-sdk-go-v2/service/eventbridge/types"

	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

// checkRules takes the events queue's ARN, which is empty if that queue has failed its own check.
func (e *exam) checkRules(ctx context.Context, queue string) {
	// The stack was found by these, so they could be listed.
	deployed, _ := e.rules()
	for _, wanted := range append(topology.Rules(e.settings), topology.SweepRule()) {
		about, description := e.about(Rules, wanted.Purpose), e.installation.Describe(wanted.Purpose)
		if len(deployed[description]) == 0 {
			about.fail("its rule is missing", redeploy)
			continue
		}
		rule := deployed[description][0]
		name := aws.ToString(rule.Name)
		targets, err := e.targetsOf(ctx, rule)
		switch {
		case rule.State == eventtypes.RuleStateDisabled:
			about.fail("rule "+name+" is disabled", "run `aws events enable-rule --name "+name+"`")
		case wanted.Pattern.Source == nil:
			about.ok("its rule is enabled")
		case !matches(aws.ToString(rule.EventPattern), wanted.Pattern):
			about.fail("rule "+name+" has another pattern than the stack gave it", redeploy)
		case err != nil:
			about.unknown("events:ListTargetsByRule", err)
		case queue == "":
			about.add(Skipped, "the events queue is unknown", "")
		case !slices.Contains(targets, queue):
			about.fail("rule "+name+" does not send to the events queue", redeploy)
		default:
			about.ok("its rule feeds the events queue")
		}
	}
}

func matches(text string, wanted topology.Pattern) bool {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	var got topology.Pattern
	return decoder.Decode(&got) == nil && reflect.DeepEqual(got, wanted)
}
