package manifest

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// dropAllocated takes from an object that was read from a server what holds only on that server, or only for that copy.
// It may change the top level of m, its metadata, labels and annotations.
func dropAllocated(m, metadata map[string]any, kind schema.GroupKind) {
	// An owner that the member lacks would have the object collected at once.
	drop(metadata, "ownerReferences", "finalizers")
	labels, _ := metadata["labels"].(map[string]any)
	annotations, _ := metadata["annotations"].(map[string]any)
	// With these, another tool would take the copy for its own, and prune it.
	drop(annotations, "argocd.argoproj.io/tracking-id", "meta.helm.sh/release-name", "meta.helm.sh/release-namespace")
	drop(labels, "argocd.argoproj.io/instance", "applyset.kubernetes.io/part-of",
		"kustomize.toolkit.fluxcd.io/name", "kustomize.toolkit.fluxcd.io/namespace")

	spec := own(m, "spec")
	switch kind.String() {
	case "Service":
		applied, _ := annotations["kubectl.kubernetes.io/last-applied-configuration"].(string)
		dropServiceAddresses(spec, applied)
	case "Job.batch":
		if spec["manualSelector"] != true {
			generated := []string{"controller-uid", "job-name", "batch.kubernetes.io/controller-uid", "batch.kubernetes.io/job-name"}
			drop(spec, "selector")
			drop(labels, generated...)
			template := own(own(spec, "template"), "metadata")
			drop(own(template, "labels"), generated...)
			dropEmpty(template, "labels")
		}
	case "ServiceAccount":
		drop(m, "secrets")
	case "Secret":
		if m["type"] == "kubernetes.io/service-account-token" {
			drop(annotations, "kubernetes.io/service-account.uid")
			drop(labels, "kubernetes.io/legacy-token-last-used", "kubernetes.io/legacy-token-invalid-since")
			drop(m, "data")
		}
	case "PersistentVolumeClaim":
		drop(spec, "volumeName")
		drop(annotations, "pv.kubernetes.io/bind-completed", "pv.kubernetes.io/bound-by-controller", "volume.kubernetes.io/selected-node",
			"volume.kubernetes.io/storage-provisioner", "volume.beta.kubernetes.io/storage-provisioner", "volume.kubernetes.io/storage-resizer")
	case "PersistentVolume":
		drop(own(spec, "claimRef"), "uid", "resourceVersion")
		drop(annotations, "pv.kubernetes.io/bound-by-controller")
	case "Namespace":
		drop(spec, "finalizers")
		dropEmpty(m, "spec")
		drop(labels, "kubernetes.io/metadata.name")
		maps.DeleteFunc(annotations, func(key string, _ any) bool { return strings.HasPrefix(key, "openshift.io/sa.scc.") })
	case "StatefulSet.apps":
		each(spec, "volumeClaimTemplates", func(claim map[string]any) { drop(claim, "status") })
	case "Pod":
		dropPodBindings(spec)
	}
}

// dropServiceAddresses keeps a node port only if applied, the manifest that kubectl last applied, asked for one.
func dropServiceAddresses(spec map[string]any, applied string) {
	if spec["clusterIP"] != "None" {
		drop(spec, "clusterIP", "clusterIPs")
	}
	if !strings.Contains(applied, `"ipFamilies"`) {
		drop(spec, "ipFamilies")
	}
	if !strings.Contains(applied, `"healthCheckNodePort"`) {
		drop(spec, "healthCheckNodePort")
	}
	if !strings.Contains(applied, `"nodePort"`) {
		each(spec, "ports", func(port map[string]any) { drop(port, "nodePort") })
	}
}

// dropPodBindings drops what the scheduler and admission gave a Pod.
func dropPodBindings(spec map[string]any) {
	drop(spec, "nodeName", "priority", "ephemeralContainers")
	dropToken := func(m map[string]any, key string) {
		if m[key] == nil {
			return
		}
		m[key] = without(m[key], func(item any) bool {
			volume, _ := item.(map[string]any)
			name, _ := volume["name"].(string)
			return strings.HasPrefix(name, "kube-api-access-")
		})
		dropEmpty(m, key)
	}
	dropToken(spec, "volumes")
	for _, key := range []string{"containers", "initContainers"} {
		each(spec, key, func(container map[string]any) { dropToken(container, "volumeMounts") })
	}
}

func drop(m map[string]any, keys ...string) {
	for _, key := range keys {
		delete(m, key)
	}
}

// each replaces the list under a key with a copy, and lets change alter the top level of each map in it.
func each(m map[string]any, key string, change func(map[string]any)) {
	list, ok := m[key].([]any)
	if !ok {
		return
	}
	list = slices.Clone(list)
	m[key] = list
	for i, item := range list {
		if item, ok := item.(map[string]any); ok {
			item = maps.Clone(item)
			list[i] = item
			change(item)
		}
	}
}
