package install

import (
	"context"
	"io/fs"
	"time"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/deploy/crds"
	"hubsync.dev/hubsync/deploy/target"
)

// CRDs applies the namespace hubsync-system and hubsync's own CRDs, and waits until these are served.
func CRDs(ctx context.Context, config *rest.Config) error {
	hub, err := target.Connect(ctx, target.Hub, config, nil)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	return putCRDs(ctx, hub)
}

func putCRDs(ctx context.Context, hub *target.Cluster) error {
	definitions, err := readCRDs()
	if err != nil {
		return err
	}
	for _, object := range append([]*unstructured.Unstructured{target.Namespace(v1alpha1.SystemNamespace)}, definitions...) {
		// An uninstall may have only just begun to delete it.
		if err := hub.AwaitGone(ctx, object); err != nil {
			return err
		}
		if err := hub.Put(ctx, object); err != nil {
			return err
		}
	}
	return hub.Await(ctx, func(ctx context.Context) (string, error) {
		for _, definition := range definitions {
			var crd apiextensionsv1.CustomResourceDefinition
			if err := hub.Get(ctx, client.ObjectKeyFromObject(definition), &crd); err != nil || !apihelpers.IsCRDConditionTrue(&crd, apiextensionsv1.Established) {
				return target.Describe(definition) + " is not established", err
			}
			// Discovery follows a moment later, and clients need it.
			if _, err := hub.RESTMapper().RESTMapping(kindOf(definition).GroupKind(), v1alpha1.GroupVersion.Version); err != nil {
				return "", err
			}
		}
		return "", nil
	})
}

func readCRDs() ([]*unstructured.Unstructured, error) {
	files, err := fs.Glob(crds.Files, "*.yaml")
	if err != nil {
		return nil, err
	}
	definitions := make([]*unstructured.Unstructured, len(files))
	for i, file := range files {
		text, err := crds.Files.ReadFile(file)
		if err != nil {
			return nil, err
		}
		if err := yaml.Unmarshal(text, &definitions[i]); err != nil {
			return nil, err
		}
	}
	return definitions, nil
}

func kindOf(definition *unstructured.Unstructured) schema.GroupVersionKind {
	kind, _, _ := unstructured.NestedString(definition.Object, "spec", "names", "kind")
	return v1alpha1.GroupVersion.WithKind(kind)
}
