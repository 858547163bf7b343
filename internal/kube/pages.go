package kube

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"
)

// each gives every item memory of its own, so that one that is kept does not keep its page alive.
func each[T, L runtime.Object](
	ctx context.Context, list func(context.Context, metav1.ListOptions) (L, error),
	options metav1.ListOptions, visit func(T),
) error {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return list(ctx, options)
	})
	pages.PageBufferSize = 1
	return pages.EachListItemWithAlloc(ctx, options, func(object runtime.Object) error {
		item, ok := object.(T)
		if !ok {
			return fmt.Errorf("got a %T", object)
		}
		visit(item)
		return nil
	})
}

// EachVolume pages through the cluster's PersistentVolumes.
func (c *Client) EachVolume(ctx context.Context, visit func(*corev1.PersistentVolume)) error {
	return each(ctx, c.Core.PersistentVolumes().List, metav1.ListOptions{}, visit)
}
