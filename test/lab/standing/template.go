//go:build unix

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/lifeboat-k8s/lifeboat/internal/topology"
	"github.com/lifeboat-k8s/lifeboat/test/lab/cloud"
)

// revise adds a version to the launch template, which leaves every instance outdated.
func (f folder) revise(ctx context.Context) error {
	var forSAM struct{ Parameters map[string]string }
	text, err := os.ReadFile(f.file("sam.json"))
	if err == nil {
		err = json.Unmarshal(text, &forSAM)
	}
	if err != nil {
		return fmt.Errorf("run `make lab` first: %w", err)
	}
	client := ec2.New(ec2.Options{
		BaseEndpoint: new(forSAM.Parameters[topology.EndpointVariable]), Region: cloud.Region,
		Credentials: credentials.NewStaticCredentialsProvider("lab", "lab", ""),
	})
	out, err := client.CreateLaunchTemplateVersion(ctx, &ec2.CreateLaunchTemplateVersionInput{
		LaunchTemplateId:   new(cloud.TemplateID),
		LaunchTemplateData: &types.RequestLaunchTemplateData{ImageId: new("ami-next")},
	})
	if err != nil {
		return err
	}
	fmt.Printf("The launch template is at version %d. Try: lifeboat roll %s --outdated\n",
		*out.LaunchTemplateVersion.VersionNumber, group)
	return nil
}
