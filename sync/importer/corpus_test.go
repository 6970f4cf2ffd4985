package importer

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/deploy/install"
	"hubsync.dev/hubsync/deploy/local"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/render"
)

const corpus = "../../../shared/corpus"

// corpusCases returns the files of each case. Each file of "objects" is a case of its own.
func corpusCases(t *testing.T) map[string][]string {
	t.Helper()
	entries, err := os.ReadDir(corpus)
	if err != nil {
		t.Skip("the corpus of other projects' manifests is not here")
	}
	cases := map[string][]string{}
	for _, entry := range entries {
		for _, pattern := range []string{"*.yaml", "nested", "*templates"} {
			files, _ := filepath.Glob(filepath.Join(corpus, entry.Name(), pattern))
			for _, file := range files {
				if name := entry.Name(); name == "objects" {
					cases[filepath.Base(file)] = []string{file}
				} else if filepath.Base(file) != "expected.yaml" {
					cases[name] = append(cases[name], file)
				}
			}
		}
	}
	return cases
}

func importFiles(t *testing.T, files []string, options Options) (*Result, error) {
	t.Helper()
	documents, err := ReadPaths(files, nil)
	if err != nil {
		t.Fatal(err)
	}
	return Import(documents, options)
}

func TestCorpusImportsOrIsRefusedByName(t *testing.T) {
	refused := map[string]string{
		"crossplane-multi-version":         "function-dummy",
		"function-pt-multistep":            "function-go-templating",
		"giantswarm-discovery":             "function-network-discovery",
		"kubesaw-host":                     "OpenShift Template",
		"upbound-aws-irsa":                 "no EnvironmentConfig",
		"v1alpha1-connection-details.yaml": "spec.connectionDetails",
		"vshn-postgres":                    "spec.functions[0]",
	}
	for name, files := range corpusCases(t) {
		_, err := importFiles(t, files, Options{})
		if want, ok := refused[name]; ok != (err != nil) || ok && (!strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "composedBy: Member")) {
			t.Errorf("%s: got %v, want %q", name, err, want)
		}
	}
}

func TestAPIServerAcceptsTheOutput(t *testing.T) {
	if testing.Short() {
		t.Skip("starts an API server")
	}
	cluster, err := local.Start(t.Context(), local.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cluster.Stop() })
	if err := install.CRDs(t.Context(), cluster.Config); err != nil {
		t.Fatal(err)
	}
	hub, err := client.New(cluster.Config, client.Options{})
	if err != nil {
		t.Fatal(err)
	}
	accept := func(t *testing.T, objects []map[string]any) {
		for _, o := range objects {
			if manifest.RefOf(o).Group != v1alpha1.GroupVersion.Group {
				continue
			}
			if err := hub.Create(t.Context(), &unstructured.Unstructured{Object: o}, client.DryRunAll, client.FieldValidation("Strict")); err != nil {
				t.Errorf("%s: %v", manifest.RefOf(o), err)
			}
		}
	}
	everything := Options{AllowLoss: Losses(), UnwrapProviderConfigs: []string{"*"}}
	for _, text := range []string{xrd, namespacedApp, selectedEnvironment, wrappedApp, looseObjects, kubeSaw} {
		accept(t, imported(t, text, everything).Objects)
	}
	t.Run("corpus", func(t *testing.T) {
		for name, files := range corpusCases(t) {
			for _, options := range []Options{{AllowLoss: Losses()}, everything} {
				result, err := importFiles(t, files, options)
				if err != nil {
					t.Errorf("%s: %v", name, err)
					continue
				}
				accept(t, result.Objects)
			}
		}
	})
	t.Run("with only its apiVersion changed", func(t *testing.T) {
		corpusCases(t)
		documents, err := ReadPaths([]string{filepath.Join(corpus, "tag-removal/composition.yaml")}, nil)
		if err != nil {
			t.Fatal(err)
		}
		documents[0].Object["apiVersion"] = v1alpha1.GroupVersion.String()
		accept(t, []map[string]any{documents[0].Object})
	})
}

// The reference was made without the defaults that Crossplane's CRD supplies on a cluster. So it skipped each patch
// that has no type, and it has no manifest, but this reason, where a string transform has none.
const undefaulted = "type  is not supported for string transform type"

// dropUntypedPatches leaves of a Composition what the reference was made from.
func dropUntypedPatches(composition map[string]any) {
	for _, list := range path("spec[*][*].patches").Expand(composition) {
		patches, _ := list.Get(composition)
		_ = list.Set(composition, slices.DeleteFunc(patches.([]any), func(p any) bool { return p.(map[string]any)["type"] == nil }))
	}
}

func TestCorpusRendersAsCrossplaneDid(t *testing.T) {
	compared := 0
	for name := range corpusCases(t) {
		dir := filepath.Join(corpus, name)
		data, err := os.ReadFile(filepath.Join(dir, "crossplane/rendered.json"))
		if err != nil {
			continue
		}
		t.Run(name, func(t *testing.T) {
			var reference []struct {
				Index       int            `json:"index"`
				Manifest    map[string]any `json:"manifest"`
				NotRendered string         `json:"notRendered"`
			}
			if err := json.Unmarshal(data, &reference); err != nil {
				t.Fatal(err)
			}
			files := []string{dir + "/definition.yaml", dir + "/composition.yaml", dir + "/crossplane/composite.yaml"}
			result, err := importFiles(t, files, Options{AllowLoss: []Loss{LossFunctions}})
			if err != nil {
				t.Fatal(err)
			}
			dropUntypedPatches(result.Objects[1])
			got := mustRender(t, result.Objects[1], render.Input{Composite: result.Objects[2]})
			if len(got.objects)+len(got.waiting) != len(reference) {
				t.Fatalf("%d objects and %d waiting, want %d in all", len(got.objects), len(got.waiting), len(reference))
			}
			for _, entry := range reference {
				resource := text(result.Objects[1], path(fmt.Sprintf("spec.resources[%d].name", entry.Index)))
				o, rendered := got.objects[resource]
				switch {
				case strings.HasSuffix(entry.NotRendered, undefaulted):
				case rendered != (entry.Manifest != nil):
					t.Errorf("%s: waits for %q, and in Crossplane for %q", resource, got.waiting[resource], entry.NotRendered)
				case rendered:
					compared++
					sameManifest(t, o, entry.Manifest)
				}
			}
		})
	}
	if compared == 0 {
		t.Error("no manifest was compared")
	}
}

func sameManifest(t *testing.T, got *render.Object, reference map[string]any) {
	t.Helper()
	want, err := manifest.Tidy(reference)
	if err == nil && text(want, namePath) == "" {
		err = namePath.Set(want, got.Ref.Name)
	}
	if err != nil || !reflect.DeepEqual(got.Manifest, want) {
		t.Errorf("%s: %v\n got %v\nwant %v", got.Resource.Name, err, got.Manifest, want)
	}
}
