// Package inputs reads the Secrets and ConfigMaps that a revision takes as inputs.
package inputs

import (
	"cmp"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/composite"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/problem"
	"hubsync.dev/hubsync/sync/watch"
)

// maxBytes is the API server's limit on a Secret's data.
const maxBytes = 1 << 20

// Objects are the live objects of some inputs, by the inputs' names.
type Objects struct {
	names   []string
	objects []*kube.Object
}

// Read returns the objects of the inputs, and has the pass's key woken when one changes.
func Read[K comparable](pass *watch.Pass[K], inputs []v1alpha1.Input) (Objects, error) {
	var read Objects
	var first error // all are asked for, so that their watches start together
	for _, input := range inputs {
		kind, named := manifest.SecretKind, input.SecretRef
		if named == nil {
			kind, named = manifest.ConfigMapKind, input.ConfigMapRef
		}
		o, err := Get(pass, kind, *named)
		if err != nil {
			first = cmp.Or(first, fmt.Errorf("inputs[%s]: %w", input.Name, err))
		}
		read.names, read.objects = append(read.names, input.Name), append(read.objects, o)
	}
	return read, first
}

// Get follows one Secret or ConfigMap on the hub.
func Get[K comparable](pass *watch.Pass[K], kind schema.GroupVersionKind, named v1alpha1.ObjectRef) (*kube.Object, error) {
	ref := manifest.Ref{GroupVersionKind: kind, Namespace: cmp.Or(named.Namespace, v1alpha1.SystemNamespace), Name: named.Name}
	o, err := pass.Get(kube.Only(ref), ref.Namespace, ref.Name)
	if err == nil && o == nil {
		err = problem.New(v1alpha1.ReasonInputNotFound, "%s does not exist on the hub; create it", ref)
	}
	return o, err
}

// Version stands for the inputs' content.
func (o Objects) Version() string { return Version(o.objects...) }

// Version stands for the content of objects. A hash of a Secret's values would let a short one be guessed.
func Version(objects ...*kube.Object) string {
	var parts []string
	for _, o := range objects {
		parts = append(parts, string(o.UID), o.ResourceVersion)
	}
	return manifest.Hash(parts...)
}

// Data joins the inputs into the data of one Secret.
func (o Objects) Data() (map[string][]byte, error) {
	joined, size := map[string][]byte{}, 0
	for i, name := range o.names {
		data, err := kube.Data(o.objects[i])
		if err != nil {
			return nil, err
		}
		for key, value := range data {
			joined[composite.InputKey(name, key)], size = value, size+len(value)
		}
	}
	if size > maxBytes {
		return nil, problem.New(v1alpha1.ReasonInvalidComposition, "its inputs hold %d KiB together, and the limit is %d KiB", size>>10, maxBytes>>10)
	}
	return joined, nil
}
