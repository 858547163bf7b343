// The launch function tags new instances with their reservations, and completes their lifecycle actions.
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
	lambda.Start(handlers.Launch)
}
