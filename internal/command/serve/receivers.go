package serve

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/config"
	"github.com/lifeboat-k8s/lifeboat/internal/logbook"
	"github.com/lifeboat-k8s/lifeboat/internal/manifest"
	"github.com/lifeboat-k8s/lifeboat/internal/notify"
	"github.com/lifeboat-k8s/lifeboat/internal/parallel"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

// messageInterval is the least time between two messages to a receiver. It outlasts a replica's try to send them.
const messageInterval = time.Minute

// receiverKinds are by their keys in the Secret.
var receiverKinds = map[string]config.ReceiverKind{"slack": config.Slack, "webhook": config.JSONWebhook}

// receivers have their URLs by those keys.
type receivers struct {
	urls        map[string][]byte
	onlyTrouble bool
}

// receiversIn has all that it can make out, beside an error. The error has none of the Secret's values.
func receiversIn(data map[string][]byte) (r receivers, err error) {
	r.urls = map[string][]byte{}
	for key, value := range data {
		switch word := strings.ToLower(strings.TrimSpace(string(value))); {
		case receiverKinds[key] != "":
			r.urls[key] = value
		case key == "drains" && (word == "all" || word == "trouble"):
			r.onlyTrouble = word == "trouble"
		default:
			err = fmt.Errorf("the key %q of the Secret %s is ignored: use slack or webhook with a URL, "+
				"and drains with all or trouble", key, manifest.ReceiversName)
		}
	}
	return r, err
}

func (s *Server) tellReceivers(ctx context.Context, book logbook.Book) error {
	if len(book.Drains) == 0 || time.Since(book.Claimed).Abs() < messageInterval {
		return nil
	}
	secret, err := s.Client.Core.Secrets(manifest.Namespace).Get(ctx, manifest.ReceiversName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	} else if err == nil {
		to, mistake := receiversIn(secret.Data)
		err = errors.Join(mistake, s.send(ctx, book, to))
	}
	if err != nil {
		s.meters.count(topology.NotificationErrors)
	}
	return err
}

// send first claims the book, so that only one replica sends. A crash before the last step repeats the message.
func (s *Server) send(ctx context.Context, book logbook.Book, to receivers) error {
	now, hasClaimed, names := time.Now(), false, slices.Collect(maps.Keys(to.urls))
	hasNews := func(book logbook.Book) bool {
		return slices.ContainsFunc(names, func(name string) bool {
			news, _ := book.News(name, to.onlyTrouble, now)
			return len(news) > 0
		})
	}
	if !hasNews(book) {
		return nil
	}
	book, err := logbook.Update(ctx, s.Client, func(book *logbook.Book) {
		if hasClaimed = hasNews(*book) && now.Sub(book.Claimed).Abs() >= messageInterval; hasClaimed {
			book.Claimed = now
		}
	})
	if err != nil || !hasClaimed {
		return err
	}
	told, sendErr := parallel.Map(names, parallel.Unlimited, func(name string) ([]logbook.Telling, error) {
		ctx, cancel := context.WithTimeout(ctx, choreTimeout/2)
		defer cancel()
		news, told := book.News(name, to.onlyTrouble, now)
		if len(news) == 0 {
			return nil, nil
		} else if err := notify.Post(ctx, receiverKinds[name], to.urls[name], news); err != nil {
			return nil, fmt.Errorf("telling the receiver %s: %w", name, err)
		}
		s.Log.Info("notified", "receiver", name, "drains", len(news))
		return told, nil
	})
	_, err = logbook.Update(ctx, s.Client, func(book *logbook.Book) {
		book.Told = append(book.Told, slices.Concat(told...)...)
	})
	return errors.Join(sendErr, err)
}
