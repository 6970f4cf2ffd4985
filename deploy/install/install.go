// Package install puts hubsync on a hub, and takes it off again.
package install

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/deploy/chart"
	"hubsync.dev/hubsync/deploy/target"
)

// Options say what to install.
type Options struct {
	// Values are the chart's. An empty hub name or image keeps the one that is installed, or else takes the default.
	Values chart.Values
	// CRDsOnly leaves out everything that a hub needs only to run in a pod.
	CRDsOnly bool
	// Wait returns only once the hub's pods are ready.
	Wait bool
}

// Manifests returns everything that Install applies to a cluster without hubsync.
func Manifests(options Options) ([]*unstructured.Unstructured, error) {
	definitions, err := readCRDs()
	if err != nil {
		return nil, err
	}
	objects, err := render(options)
	return slices.Concat([]*unstructured.Unstructured{target.Namespace(v1alpha1.SystemNamespace)}, definitions, objects), err
}

func render(options Options) ([]*unstructured.Unstructured, error) {
	values, defaults := options.Values, chart.Defaults(chart.Hub)
	values.Component, values.Image, values.Hub.Name = chart.Hub, cmp.Or(values.Image, defaults.Image), cmp.Or(values.Hub.Name, defaults.Hub.Name)
	if err := checkHubName(values.Hub.Name); err != nil {
		return nil, err
	}
	objects, err := chart.Render(values)
	if options.CRDsOnly {
		// With no name given, the hub that someone starts later chooses its own.
		objects = slices.DeleteFunc(objects, func(object *unstructured.Unstructured) bool {
			return !recordsName(object) || options.Values.Hub.Name == ""
		})
	}
	return objects, err
}

// Install installs or upgrades the hub.
func Install(ctx context.Context, hub *target.Cluster, options Options) (err error) {
	values := &options.Values
	if values.Hub.Name != "" || !options.CRDsOnly {
		if values.Hub.Name, err = HubName(ctx, hub, values.Hub.Name); err != nil {
			return err
		}
	}
	if err := refuseHelm(ctx, hub, "upgrade"); err != nil {
		return err
	}
	if values.Image == "" {
		if values.Image, err = Image(ctx, hub); err != nil {
			return err
		}
	}
	objects, err := render(options)
	if err != nil {
		return err
	}
	if err := putCRDs(ctx, hub); err != nil {
		return err
	}
	if err := hub.Put(ctx, objects...); err != nil || options.CRDsOnly || !options.Wait {
		return err
	}
	return hub.Await(ctx, func(ctx context.Context) (string, error) {
		live, err := hub.Find(ctx, deployment())
		if live == nil {
			return "the hub's Deployment is gone", err
		}
		result, err := status.Compute(live)
		if err != nil || result.Status == status.CurrentStatus {
			return "", err
		}
		return fmt.Sprintf(`%s is not ready (%s); see "kubectl -n %s describe pods"`, target.Describe(live), result.Message, v1alpha1.SystemNamespace), nil
	})
}

// Uninstall stops the hub and takes away its rights. It deletes hubsync's CRDs only if none holds an object,
// and keeps the namespace, whose Secrets cannot be made again.
func Uninstall(ctx context.Context, hub *target.Cluster) error {
	if err := refuseHelm(ctx, hub, "uninstall"); err != nil {
		return err
	}
	objects, err := chart.Render(chart.Defaults(chart.Hub))
	if err != nil {
		return err
	}
	slices.Reverse(objects)
	objects = append(objects, Lease(chart.Hub))
	definitions, err := readCRDs()
	if err != nil {
		return err
	}
	inUse, err := kindsInUse(ctx, hub, definitions)
	if err != nil {
		return err
	}
	if len(inUse) == 0 {
		return hub.Remove(ctx, append(objects, definitions...)...)
	}
	if err := hub.Remove(ctx, slices.DeleteFunc(objects, recordsName)...); err != nil {
		return err
	}
	hub.Tell(`kept the CRDs and all claims, as there are objects of kind %s; "hubsync install" takes them up again`, strings.Join(inUse, ", "))
	return nil
}

func kindsInUse(ctx context.Context, hub *target.Cluster, definitions []*unstructured.Unstructured) (kinds []string, err error) {
	for _, definition := range definitions {
		var list unstructured.UnstructuredList
		list.SetGroupVersionKind(kindOf(definition))
		err := client.IgnoreNotFound(hub.List(ctx, &list, client.Limit(1)))
		if err != nil && !meta.IsNoMatchError(err) {
			return nil, hub.Explain(err)
		}
		if len(list.Items) > 0 {
			kinds = append(kinds, kindOf(definition).Kind)
		}
	}
	return kinds, nil
}

// HubName returns the name that the hub has recorded, else the given one, else the default. Two names that differ are an error.
func HubName(ctx context.Context, hub *target.Cluster, given string) (string, error) {
	live, err := hub.Find(ctx, target.Object("v1", "ConfigMap", v1alpha1.SystemNamespace, chart.Hub.Name()))
	if err != nil {
		return "", err
	}
	var recorded string
	if live != nil {
		recorded, _, _ = unstructured.NestedString(live.Object, "data", "name")
	}
	if recorded != "" && given != "" && recorded != given {
		return "", fmt.Errorf("%s is named %q in %s, not %q; a hub cannot be renamed, as its name marks all it has put on members: leave out --hub-name",
			hub, recorded, target.Describe(live), given)
	}
	name := cmp.Or(recorded, given, v1alpha1.DefaultHubName)
	return name, checkHubName(name)
}

func checkHubName(name string) error {
	if problems := validation.IsDNS1123Label(name); len(problems) > 0 {
		return fmt.Errorf("%q cannot be a hub's name: %s", name, problems[0])
	}
	return nil
}

// Image returns the image that the hub runs, or "" if it has no Deployment.
func Image(ctx context.Context, hub *target.Cluster) (string, error) {
	live, err := hub.Find(ctx, deployment())
	if live == nil {
		return "", err
	}
	containers, _, _ := unstructured.NestedSlice(live.Object, "spec", "template", "spec", "containers")
	for _, item := range containers {
		if container, _ := item.(map[string]any); container["name"] == string(chart.Hub) {
			image, _ := container["image"].(string)
			return image, nil
		}
	}
	return "", nil
}

// Lease returns the Lease by which a component's replicas elect their leader.
func Lease(component chart.Component) *unstructured.Unstructured {
	return target.Object("coordination.k8s.io/v1", "Lease", v1alpha1.SystemNamespace, component.Name())
}

func refuseHelm(ctx context.Context, hub *target.Cluster, verb string) error {
	live, err := hub.Find(ctx, deployment())
	if live == nil {
		return err
	}
	if release := live.GetAnnotations()["meta.helm.sh/release-name"]; release != "" {
		return fmt.Errorf(`%s belongs to the Helm release %s; use "helm %s"`, target.Describe(live), release, verb)
	}
	return nil
}

func deployment() *unstructured.Unstructured {
	return target.Object("apps/v1", "Deployment", v1alpha1.SystemNamespace, chart.Hub.Name())
}

func recordsName(object *unstructured.Unstructured) bool { return object.GetKind() == "ConfigMap" }
