// The sweep function runs every minute, and does what no event has asked for.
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
	lambda.Start(handlers.SweepOrProbe)
}
