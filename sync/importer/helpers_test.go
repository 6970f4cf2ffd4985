package importer

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/render"
)

func importText(text string, options Options) (*Result, error) {
	documents, err := Read(strings.NewReader(text), "in.yaml")
	if err != nil {
		return nil, err
	}
	return Import(documents, options)
}

func imported(t *testing.T, text string, options Options) *Result {
	t.Helper()
	result, err := importText(text, options)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func value(t *testing.T, text string) any {
	t.Helper()
	var m map[string]any
	if err := utilyaml.Unmarshal([]byte("v: "+text), &m); err != nil {
		t.Fatal(err)
	}
	return m["v"]
}

func object(t *testing.T, text string) map[string]any {
	t.Helper()
	return value(t, text).(map[string]any)
}

// expect checks fields of an object against YAML. A field that is missing equals null.
func expect(t *testing.T, object map[string]any, fields map[string]string) {
	t.Helper()
	for field, want := range fields {
		if got, _ := path(field).Get(object); !reflect.DeepEqual(got, value(t, want)) {
			t.Errorf("%s: got %#v, want %s", field, got, want)
		}
	}
}

func (r *Result) ofKind(kind string) (found []map[string]any) {
	for _, o := range r.Objects {
		if o["kind"] == kind {
			found = append(found, o)
		}
	}
	return found
}

// member holds live objects by the name of their resource.
type member map[string]map[string]any

func (m member) Object(o *render.Object) (map[string]any, error) { return m[o.Resource.Name], nil }

func (member) ConnectionDetails(*render.Object) (map[string][]byte, error) { return nil, nil }

// rendering is what a Composition or ClusterTemplate gives, by the name of the resource.
type rendering struct {
	objects map[string]*render.Object
	waiting map[string]string
	render.Summary
}

// renderOf renders an object after a trip through the printed form.
func renderOf(t *testing.T, source map[string]any, in render.Input) (rendering, error) {
	t.Helper()
	var printed bytes.Buffer
	if err := manifest.WriteYAML(&printed, source); err != nil {
		t.Fatal(err)
	}
	documents, err := manifest.Read(&printed, "printed")
	if err != nil {
		t.Fatal(err)
	}
	var content v1alpha1.Content
	data, _ := json.Marshal(documents[0].Object["spec"])
	if err := json.Unmarshal(data, &content); err != nil {
		t.Fatal(err)
	}
	program, err := render.Compile(&content)
	if err != nil {
		t.Fatal(err)
	}
	r := rendering{objects: map[string]*render.Object{}, waiting: map[string]string{}}
	out, err := program.Render(in)
	if err != nil {
		return r, err
	}
	for _, o := range out.Objects {
		r.objects[o.Resource.Name] = o
	}
	for _, w := range out.Waiting {
		r.waiting[w.Resource] = w.Reason
	}
	r.Summary, err = program.Summarize(in, out)
	return r, err
}

func mustRender(t *testing.T, source map[string]any, in render.Input) rendering {
	t.Helper()
	r, err := renderOf(t, source, in)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// claimed is the input for the claim team/shop.
func claimed(t *testing.T, spec string, live member) render.Input {
	t.Helper()
	return render.Input{
		Composite: object(t, "{apiVersion: example.org/v1, kind: XApp, metadata: {name: shop-1}, spec: "+spec+"}"),
		Claim:     &v1alpha1.ClaimRef{APIVersion: "example.org/v1", Kind: "App", Namespace: "team", Name: "shop"},
		Live:      live,
	}
}

// composition starts a Composition. The fields of its spec follow, indented by two.
const composition = `apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: app}
spec:
  compositeTypeRef: {apiVersion: example.org/v1, kind: XApp}
`

const xrd = `apiVersion: apiextensions.crossplane.io/v1
kind: CompositeResourceDefinition
metadata: {name: xapps.example.org}
spec:
  group: example.org
  names: {kind: XApp, plural: xapps}
  claimNames: {kind: App, plural: apps}
  versions:
  - {name: v1, served: true, referenceable: true}
`

const bucket = "{apiVersion: example.org/v1, kind: Bucket}"
