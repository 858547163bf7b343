// Command download fetches release binaries, and checks each against the URL.sha256 beside it.
// It spares a fresh machine the need for curl.
//
//	download FOLDER URL...
package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) < 3 {
		log.Fatal("usage: download FOLDER URL...")
	}
	for _, url := range os.Args[2:] {
		if err := install(context.Background(), os.Args[1], url); err != nil {
			log.Fatalf("%v\nCheck the network, or install micromamba to get the same programs from conda-forge.", err)
		}
	}
}

func install(ctx context.Context, folder, url string) error {
	published, err := get(ctx, url+".sha256")
	if err != nil {
		return err
	}
	binary, err := get(ctx, url)
	if err != nil {
		return err
	}
	if !strings.HasPrefix(string(published), fmt.Sprintf("%x", sha256.Sum256(binary))) {
		return fmt.Errorf("%s does not match its checksum", url)
	}
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(folder, path.Base(url)), binary, 0o755)
}

func get(ctx context.Context, url string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Minute)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s", url, response.Status)
	}
	return io.ReadAll(response.Body)
}
