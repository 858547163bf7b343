package cloud

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
)

// A Cluster is what EKS says of a control plane.
type Cluster struct {
	Name      string `json:"name"`
	Endpoint  string `json:"endpoint"`
	Authority struct {
		PEM []byte `json:"data"`
	} `json:"certificateAuthority"`
}

// AddCluster makes a control plane known to EKS.
func (c *Cloud) AddCluster(cluster Cluster) {
	c.mu.Lock()
	defer c.unlock()
	c.clusters[cluster.Name] = cluster
}

func (c *Cloud) serveEKS(w http.ResponseWriter, r *http.Request, name string) {
	c.mu.Lock()
	c.note(Access{Caller: callerOf(r), Action: "eks:DescribeCluster", Resource: ARN("eks", "cluster/"+name)})
	cluster, found := c.clusters[name]
	failing := c.failing["DescribeCluster"]
	c.unlock()
	if !found || failing {
		writeJSON(w, nil, refuse("ResourceNotFoundException", "No cluster found for name: %s", name))
		return
	}
	writeJSON(w, map[string]Cluster{"cluster": cluster}, nil)
}

// VerifyToken checks a bearer token as EKS and STS do between them: its form, its age,
// and that the lab's credentials signed it for this cluster. It never calls the token's URL.
func VerifyToken(ctx context.Context, token, cluster string, now time.Time) error {
	encoded, ok := strings.CutPrefix(token, "k8s-aws-v1.")
	address, err := base64.RawURLEncoding.DecodeString(encoded)
	if !ok || err != nil {
		return errors.New("the token is not k8s-aws-v1. and unpadded base64url")
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, string(address), nil)
	if err != nil {
		return err
	}
	query := request.URL.Query()
	signedAt, err := time.Parse("20060102T150405Z", query.Get("X-Amz-Date"))
	if err != nil || now.Sub(signedAt) > 15*time.Minute {
		return errors.New("the token has expired")
	}
	if expires, err := strconv.Atoi(query.Get("X-Amz-Expires")); err != nil || expires < 0 || expires > 900 {
		return errors.New("the token's X-Amz-Expires is not from 0 to 900")
	}
	if query.Get("Action") != "GetCallerIdentity" {
		return errors.New("the token's action is not GetCallerIdentity")
	}
	signature := query.Get("X-Amz-Signature")
	query.Del("X-Amz-Signature")
	request.URL.RawQuery = query.Encode()
	request.Header.Set("X-K8s-Aws-Id", cluster)
	caller, _, _ := strings.Cut(query.Get("X-Amz-Credential"), "/")
	keys := aws.Credentials{AccessKeyID: caller, SecretAccessKey: secretKey}
	expected, _, err := v4.NewSigner().PresignHTTP(ctx, keys, request,
		fmt.Sprintf("%x", sha256.Sum256(nil)), "sts", Region, signedAt)
	if err != nil {
		return err
	}
	if !strings.HasSuffix(expected, "X-Amz-Signature="+signature) {
		return errors.New("the token was not signed for this cluster")
	}
	return nil
}
