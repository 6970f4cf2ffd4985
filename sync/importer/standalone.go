package importer

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/fieldpath"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/render"
)

// loose is an Object outside a composition.
type loose struct {
	*part
	meta  metav1.ObjectMeta
	links []link
	// leader is an Object that shares a template with this one, or nil.
	leader *loose
}

func (o *loose) root() *loose {
	for o.leader != nil {
		o = o.leader
	}
	return o
}

// standalone makes a ClusterTemplate of each Object. Objects that refer to each other share one.
func (r *run) standalone(sites []site) {
	var objects []*loose
	byName := map[[3]string]*loose{}
	for _, s := range sites {
		meta, ok := s.metadata()
		p := &part{site: s, base: s.doc.Object, Name: meta.Name}
		if !ok || !new(builder).unwrap(p, s) {
			continue
		}
		if s.ref.Namespace != "" && s.ref.Group != "kubernetes.crossplane.io" {
			meta.Name = s.ref.Namespace + "-" + meta.Name
		} else {
			p.site.ref.Namespace = ""
		}
		o := &loose{part: p, meta: meta, links: p.wrapper.links()}
		objects = append(objects, o)
		byName[[3]string{providerConfig(s.doc.Object), p.site.ref.Namespace, p.Name}] = o
	}
	for _, o := range objects {
		for _, l := range o.links {
			other := byName[[3]string{providerConfig(o.wrapper.base), o.site.ref.Namespace, l.Name}]
			if isObject(l.kind()) && other != nil && other.root() != o.root() {
				other.root().leader = o.root()
			}
		}
	}
	groups := map[*loose][]*loose{}
	for _, o := range objects {
		groups[o.root()] = append(groups[o.root()], o)
	}
	for _, o := range objects {
		if group := groups[o]; group != nil {
			r.objectTemplate(o, group)
		}
	}
}

func (r *run) objectTemplate(leader *loose, group []*loose) {
	problems := len(r.problems)
	b := &builder{site: leader.site}
	for _, o := range group {
		b.parts = append(b.parts, o.part)
	}
	for _, o := range group {
		w := o.wrapper
		if len(w.ConnectionDetails) > 0 && (w.Secret != nil || w.Publish != nil) {
			w.site.at("connectionDetails").lose(LossConnection, "only a claim has a connection Secret, and a ClusterTemplate has no claim")
		}
		if len(group) > 1 && o.meta.Annotations[v1alpha1.AnnotationPaused] == "true" {
			o.ManagementPolicies = []v1alpha1.ManagementPolicy{}
			delete(o.meta.Annotations, v1alpha1.AnnotationPaused)
		}
		b.addHubLinks(o)
	}
	maps.DeleteFunc(leader.meta.Annotations, func(key, _ string) bool { return strings.HasPrefix(key, "crossplane.io/external-") })
	member := memberName(providerConfig(leader.wrapper.base))
	if blueprint := b.blueprint(); len(r.problems) == problems && b.check(blueprint, render.Types{}) {
		leader.site.note("placed on the member %s, after its ProviderConfig; change spec.placement if that cluster has another name", member)
		leader.site.emit("ClusterTemplate", leader.meta, v1alpha1.ClusterTemplateSpec{
			Placement: &v1alpha1.Placement{ClusterNames: []string{member}}, Blueprint: blueprint,
		})
	}
}

var (
	configMapKind = manifest.ConfigMapKind.GroupKind()
	secretKind    = manifest.SecretKind.GroupKind()
)

// addHubLinks converts the references of an Object. Those to anything but an Object mean the control plane, which is now the hub.
func (b *builder) addHubLinks(o *loose) {
	var template map[string]any
	for _, l := range o.links {
		s := o.wrapper.site.at("%s", l.field)
		secret := l.kind() == secretKind
		isKey := len(l.from) == 2 && l.from[0].Field == "data" && l.from[1].Kind == fieldpath.Field
		if !secret && l.kind() != configMapKind || l.from != nil && !isKey {
			if !isObject(l.kind()) {
				s.lose(LossReferences, "of the hub, hubsync reads only the keys of ConfigMaps and Secrets, so %s %s would be read on the member", l.Kind, l.Name)
			}
			b.addLink(o.part, l)
			continue
		}
		input := b.input(secret, v1alpha1.ObjectRef{Name: l.Name, Namespace: l.Namespace})
		if l.from == nil {
			continue
		}
		expression := fmt.Sprintf("inputs.%s[%s]", input, strconv.Quote(l.from[1].Field))
		if secret {
			expression = "base64.encode(bytes(" + expression + "))"
		}
		if template == nil {
			template = mapStrings(o.base, literal).(map[string]any)
		}
		if err := l.to.Set(template, "${"+expression+"}"); err != nil {
			s.fail("%v", err)
		}
	}
	o.Template = raw(template)
}

// input returns the name of the input that reads a Secret or ConfigMap.
func (b *builder) input(secret bool, ref v1alpha1.ObjectRef) string {
	in := v1alpha1.Input{Name: fmt.Sprintf("reference%d", len(b.inputs)+1), ConfigMapRef: &ref}
	if secret {
		in.SecretRef, in.ConfigMapRef = &ref, nil
	}
	if i := slices.IndexFunc(b.inputs, func(other v1alpha1.Input) bool {
		return ptr.Equal(other.SecretRef, in.SecretRef) && ptr.Equal(other.ConfigMapRef, in.ConfigMapRef)
	}); i >= 0 {
		return b.inputs[i].Name
	}
	b.inputs = append(b.inputs, in)
	return in.Name
}

// literal escapes a string of a manifest, so that a template gives it as it is.
func literal(s string) string { return strings.ReplaceAll(s, "${", "$${") }
