package main

import (
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"testing/fstest"
)

func TestOnlyABinaryThatMatchesItsChecksumIsInstalled(t *testing.T) {
	sumOfHello := &fstest.MapFile{Data: []byte("2cf24dba5fb0a30e26e83b2ac5b9e29e1b161e5c1fa7425e73043362938b9824")}
	server := httptest.NewServer(http.FileServerFS(fstest.MapFS{
		"good": {Data: []byte("hello")}, "good.sha256": sumOfHello,
		"damaged": {Data: []byte("hell")}, "damaged.sha256": sumOfHello,
	}))
	defer server.Close()
	folder := t.TempDir()

	for name, wanted := range map[string]bool{"good": true, "damaged": false, "absent": false} {
		if err := install(t.Context(), folder, server.URL+"/"+name); (err == nil) != wanted {
			t.Errorf("%s: %v", name, err)
		}
	}

	if files, err := os.ReadDir(folder); err != nil || len(files) != 1 || files[0].Name() != "good" {
		t.Errorf("installed %v, %v", files, err)
	}
}
