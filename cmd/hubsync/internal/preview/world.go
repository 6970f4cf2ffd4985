package preview

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"

	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	kjson "sigs.k8s.io/json"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/problem"
	"hubsync.dev/hubsync/sync/render"
)

// world is the hub and the member, as far as the files show them.
type world struct {
	options
	notes io.Writer

	definitions  []typed[v1alpha1.ClaimDefinition]
	compositions []typed[v1alpha1.Composition]
	member       v1alpha1.Cluster
	// others holds the rest of -f, and live what is under --observed.
	others, live shelf

	types    memo[*v1alpha1.ClaimDefinition, *render.Types]
	schemas  memo[schemaKey, *extv1.JSONSchemaProps]
	programs memo[programKey, *render.Program]
}

// typed is a document of one of hubsync's kinds.
type typed[T any] struct {
	manifest.Document
	value *T
}

// defaultMember names the member when the files hold no MemberCluster.
const defaultMember = "member"

func load(o options, stdin io.Reader, notes io.Writer) (*world, error) {
	w := &world{options: o, notes: notes}
	documents, err := manifest.ReadPaths(o.files, stdin)
	if err != nil {
		return nil, err
	}
	live, err := manifest.ReadPaths(o.observed, stdin)
	if err != nil {
		return nil, err
	}
	var others []manifest.Document
	var members []typed[v1alpha1.MemberCluster]
	for _, d := range w.lastOfEach(documents) {
		switch ref := manifest.RefOf(d.Object); {
		case ref.Group == "apiextensions.crossplane.io":
			err = fault(d, errors.New(`is Crossplane's; convert it first, as in "hubsync import -f FILE | hubsync render -f -"`))
		case ref.Group != v1alpha1.GroupVersion.Group:
			others = append(others, d)
		case ref.Version != v1alpha1.GroupVersion.Version:
			err = fault(d, fmt.Errorf("apiVersion: must be %s", v1alpha1.GroupVersion))
		case ref.Kind == "ClaimDefinition":
			err = add(&w.definitions, d)
		case ref.Kind == "Composition":
			err = add(&w.compositions, d)
		case ref.Kind == "MemberCluster":
			err = add(&members, d)
		default:
			others = append(others, d)
		}
		if err != nil {
			return nil, err
		}
	}
	w.others, w.live = newShelf(others), newShelf(live)
	return w, w.chooseMember(members)
}

// lastOfEach keeps, of two documents for one object, the one that would be applied last.
func (w *world) lastOfEach(documents []manifest.Document) []manifest.Document {
	var kept []manifest.Document
	index := map[manifest.ID]int{}
	for _, d := range documents {
		id := manifest.RefOf(d.Object).ID()
		if i, twice := index[id]; twice && id.Name != "" {
			w.note("warning", d, "replaces the one at "+kept[i].Position())
			kept[i] = d
			continue
		}
		index[id], kept = len(kept), append(kept, d)
	}
	return kept
}

func (w *world) chooseMember(members []typed[v1alpha1.MemberCluster]) error {
	w.member = v1alpha1.Cluster{Name: cmp.Or(w.cluster, defaultMember)}
	var names []string
	for _, m := range members {
		if names = append(names, m.value.Name); m.value.Name == w.cluster || w.cluster == "" && len(members) == 1 {
			w.member = v1alpha1.Cluster{Name: m.value.Name, Labels: m.value.Labels, Values: m.value.Spec.Values}
			return nil
		}
	}
	if len(members) > 0 {
		return fmt.Errorf("--cluster must name one of the MemberClusters in the files: %s", problem.List(names))
	}
	return nil
}

func add[T any](list *[]typed[T], d manifest.Document) error {
	value := new(T)
	if err := decode(d.Object, value, kjson.DisallowUnknownFields); err != nil {
		return fault(d, err)
	}
	*list = append(*list, typed[T]{d, value})
	return nil
}

func decode(from, into any, strict kjson.StrictOption) error {
	data, err := json.Marshal(from)
	if err != nil {
		return err
	}
	unknown, err := kjson.UnmarshalStrict(data, into, strict)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		want := map[reflect.Kind]string{reflect.Struct: "map", reflect.Slice: "list"}[mismatch.Type.Kind()]
		return fmt.Errorf("%s: expected %s, found %s", jsonPath(mismatch.Field), cmp.Or(want, mismatch.Type.Kind().String()), mismatch.Value)
	}
	if err == nil && len(unknown) > 0 {
		return unknown[0]
	}
	return err
}

// jsonPath drops the names of embedded Go types from the decoder's path.
func jsonPath(path string) string {
	return strings.Join(slices.DeleteFunc(strings.Split(path, "."), func(s string) bool { return s != "" && s[0] >= 'A' && s[0] <= 'Z' }), ".")
}

func fault(d manifest.Document, err error) error {
	return fmt.Errorf("%s: %s: %w", d.Position(), manifest.RefOf(d.Object), err)
}

func (w *world) note(kind string, d manifest.Document, message string) {
	_, _ = fmt.Fprintf(w.notes, "%s: %v\n", kind, fault(d, errors.New(message)))
}
