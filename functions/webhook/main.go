// The webhook function holds other drainers' evictions until a replacement is available.
package main

import (
	"context"
	"log"

	"github.com/aws/aws-lambda-go/lambda"

	"github.com/lifeboat-k8s/lifeboat/pkg/app"
)

func main() {
	handlers, err := app.FromEnvironment(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	lambda.Start(handlers.Webhook)
}
