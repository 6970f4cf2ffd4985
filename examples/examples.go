// Package examples embeds the examples that the demo applies.
package examples

import (
	"bytes"
	"embed"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"hubsync.dev/hubsync/sync/manifest"
)

//go:embed baseline greeting members webapp
var files embed.FS

// Read returns the objects in the files, which are named as in this folder.
func Read(paths ...string) ([]*unstructured.Unstructured, error) {
	var objects []*unstructured.Unstructured
	for _, path := range paths {
		text, err := files.ReadFile(path)
		if err != nil {
			return nil, err
		}
		documents, err := manifest.Read(bytes.NewReader(text), path)
		if err != nil {
			return nil, err
		}
		for _, document := range documents {
			objects = append(objects, &unstructured.Unstructured{Object: document.Object})
		}
	}
	return objects, nil
}
