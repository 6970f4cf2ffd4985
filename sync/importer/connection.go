package importer

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/fieldpath"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/patch"
)

type objectDetail struct {
	referent `json:",inline"`
	Key      string `json:"toConnectionSecretKey"`
}

// addConnectionDetails moves each detail that p took from its Object's connection Secret to the object that it came from.
func (b *builder) addConnectionDetails(p *part) {
	w, details := p.wrapper, p.ConnectionDetails
	// Details that other Objects have moved here are already converted.
	p.ConnectionDetails = slices.Clone(details[w.details:])
	w.patchedBeyond("connectionDetails", len(w.ConnectionDetails))
	for i, d := range details[:w.details] {
		s := p.site.at("connectionDetails[%d]", i)
		switch patch.DetailType(&d) {
		case v1alpha1.DetailFromSecretKey:
			b.addSecretDetail(s, w, d)
			continue
		case v1alpha1.DetailFromFieldPath:
			field, ok := inManifest(path(d.FromFieldPath))
			if !ok {
				s.lose(LossConnection, "it reads a field of the Object itself, not of its manifest")
				continue
			}
			d.FromFieldPath = field.String()
		}
		p.ConnectionDetails = append(p.ConnectionDetails, d)
	}
	if len(w.ConnectionDetails) > 0 && w.Secret != nil {
		w.site.at("writeConnectionSecretToRef").note("this Secret is no longer written; the details go straight to the claim's")
	}
}

// addSecretDetail converts a detail that was a key of the Object's connection Secret.
func (b *builder) addSecretDetail(s site, w *wrapper, d v1alpha1.ConnectionDetail) {
	key := d.FromConnectionSecretKey
	var source *part
	field := fieldpath.Fields("data", key).String()
	if i := slices.IndexFunc(w.ConnectionDetails, func(o objectDetail) bool { return o.Key == key }); i >= 0 {
		source, field = b.resolve(w, w.ConnectionDetails[i].referent, fmt.Sprintf("connectionDetails[%d]", i)), w.ConnectionDetails[i].FieldPath
	} else {
		// The Object does not write this key, but a resource may manage that very Secret.
		const ref = "writeConnectionSecretToRef."
		name, namespace := text(w.base, path("spec."+ref+"name")), text(w.base, path("spec."+ref+"namespace"))
		if source, _ = b.find(secretKind, w.originOf(ref+"name", name, namePath), w.originOf(ref+"namespace", namespace, namespacePath)); source == nil {
			s.lose(LossConnection, "no resource is known to write the key %s of the Object's connection Secret", key)
		}
	}
	if source == nil {
		return
	}
	detail := v1alpha1.ConnectionDetail{Name: cmp.Or(d.Name, key), Type: v1alpha1.DetailFromFieldPath, FromFieldPath: field}
	if manifest.RefOf(source.base).GroupKind() == secretKind && strings.HasPrefix(field, "data") {
		detail.Transforms = []v1alpha1.Transform{{Type: "string", String: &v1alpha1.StringTransform{Type: "Convert", Convert: "FromBase64"}}}
	}
	source.ConnectionDetails = append(source.ConnectionDetails, detail)
}
