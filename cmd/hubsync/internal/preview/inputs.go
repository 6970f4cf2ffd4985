package preview

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/composite"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/render"
)

// keys returns the content of a Secret or ConfigMap of the hub.
func (w *world) keys(kind schema.GroupVersionKind, ref v1alpha1.ObjectRef) (map[string][]byte, error) {
	id := manifest.ID{GroupKind: kind.GroupKind(), Namespace: cmp.Or(ref.Namespace, v1alpha1.SystemNamespace), Name: ref.Name}
	object := w.others.find(id)
	if object == nil {
		return nil, fmt.Errorf("%s is not in the files; add it with -f", id)
	}
	object, err := manifest.Tidy(object)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", id, err)
	}
	keys := map[string][]byte{}
	for _, field := range []string{"data", "binaryData"} {
		entries, _ := object[field].(map[string]any)
		for key, value := range entries {
			text, ok := value.(string)
			if !ok {
				return nil, fmt.Errorf("%s: %s[%s]: must be a string; put it in quotes", id, field, key)
			}
			if keys[key] = []byte(text); kind == manifest.SecretKind || field == "binaryData" {
				if keys[key], err = base64.StdEncoding.DecodeString(text); err != nil {
					return nil, fmt.Errorf("%s: %s[%s]: is not base64", id, field, key)
				}
			}
		}
	}
	return keys, nil
}

// content is what a revision of the blueprint would hold.
func (w *world) content(blueprint v1alpha1.Blueprint) (*v1alpha1.Content, error) {
	content := &v1alpha1.Content{Blueprint: blueprint, Manifests: map[string][]byte{}}
	for _, r := range blueprint.Resources {
		if r.ManifestsFrom == nil {
			continue
		}
		var yaml []byte
		keys, err := w.keys(manifest.ConfigMapKind, r.ManifestsFrom.ConfigMapRef)
		if err == nil {
			yaml, err = render.ManifestsOf(r.ManifestsFrom, keys)
		}
		if err == nil {
			content.Manifests[r.Name], err = render.PackManifests(yaml)
		}
		if err != nil {
			return nil, &render.Error{Resource: r.Name, Field: "manifestsFrom", Err: err}
		}
	}
	return content, nil
}

func (w *world) inputs(blueprint v1alpha1.Blueprint) (map[string]map[string][]byte, error) {
	inputs := map[string]map[string][]byte{}
	for i, input := range blueprint.Inputs {
		kind, ref := manifest.SecretKind, input.SecretRef
		if ref == nil {
			kind, ref = manifest.ConfigMapKind, input.ConfigMapRef
		}
		var err error
		if inputs[input.Name], err = w.keys(kind, *ref); err != nil {
			return nil, fmt.Errorf("inputs[%d]: %w", i, err)
		}
	}
	return inputs, nil
}

// placeholders stand for the generated strings. They have the length and the alphabet of the real ones.
func placeholders(blueprint v1alpha1.Blueprint) map[string]string {
	const word = "PLACEHOLDER"
	generated := map[string]string{}
	for _, g := range blueprint.Generated {
		length := len(composite.Generate(g))
		generated[g.Name] = strings.Repeat(word, length/len(word)+1)[:length]
	}
	return generated
}
