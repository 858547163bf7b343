// Package quota reads how many executions an account's functions may have at once.
package quota

import (
	"context"
	"errors"

	"github.com/aws/aws-sdk-go-v2/service/lambda"
)

// Right is what Unreserved needs.
const Right = "lambda:GetAccountSettings"

// Unreserved is what no function of the region has reserved.
func Unreserved(ctx context.Context, client *lambda.Client) (int, error) {
	out, err := client.GetAccountSettings(ctx, &lambda.GetAccountSettingsInput{})
	if err != nil {
		return 0, err
	}
	if out.AccountLimit == nil || out.AccountLimit.UnreservedConcurrentExecutions == nil {
		return 0, errors.New("the answer has no limit")
	}
	return int(*out.AccountLimit.UnreservedConcurrentExecutions), nil
}
