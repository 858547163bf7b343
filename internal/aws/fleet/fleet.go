// Package fleet speaks to EC2 and Auto Scaling. It knows nothing of Kubernetes.
package fleet

import (
	"sync"

	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"golang.org/x/sync/singleflight"

	"github.com/lifeboat-k8s/lifeboat/internal/reserve"
)

// The most that one request may name.
const (
	maxFilterValues = 200
	maxStatuses     = 100
	maxGroupNames   = 50
	maxMembers      = 20
	maxResources    = 1000
)

// Fleet is one account's instances and groups in one region.
type Fleet struct {
	ec2       *ec2.Client
	scaling   *autoscaling.Client
	balancing *elbv2.Client
	// listed are the groups whose instances need no tag to be the caller's.
	listed []string
	delays delays

	// sizes remembers instance types, which never change.
	mu     sync.Mutex
	sizes  map[string]reserve.Size
	sizing singleflight.Group
}

// New makes no call. Naming the configured groups spares calls to Auto Scaling, whose limit heartbeats share.
func New(config aws.Config, listed ...string) *Fleet {
	return &Fleet{
		ec2: ec2.NewFromConfig(config), scaling: autoscaling.NewFromConfig(config), sizes: map[string]reserve.Size{},
		balancing: elbv2.NewFromConfig(config), listed: listed, delays: delays{byCluster: map[string]knownDelay{}},
	}
}
