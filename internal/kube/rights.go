package kube

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// MissingRights asks which of the rules' rights the client lacks across the cluster. The questions are not stored.
func (c *Client) MissingRights(ctx context.Context, rules []rbacv1.PolicyRule) ([]string, error) {
	var wanted []authorizationv1.ResourceAttributes
	for _, rule := range rules {
		for _, name := range rule.Resources {
			resource, subresource, _ := strings.Cut(name, "/")
			for _, verb := range rule.Verbs {
				wanted = append(wanted, authorizationv1.ResourceAttributes{Verb: verb, Group: rule.APIGroups[0], Resource: resource, Subresource: subresource})
			}
		}
	}
	missing := make([]string, len(wanted))
	var group errgroup.Group
	for i, right := range wanted {
		group.Go(func() error {
			review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &right}}
			review, err := c.Authorization.SelfSubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
			if err == nil && !review.Status.Allowed {
				missing[i] = right.Verb + " " + strings.TrimSuffix(right.Resource+"/"+right.Subresource, "/")
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, fmt.Errorf("asking which rights you have: %w", err)
	}
	return slices.DeleteFunc(missing, func(right string) bool { return right == "" }), nil
}
