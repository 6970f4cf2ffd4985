package install_test

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/deploy/chart"
	"hubsync.dev/hubsync/deploy/install"
	"hubsync.dev/hubsync/deploy/local"
	"hubsync.dev/hubsync/deploy/target"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func options(hubName, image string) install.Options {
	values := chart.Defaults(chart.Hub)
	values.Hub.Name, values.Image = hubName, image
	return install.Options{Values: values}
}

func TestInstallAndUninstall(t *testing.T) {
	ctx := t.Context()
	plane, err := local.Start(ctx, local.Options{})
	must(t, err)
	t.Cleanup(func() { must(t, plane.Stop()) })
	var told strings.Builder
	hub, err := target.Connect(ctx, target.Hub, plane.Config, &told)
	must(t, err)
	all, err := install.Manifests(options("", ""))
	must(t, err)
	wantLeft := func(left func(kind string) bool) {
		t.Helper()
		for _, object := range all {
			must(t, hub.AwaitGone(ctx, object))
			live, err := hub.Find(ctx, object)
			must(t, err)
			if want := left(object.GetKind()); (live != nil) != want {
				t.Errorf("%s: present should be %t", target.Describe(object), want)
			}
		}
	}

	system := target.Namespace(v1alpha1.SystemNamespace)
	system.SetLabels(map[string]string{"pod-security.kubernetes.io/warn": "restricted"})
	must(t, hub.Create(ctx, system))
	must(t, install.Install(ctx, hub, options("first", "registry.example.org/hubsync:v1")))
	if strings.Contains(told.String(), "Warning") {
		t.Errorf("the API server objects:\n%s", &told)
	}

	must(t, install.Install(ctx, hub, options("", "")))
	wantLeft(func(string) bool { return true })
	name, err := install.HubName(ctx, hub, "")
	must(t, err)
	image, err := install.Image(ctx, hub)
	must(t, err)
	if name != "first" || image != "registry.example.org/hubsync:v1" {
		t.Errorf("installing again changed the name or image, to %s and %s", name, image)
	}
	if err := install.Install(ctx, hub, options("second", "")); err == nil || !strings.Contains(err.Error(), "cannot be renamed") {
		t.Errorf("renaming the hub gave %v", err)
	}

	member := target.Object(v1alpha1.GroupVersion.String(), "MemberCluster", "", "east")
	must(t, unstructured.SetNestedField(member.Object, "Agent", "spec", "mode"))
	must(t, hub.Put(ctx, member))
	must(t, install.Uninstall(ctx, hub))
	wantLeft(func(kind string) bool {
		return kind == "Namespace" || kind == "CustomResourceDefinition" || kind == "ConfigMap"
	})

	must(t, hub.Remove(ctx, member))
	for range 2 {
		must(t, install.Uninstall(ctx, hub))
		wantLeft(func(kind string) bool { return kind == "Namespace" })
	}
}
