// Command dist writes the functions' archives, and a plain CloudFormation template that deploys them.
package main

import (
	"archive/zip"
	"bytes"
	"encoding/csv"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"
	"github.com/cdklabs/cdk-nag-go/cdknag/v2"

	"github.com/lifeboat-k8s/lifeboat/infra"
	"github.com/lifeboat-k8s/lifeboat/infra/internal/stack"
)

// A release names its files by its version, so that a new template is also an update of the functions' code.
type release struct {
	folder, version, scratch string
	architecture             awslambda.Architecture
}

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "lifeboat:", err)
		os.Exit(1)
	}
}

func run() (err error) {
	defer infra.CloseRuntime()
	var r release
	flag.StringVar(&r.folder, "out", "dist", "the folder to write to")
	flag.StringVar(&r.version, "version", "unknown", "the version in the files' names")
	architecture := flag.String("architecture", "arm64", "arm64 or amd64")
	flag.Parse()
	if r.architecture, err = stack.ArchitectureNamed(*architecture); err != nil {
		return err
	}
	if r.scratch, err = os.MkdirTemp("", "lifeboat-dist-"); err != nil {
		return err
	}
	defer os.RemoveAll(r.scratch)
	for _, function := range []string{"dispatch", "drain", "launch", "sweep", "webhook"} {
		if err := r.writeArchive(function); err != nil {
			return fmt.Errorf("building the %s function: %w", function, err)
		}
	}
	return r.writeTemplate()
}

func (r release) archive(function string) string {
	return fmt.Sprintf("lifeboat_%s_%s_%s.zip", r.version, function, *r.architecture.Name())
}

func (r release) writeArchive(function string) error {
	if err := stack.Compile(r.scratch, function, r.architecture); err != nil {
		return err
	}
	binary, err := os.ReadFile(filepath.Join(r.scratch, stack.Binary))
	if err != nil {
		return err
	}
	var archive bytes.Buffer
	// A fixed date gives equal sources an equal checksum.
	header := &zip.FileHeader{
		Name: stack.Binary, Method: zip.Deflate, Modified: time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC),
	}
	header.SetMode(0o755)
	writer := zip.NewWriter(&archive)
	entry, err := writer.CreateHeader(header)
	if err != nil {
		return err
	}
	_, err = entry.Write(binary)
	if err := errors.Join(err, writer.Close()); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(r.folder, r.archive(function)), archive.Bytes(), 0o644)
}

// writeTemplate fails on any finding of cdk-nag.
func (r release) writeTemplate() error {
	app := awscdk.NewApp(&awscdk.AppProps{
		Outdir: &r.scratch, AnalyticsReporting: jsii.Bool(false),
		Context: &map[string]any{"@aws-cdk/aws-iam:minimizePolicies": true},
	})
	scope := awscdk.NewStack(app, jsii.String("Lifeboat"), &awscdk.StackProps{
		Description: jsii.String(stack.Description), Synthesizer: awscdk.NewBootstraplessSynthesizer(nil),
	})
	spec := stack.FromParameters(scope, r.architecture, r.archive)
	parts, err := stack.Add(constructs.NewConstruct(scope, jsii.String("Lifeboat")), spec)
	if err != nil {
		return err
	}
	awscdk.NewCfnOutput(scope, jsii.String("EventsQueueArn"),
		&awscdk.CfnOutputProps{Value: parts.EventsQueue().QueueArn()})
	acknowledgeParameters(scope)
	awscdk.Aspects_Of(app).Add(cdknag.NewAwsSolutionsChecks(nil), nil)

	artifact := app.Synth(nil).GetStackArtifact(scope.ArtifactId())
	err = findings(filepath.Join(r.scratch, "AwsSolutions--Lifeboat-NagReport.csv"))
	template, readErr := os.ReadFile(*artifact.TemplateFullPath())
	if err := errors.Join(err, readErr); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(r.folder, "lifeboat_"+r.version+".template.json"), template, 0o644)
}

// acknowledgeParameters answers the CDK's validator, which knows a parameter only by its name and its default.
func acknowledgeParameters(scope awscdk.Stack) {
	const leftOut = "A condition leaves the property out while its parameter is empty."
	for rule, reason := range map[string]string{
		"W1030": leftOut, "F3031": leftOut, "E1150": leftOut, "W2509": "The parameter is a secret's ARN, and not its value.",
	} {
		awscdk.Validations_Of(scope).Acknowledge(
			&awscdk.Acknowledgment{Id: new("CloudFormation-Validate::" + rule), Reason: &reason})
	}
}

// findings goes by cdk-nag's report, since only the CDK's command line fails on them by itself.
func findings(report string) error {
	text, err := os.ReadFile(report)
	if err != nil {
		return err
	}
	lines, err := csv.NewReader(bytes.NewReader(text)).ReadAll()
	if err != nil {
		return err
	}
	for _, line := range lines[1:] {
		if rule, resource, compliance := line[0], line[1], line[2]; compliance != "Compliant" && compliance != "Suppressed" {
			err = errors.Join(err, fmt.Errorf("cdk-nag: %s is %s by %s", resource, compliance, rule))
		}
	}
	return err
}
