package logbook

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/manifest"
)

const (
	key = "drains.json.gz"
	// mostBytes is a quarter of what a ConfigMap may hold, since etcd keeps every version for some minutes.
	mostBytes = 256 << 10
	// mostText refuses at once what no lifeboat has written.
	mostText = 64 << 20
)

// Read is empty until the first drain.
func Read(ctx context.Context, client *kube.Client) (Book, error) {
	book, _, err := read(ctx, client)
	return book, err
}

func read(ctx context.Context, client *kube.Client) (Book, *corev1.ConfigMap, error) {
	stored, err := client.Core.ConfigMaps(manifest.Namespace).Get(ctx, manifest.ServeName, metav1.GetOptions{})
	if err != nil {
		return Book{}, nil, err
	}
	book, err := decode(stored.BinaryData[key])
	return book, stored, err
}

// Update has the change made again if the other replica has written meanwhile. It returns the book as it then is.
func Update(ctx context.Context, client *kube.Client, change func(*Book)) (book Book, _ error) {
	err := retry.RetryOnConflict(retry.DefaultRetry, func() (err error) {
		var stored *corev1.ConfigMap
		if book, stored, err = read(ctx, client); err != nil {
			return err
		}
		change(&book)
		data, err := book.encode()
		if err != nil || bytes.Equal(data, stored.BinaryData[key]) {
			return err
		}
		stored.BinaryData = map[string][]byte{key: data}
		_, err = client.Core.ConfigMaps(manifest.Namespace).Update(ctx, stored, metav1.UpdateOptions{})
		return err
	})
	return book, err
}

func decode(data []byte) (book Book, _ error) {
	if len(data) == 0 {
		return book, nil
	}
	text, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil || json.NewDecoder(io.LimitReader(text, mostText)).Decode(&book) != nil || book.Version != version {
		return Book{}, fmt.Errorf("the ConfigMap %s/%s has records that this lifeboat cannot read: use a later release",
			manifest.Namespace, manifest.ServeName)
	}
	return book, nil
}

// encode leaves out as many of the oldest drains as do not fit.
func (b Book) encode() ([]byte, error) {
	for b.Version = version; len(b.Drains) > 0; b.Drains = b.Drains[1+len(b.Drains)/10:] {
		var data bytes.Buffer
		packer := gzip.NewWriter(&data)
		if err := errors.Join(json.NewEncoder(packer).Encode(b), packer.Close()); err != nil || data.Len() <= mostBytes {
			return data.Bytes(), err
		}
	}
	return nil, nil
}
