package sandbox

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var (
	crds       = schema.GroupResource{Group: "apiextensions.k8s.io", Resource: "customresourcedefinitions"}
	namespaces = schema.GroupResource{Resource: "namespaces"}
)

// get returns the object that a call is about, or nil.
func (b *Box) get(c call) (*object, error) {
	if found, changed := b.changed(c.key); changed || b.mode == Empty {
		return found, nil
	}
	b.mu.Lock()
	listed := b.listed[c.key]
	b.mu.Unlock()
	if listed != nil {
		return listed, nil
	}
	location := path.Join("/api", c.version)
	if c.Group != "" {
		location = path.Join("/apis", c.Group, c.version)
	}
	if c.namespace != "" {
		location = path.Join(location, "namespaces", c.namespace)
	}
	read := &http.Request{Method: http.MethodGet, URL: &url.URL{Path: path.Join(location, c.Resource, c.name)}, Header: http.Header{}}
	found := &object{}
	if err := b.ask(call{Request: read.WithContext(c.Context())}, &found.Object); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return found, nil
}

func (b *Box) list(c call) (any, error) {
	var list struct {
		APIVersion string           `json:"apiVersion,omitempty"`
		Kind       string           `json:"kind,omitempty"`
		Metadata   metav1.ListMeta  `json:"metadata"`
		Items      []map[string]any `json:"items"`
	}
	if b.mode != Empty {
		if err := b.ask(c, &list); err != nil && (!apierrors.IsNotFound(err) || !b.defines(c)) {
			return nil, err
		}
	}
	list.Metadata.ResourceVersion = cmp.Or(list.Metadata.ResourceVersion, "1")
	byLabel, err := labels.Parse(c.URL.Query().Get("labelSelector"))
	if err != nil {
		return nil, err
	}
	byName, err := fields.ParseSelector(c.URL.Query().Get("fieldSelector"))
	if err != nil {
		return nil, err
	}
	list.Items = slices.DeleteFunc(list.Items, func(item map[string]any) bool {
		o := &object{Object: item}
		k := key{c.GroupResource, o.GetNamespace(), o.GetName()}
		if b.mode == ReadOnly {
			// The items of a built-in kind do not say what they are.
			item["apiVersion"], item["kind"] = list.APIVersion, cmp.Or(o.GetKind(), strings.TrimSuffix(list.Kind, "List"))
			b.mu.Lock()
			b.listed[k] = o
			b.mu.Unlock()
		}
		_, changed := b.changed(k)
		return changed
	})
	keys, objects := b.collection(c.GroupResource)
	for i, o := range objects {
		if o != nil && (c.namespace == "" || c.namespace == keys[i].namespace) &&
			byLabel.Matches(labels.Set(o.GetLabels())) && byName.Matches(fields.Set{"metadata.name": keys[i].name}) {
			list.Items = append(list.Items, o.Object)
		}
	}
	return list, nil
}

// defines reports whether the CRD of a call's resource has been written here.
func (b *Box) defines(c call) bool {
	crd, _ := b.changed(key{GroupResource: crds, name: c.String()})
	return crd != nil
}

func asCRD(o *object) (*extv1.CustomResourceDefinition, error) {
	crd := &extv1.CustomResourceDefinition{}
	return crd, runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, crd)
}

// kinds lists those of a group version: the cluster's, those of the CRDs written here, and those that are assumed.
func (b *Box) kinds(c call) (*metav1.APIResourceList, error) {
	gv := schema.GroupVersion{Group: c.Group, Version: c.version}
	list := &metav1.APIResourceList{GroupVersion: gv.String()}
	absent := b.ask(c, list)
	if client.IgnoreNotFound(absent) != nil {
		return nil, absent
	}
	add := func(kind, plural string, namespaced bool) {
		if !slices.ContainsFunc(list.APIResources, func(r metav1.APIResource) bool { return r.Kind == kind }) {
			list.APIResources, absent = append(list.APIResources, metav1.APIResource{Kind: kind, Name: plural, Namespaced: namespaced}), nil
		}
	}
	_, written := b.collection(crds)
	for _, o := range slices.DeleteFunc(written, func(o *object) bool { return o == nil }) {
		crd, err := asCRD(o)
		if err != nil {
			return nil, err
		}
		if crd.Spec.Group == gv.Group && slices.ContainsFunc(crd.Spec.Versions, func(v extv1.CustomResourceDefinitionVersion) bool { return v.Served && v.Name == gv.Version }) {
			add(crd.Spec.Names.Kind, crd.Spec.Names.Plural, crd.Spec.Scope == extv1.NamespaceScoped)
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for gvk, namespaced := range b.assumed {
		if plural, _ := meta.UnsafeGuessKindToResource(gvk); gvk.GroupVersion() == gv {
			add(gvk.Kind, plural.Resource, namespaced)
		}
	}
	return list, absent
}

// Assume has an Empty sandbox serve a kind that its cluster lacks, as the cluster that it stands for may well have it.
// It reports whether the client is yet to learn of the kind.
func (b *Box) Assume(ctx context.Context, gvk schema.GroupVersionKind, namespaced bool) bool {
	if b.mode != Empty {
		return false
	}
	if _, err := b.Client.Resource(ctx, gvk); !meta.IsNoMatchError(err) {
		return false
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.assumed[gvk] = namespaced
	return true
}
