package render

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/render/expr"
)

var errManifestsTooLarge = fmt.Errorf("the manifests are larger than the limit of %d MiB; split them among several templates", MaxManifestsBytes>>20)

// PackManifests gives the form in which Content holds the YAML of a manifestsFrom. Equal input gives equal output.
func PackManifests(yaml []byte) ([]byte, error) {
	if len(yaml) > MaxManifestsBytes {
		return nil, errManifestsTooLarge
	}
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := w.Write(yaml)
	if err = errors.Join(err, w.Close()); err != nil {
		return nil, fmt.Errorf("compress the manifests: %w", err)
	}
	return packed.Bytes(), nil
}

// ManifestsOf returns the YAML that a manifestsFrom takes from the keys of its ConfigMap.
func ManifestsOf(source *v1alpha1.ManifestSource, keys map[string][]byte) ([]byte, error) {
	if source.Key != "" {
		yaml, ok := keys[source.Key]
		if !ok {
			return nil, fmt.Errorf("the ConfigMap %s has no key %q; it has %s", source.ConfigMapRef.Name, source.Key, expr.Choices(slices.Collect(maps.Keys(keys))))
		}
		return yaml, nil
	}
	var files [][]byte
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		files = append(files, bytes.TrimPrefix(keys[key], []byte("\ufeff")))
	}
	return bytes.Join(files, []byte("\n---\n")), nil
}

func (c *compiler) unpack(r *resource) ([]manifest.Document, error) {
	packed, ok := c.content.Manifests[r.Name]
	if !ok {
		return nil, errors.New("the revision holds no manifests for it")
	}
	var yaml []byte
	zipped, err := gzip.NewReader(bytes.NewReader(packed))
	if err == nil {
		yaml, err = io.ReadAll(io.LimitReader(zipped, int64(MaxManifestsBytes-c.unpacked+1)))
	}
	if err != nil {
		return nil, fmt.Errorf("uncompress the manifests: %w", err)
	}
	if c.unpacked += len(yaml); c.unpacked > MaxManifestsBytes {
		return nil, errManifestsTooLarge
	}
	return manifest.Read(bytes.NewReader(yaml), "ConfigMap "+r.ManifestsFrom.ConfigMapRef.Name)
}

// loadManifests reads the objects of a manifestsFrom.
func (c *compiler) loadManifests(r *resource) error {
	documents, err := c.unpack(r)
	switch {
	case err != nil:
		return err
	case len(documents) == 0:
		// Taken as it stands, an emptied ConfigMap would prune everything that it brought.
		return errors.New("there is no object in the ConfigMap; to remove the objects, remove the resource")
	case len(documents) > MaxObjects:
		return errTooMany
	}
	seen := map[manifest.ID]int{}
	for _, document := range documents {
		object, err := loadManifest(document.Object)
		if err != nil {
			return fmt.Errorf("%s: %s", document.Position(), err.Error())
		}
		if line, twice := seen[object.ref.ID()]; twice {
			return fmt.Errorf("%s: %s is also on line %d", document.Position(), object.ref, line)
		}
		seen[object.ref.ID()] = document.Line
		r.fixed, r.kinds = append(r.fixed, object), append(r.kinds, object.ref.GroupVersionKind)
	}
	return nil
}

func loadManifest(m map[string]any) (finished, error) {
	if _, err := kindOf(m); err != nil {
		return finished{}, err
	}
	if manifest.RefOf(m).Name == "" {
		return finished{}, errors.New("metadata.name is required")
	}
	m = manifest.Strip(m)
	dropLiteralOwners(m)
	return finish(m, nil, "")
}
