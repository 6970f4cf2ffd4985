package manifest

import (
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"hubsync.dev/hubsync/apis/v1alpha1"
)

// SecretKind is the kind whose values are never shown.
var SecretKind = schema.GroupKind{Kind: "Secret"}

// Tidy returns the manifest without what a server, a controller or hubsync wrote into it, so that one pasted from
// "kubectl get -o yaml" applies cleanly and converges. It changes nothing in m. The result is as Fork gives it.
// Errors never quote a value.
func Tidy(m map[string]any) (map[string]any, error) {
	tidy, _ := withoutNulls(m)
	m = Fork(tidy.(map[string]any))
	delete(m, "status")
	metadata, ok := m["metadata"].(map[string]any)
	if !ok && m["metadata"] != nil {
		return nil, fmt.Errorf("metadata: must be a map")
	}
	kind := RefOf(m).GroupKind()
	if metadata["uid"] != nil || metadata["resourceVersion"] != nil {
		dropAllocated(m, metadata, kind)
	}
	if err := tidyMetadata(metadata); err != nil {
		return nil, err
	}
	switch kind {
	case SecretKind:
		if err := tidySecret(m); err != nil {
			return nil, err
		}
	case schema.GroupKind{Kind: "ServiceAccount"}:
		// Others fill these in, and an empty imagePullSecrets would erase their entries.
		dropEmpty(m, "secrets", "imagePullSecrets")
	case schema.GroupKind{Group: "rbac.authorization.k8s.io", Kind: "ClusterRole"}:
		// The aggregation controller overwrites the rules.
		if m["aggregationRule"] != nil {
			delete(m, "rules")
		}
	}
	return m, nil
}

// Fork returns a copy whose top level, metadata, labels and annotations may be changed. Anything deeper is shared.
func Fork(m map[string]any) map[string]any {
	m = maps.Clone(m)
	metadata := own(m, "metadata")
	own(metadata, "labels")
	own(metadata, "annotations")
	return m
}

// own replaces the map under a key with a copy, and returns that. It returns nil if there is no such map.
func own(m map[string]any, key string) map[string]any {
	child, ok := m[key].(map[string]any)
	if !ok {
		return nil
	}
	child = maps.Clone(child)
	m[key] = child
	return child
}

// withoutNulls drops the fields that are null, and copies only what leads to one.
func withoutNulls(value any) (_ any, changed bool) {
	switch v := value.(type) {
	case map[string]any:
		out := v
		for key, child := range v {
			child, differs := withoutNulls(child)
			if child != nil && !differs {
				continue
			}
			if !changed {
				out, changed = maps.Clone(v), true
			}
			if out[key] = child; child == nil {
				delete(out, key)
			}
		}
		return out, changed
	case []any:
		out := v
		for i, child := range v {
			if child, differs := withoutNulls(child); differs {
				if !changed {
					out, changed = slices.Clone(v), true
				}
				out[i] = child
			}
		}
		if changed {
			return out, true
		}
	}
	return value, false
}

func tidyMetadata(metadata map[string]any) error {
	for key, value := range metadata {
		switch key {
		case "resourceVersion", "uid", "generation", "creationTimestamp", "deletionTimestamp",
			"deletionGracePeriodSeconds", "selfLink", "managedFields":
			delete(metadata, key)
			continue
		case "name", "generateName", "namespace":
			if _, ok := value.(string); !ok {
				return fmt.Errorf("metadata.%s: must be a string", key)
			}
		case "labels", "annotations":
			texts, err := stringMap("metadata."+key, value)
			if err != nil {
				return err
			}
			maps.DeleteFunc(texts, func(name string, _ any) bool { return written(name) })
		case "finalizers":
			metadata[key] = without(value, func(item any) bool {
				name, _ := item.(string)
				return strings.HasPrefix(name, v1alpha1.KeyPrefix)
			})
		}
		// A custom resource with an empty metadata field gets a new resourceVersion from every apply.
		dropEmpty(metadata, key)
	}
	return nil
}

// written says whether a label or annotation is a tool's or a controller's record, and no part of the intent.
func written(key string) bool {
	switch key {
	case "deployment.kubernetes.io/revision", "deployment.kubernetes.io/revision-history",
		"deployment.kubernetes.io/desired-replicas", "deployment.kubernetes.io/max-replicas",
		"deprecated.daemonset.template.generation", "batch.kubernetes.io/job-tracking",
		"control-plane.alpha.kubernetes.io/leader", "endpoints.kubernetes.io/last-change-trigger-time",
		"autoscaling.alpha.kubernetes.io/conditions", "autoscaling.alpha.kubernetes.io/current-metrics",
		"crossplane.io/external-create-pending", "crossplane.io/external-create-succeeded", "crossplane.io/external-create-failed",
		"kapp.k14s.io/original", "kapp.k14s.io/original-diff-md5", "objectset.rio.cattle.io/applied":
		return true
	}
	name := key[strings.IndexByte(key, '/')+1:]
	return strings.HasPrefix(key, v1alpha1.KeyPrefix) ||
		name == "last-applied" || strings.HasPrefix(name, "last-applied-config") || name == "last-applied-spec"
}

// tidySecret moves stringData into data, since an apply cannot remove a key that it set through stringData.
// It checks the types, since the API server quotes a value of the wrong one.
func tidySecret(m map[string]any) error {
	data, err := stringMap("data", m["data"])
	if err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(data)) {
		if _, err := base64.StdEncoding.DecodeString(data[key].(string)); err != nil {
			return fmt.Errorf("data[%s]: is not base64; put plain text under stringData", key)
		}
	}
	plain, err := stringMap("stringData", m["stringData"])
	if err != nil {
		return err
	}
	delete(m, "stringData")
	if len(plain) > 0 {
		merged := make(map[string]any, len(data)+len(plain))
		maps.Copy(merged, data)
		for key, value := range plain {
			merged[key] = base64.StdEncoding.EncodeToString([]byte(value.(string)))
		}
		m["data"] = merged
	}
	return nil
}

// stringMap checks that a value is absent, or a map of strings.
func stringMap(path string, value any) (map[string]any, error) {
	m, ok := value.(map[string]any)
	if !ok && value != nil {
		return nil, fmt.Errorf("%s: must be a map of strings", path)
	}
	var wrong []string
	for key, v := range m {
		if _, ok := v.(string); !ok {
			wrong = append(wrong, key)
		}
	}
	if wrong != nil {
		return nil, fmt.Errorf("%s[%s]: must be a string; put it in quotes, or in string() in an expression", path, slices.Min(wrong))
	}
	return m, nil
}

func dropEmpty(m map[string]any, keys ...string) {
	for _, key := range keys {
		empty := false
		switch v := m[key].(type) {
		case string:
			empty = v == ""
		case []any:
			empty = len(v) == 0
		case map[string]any:
			empty = len(v) == 0
		}
		if empty {
			delete(m, key)
		}
	}
}

// without returns a copy of a list without the items that match. Anything but a list comes back as it is.
func without(value any, match func(any) bool) any {
	if list, ok := value.([]any); ok {
		return slices.DeleteFunc(slices.Clone(list), match)
	}
	return value
}
