package serve

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"github.com/lifeboat-k8s/lifeboat/internal/manifest"
)

// register renews the certificate if that is due, and has the API server trust it. Every replica does this, and
// of two that write at once, the second reads again.
func (s *Server) register(ctx context.Context) error {
	if err := retry.RetryOnConflict(retry.DefaultRetry, func() error { return s.loadKeyPairs(ctx) }); err != nil {
		return fmt.Errorf("keeping the certificate in the Secret %s/%s: %w", manifest.Namespace, manifest.ServeName, err)
	}
	if err := retry.RetryOnConflict(retry.DefaultRetry, func() error { return s.publish(ctx) }); err != nil {
		return fmt.Errorf("completing the ValidatingWebhookConfiguration %s: %w", manifest.ServeName, err)
	}
	return nil
}

func (s *Server) loadKeyPairs(ctx context.Context) error {
	secrets := s.Client.Core.Secrets(manifest.Namespace)
	secret, err := secrets.Get(ctx, manifest.ServeName, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if pairs := keyPairsOf(secret.Data, time.Now()); pairs.needRenewal(time.Now()) {
		if secret.Data, err = pairs.renewed(time.Now()); err != nil {
			return err
		}
		if secret, err = secrets.Update(ctx, secret, metav1.UpdateOptions{}); err != nil {
			return err
		}
		s.Log.Info("made a new certificate")
	}
	if pairs := keyPairsOf(secret.Data, time.Now()); len(pairs) > 0 {
		s.keyPairs.Store(&pairs)
		return nil
	}
	return errors.New("it has none, although one was written")
}

func (s *Server) publish(ctx context.Context) error {
	found, err := s.Webhooks.Get(ctx, manifest.ServeName, metav1.GetOptions{})
	if err != nil {
		return err
	}
	pairs, wanted := *s.keyPairs.Load(), found.DeepCopy()
	for i := range wanted.Webhooks {
		if client := &wanted.Webhooks[i].ClientConfig; client.Service != nil {
			client.CABundle, client.Service.Path = pairs.bundle(), new("/"+pairs.inUse(time.Now()).token())
		}
	}
	if !equality.Semantic.DeepEqual(found, wanted) {
		_, err = s.Webhooks.Update(ctx, wanted, metav1.UpdateOptions{})
	}
	return err
}
