package cli

import (
	"context"
	"errors"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/smithy-go/logging"
)

var errNoRegion = errors.New("no AWS region is set: set AWS_REGION")

// loadAccount reads the AWS SDK's usual variables and files. The SDK's own warnings are of what it gets over by itself.
func loadAccount(ctx context.Context) (aws.Config, error) {
	account, err := awsconfig.LoadDefaultConfig(ctx, awsconfig.WithLogger(logging.Nop{}))
	if err == nil && account.Region == "" {
		err = errNoRegion
	}
	return account, err
}
