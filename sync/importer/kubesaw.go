package importer

import (
	"cmp"
	"encoding/json"
	"regexp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/render"
)

// toolchainSpec is the spec of a ToolchainCluster. Only its older form has more than secretRef.
type toolchainSpec struct {
	SecretRef   v1alpha1.NameRef `json:"secretRef"`
	APIEndpoint string           `json:"apiEndpoint"`
	CABundle    string           `json:"caBundle"`
	DisabledTLS json.RawMessage  `json:"disabledTLSValidations"`
}

// maxMemberName is the longest name of a MemberCluster.
const maxMemberName = 48

// memberName returns name if a MemberCluster may have it, and else one that is derived from it.
func memberName(name string) string {
	if len(name) <= maxMemberName && !strings.Contains(name, ".") {
		return name
	}
	hash := manifest.Hash(name)
	stem := strings.ReplaceAll(name, ".", "-")
	return strings.TrimRight(stem[:min(len(stem), maxMemberName-len(hash)-1)], "-") + "-" + hash
}

func (r *run) toolchainCluster(s site) {
	meta, spec, ok := open[toolchainSpec](s)
	if !ok {
		return
	}
	secret := s.at("spec.secretRef.name")
	if spec.SecretRef.Name == "" {
		secret.fail("a value is required")
		return
	}
	r.kubeconfigs[manifest.ID{GroupKind: secretKind, Namespace: s.ref.Namespace, Name: spec.SecretRef.Name}] = true
	secret.note("hubsync reads the key %s of the Secret %s/%s", v1alpha1.KubeconfigKey, v1alpha1.SystemNamespace, spec.SecretRef.Name)
	if spec.APIEndpoint != "" || spec.CABundle != "" {
		s.at("spec.apiEndpoint").note("that kubeconfig must hold the endpoint %s and its CA, as well as the token", spec.APIEndpoint)
	}
	if name := memberName(meta.Name); name != meta.Name {
		s.at("metadata.name").note("now %s, since a member's name has at most %d characters and no dot", name, maxMemberName)
		meta.Name = name
	}
	member := v1alpha1.MemberClusterSpec{Mode: v1alpha1.ModePush, SecretRef: &spec.SecretRef}
	if namespace := cmp.Or(text(s.doc.Object, path("status.operatorNamespace")), meta.Labels["namespace"]); namespace != "" {
		member.Values = raw(map[string]any{"operatorNamespace": namespace})
	}
	s.emit("MemberCluster", meta, member)
}

// kubeconfigSecret moves the Secret of a ToolchainCluster to where the hub reads it.
func (r *run) kubeconfigSecret(s site) {
	secret, err := manifest.Tidy(s.doc.Object)
	if err != nil {
		s.fail("%v", err)
		return
	}
	if text(secret, path("data."+v1alpha1.KubeconfigKey)) == "" {
		s.lose(LossCredentials, "it has no key %s, so register this member with \"hubsync join\"", v1alpha1.KubeconfigKey)
		return
	}
	_ = namespacePath.Set(secret, v1alpha1.SystemNamespace) // Tidy has checked the metadata.
	r.objects = append(r.objects, secret)
}

// defaultOperatorNamespace is where KubeSaw's member operator usually runs.
const defaultOperatorNamespace = "toolchain-member-operator"

var (
	templateAction    = regexp.MustCompile(`\{\{.*?\}\}`)
	dollarsBeforeMark = regexp.MustCompile(`(\$+)` + markPrefix)
)

// templates makes one ClusterTemplate of KubeSaw's templates, which it applies as one set.
func (r *run) templates(sites []site) {
	if len(sites) == 0 {
		return
	}
	first, problems := sites[0], len(r.problems)
	if !first.fits(len(sites)) {
		return
	}
	expression := "${values.namespace}"
	if r.Namespace == "" {
		expression = "${cluster.values.?operatorNamespace.orValue(values.namespace)}"
	}
	b := &builder{site: first, values: map[string]any{}}
	for _, s := range sites {
		if s.ref.Name == "" {
			s.at("metadata.name").fail("a value is required")
			continue
		}
		p := &part{site: s, base: s.doc.Object,
			Name:            unique(strings.ToLower(s.ref.Kind)+"-"+slug(s.ref.Name), func(name string) bool { return b.part(name) != nil }),
			ReadinessChecks: []v1alpha1.ReadinessCheck{created},
			IfExists:        v1alpha1.IfExistsAdopt}
		if s.doc.template != nil {
			fill := func(text string) string {
				if action := templateAction.FindString(text); action != "" {
					s.fail("%s is not {{.Namespace}}, the one action that hubsync converts", action)
				}
				// A $ before an expression would escape it.
				text = dollarsBeforeMark.ReplaceAllString(literal(text), `$${"$1"}`+markPrefix)
				return namespaceMark.ReplaceAllLiteralString(text, expression)
			}
			p.Template = raw(mapStrings(s.doc.template, fill).(map[string]any))
			b.values["namespace"] = cmp.Or(r.Namespace, defaultOperatorNamespace)
		}
		b.parts = append(b.parts, p)
	}
	if faults := validation.IsDNS1123Label(r.Namespace); r.Namespace != "" && len(faults) > 0 {
		first.fail("the namespace %q is not valid: %s", r.Namespace, faults[0])
	}
	blueprint := b.blueprint()
	if len(r.problems) > problems || !b.check(blueprint, render.Types{}) {
		return
	}
	name := slug(first.ref.Name)
	first.note("the ClusterTemplate %s holds this and the other plain manifests, and is placed on every member", name)
	if len(b.values) > 0 && r.Namespace == "" {
		first.note("{{.Namespace}} is a member's values.operatorNamespace, or else %s; pass -n to choose one for all", defaultOperatorNamespace)
	}
	first.emit("ClusterTemplate", metav1.ObjectMeta{Name: name}, v1alpha1.ClusterTemplateSpec{
		Placement: &v1alpha1.Placement{ClusterSelector: &metav1.LabelSelector{}}, Blueprint: blueprint,
	})
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// slug makes a DNS label of any text.
func slug(text string) string {
	text = notInName.ReplaceAllString(strings.ToLower(text), "-")
	return cmp.Or(strings.Trim(text[:min(len(text), validation.DNS1123LabelMaxLength)], "-"), "template")
}
