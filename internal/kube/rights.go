package kube

import (
	"context"
	"fmt"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/parallel"
)

// MissingRights asks which of the rules' rights the client lacks across the cluster. The questions are not stored.
func (c *Client) MissingRights(ctx context.Context, rules []rbacv1.PolicyRule) ([]string, error) {
	var wanted []authorizationv1.ResourceAttributes
	for _, rule := range rules {
		for _, name := range rule.Resources {
			resource, subresource, _ := strings.Cut(name, "/")
			for _, verb := range rule.Verbs {
				wanted = append(wanted, authorizationv1.ResourceAttributes{
					Verb: verb, Group: rule.APIGroups[0], Resource: resource, Subresource: subresource,
				})
			}
		}
	}
	missing, err := parallel.Map(wanted, parallel.Unlimited,
		func(right authorizationv1.ResourceAttributes) (string, error) {
			review := &authorizationv1.SelfSubjectAccessReview{}
			review.Spec.ResourceAttributes = &right
			review, err := c.Authorization.SelfSubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
			if err != nil || review.Status.Allowed {
				return "", err
			}
			return right.Verb + " " + strings.TrimSuffix(right.Resource+"/"+right.Subresource, "/"), nil
		})
	if err != nil {
		return nil, fmt.Errorf("asking which rights you have: %w", err)
	}
	return slices.DeleteFunc(missing, func(right string) bool { return right == "" }), nil
}
