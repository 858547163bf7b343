package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/lambda"

	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

// RecordLogGroups names the log groups that hold the drains' records, in all installations. It calls no function,
// so that a role which may only read is enough.
func RecordLogGroups(ctx context.Context, account aws.Config) (groups []string, _ error) {
	for _, e := range (Doctor{AWS: account}).exams(ctx) {
		sweep := e.findSweep(ctx)
		if sweep == "" {
			return nil, e.firstFinding()
		}
		out, err := e.lambda.GetFunctionConfiguration(ctx, &lambda.GetFunctionConfigurationInput{FunctionName: &sweep})
		if err != nil {
			return nil, fmt.Errorf("reading the sweep function's settings: %w", err)
		}
		if out.Environment != nil {
			groups = append(groups, strings.Fields(out.Environment.Variables[topology.RecordLogsVariable])...)
		}
	}
	if len(groups) == 0 {
		return nil, errors.New("the deployed release keeps no records: run `cdk deploy` with this one")
	}
	return slices.Compact(slices.Sorted(slices.Values(groups))), nil
}
