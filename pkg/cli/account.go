package cli

import (
	"context"
	"errors"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
)

var errNoRegion = errors.New("no AWS region is set: set AWS_REGION")

// loadAccount reads the AWS SDK's usual variables and files.
func loadAccount(ctx context.Context) (aws.Config, error) {
	account, err := awsconfig.LoadDefaultConfig(ctx)
	if err == nil && account.Region == "" {
		err = errNoRegion
	}
	return account, err
}
