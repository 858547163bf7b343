//go:build tools

package infra

// `go mod tidy` reads this file whatever its tag, and so gives an importer's go.sum what bundle needs to
// compile the functions.
import (
	_ "github.com/aws/aws-lambda-go/lambda"

	_ "github.com/lifeboat-k8s/lifeboat/pkg/app"
)
