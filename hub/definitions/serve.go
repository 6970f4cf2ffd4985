package definitions

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/hub/catalog"
	"hubsync.dev/hubsync/sync/apply"
	"hubsync.dev/hubsync/sync/composite"
	"hubsync.dev/hubsync/sync/conversion"
	"hubsync.dev/hubsync/sync/deliver"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/problem"
	"hubsync.dev/hubsync/sync/watch"
)

// serving is one pass over one definition.
type serving struct {
	*reconciler
	pass *watch.Pass[string]
	def  *v1alpha1.ClaimDefinition
	// crds is nil for a definition that has no claims.
	crds *watch.Store
	// again is when to look again even if nothing changes.
	again time.Duration
}

func (s *serving) crdName() string { return s.def.Spec.ClaimNames.Plural + "." + s.def.Spec.Group }

// liveCRD returns the claims' CRD, or nil if the definition has none of its own.
func (s *serving) liveCRD() *kube.Object {
	if s.crds == nil {
		return nil
	}
	if live := s.crds.Get("", s.crdName()); live != nil && live.Owner() == idOf(s.def).Encode() {
		return live
	}
	return nil
}

// serve brings the CRD and the roles in line. It returns what claims are to go by, and what is wrong with the definition.
func (s *serving) serve(ctx context.Context) (*catalog.Definition, error) {
	entry := &catalog.Definition{ClaimDefinition: s.def}
	if s.def.Spec.ClaimNames == nil {
		err := Check(s.Hub, entry)
		entry.Fault = problem.From(err, v1alpha1.ReasonInvalid)
		return entry, err
	}
	var err error
	if s.crds, err = s.pass.Follow(composite.Managed(manifest.CRDKind, s.Hub), "", s.crdName()); err != nil {
		entry.Fault = problem.From(err, v1alpha1.ReasonApplyFailed)
		return entry, err
	}
	accepted := s.accepted()
	wanted, err := withFormerVersions(s.def, accepted, s.liveCRD())
	if err == nil {
		entry.ClaimDefinition = wanted
		err = s.ensure(ctx, s.applier, entry)
	}
	fault := err
	if err != nil && !errors.Is(err, problem.ErrPending) && accepted != nil {
		// The CRD is still that of an earlier generation, so its claims go on by that. Its webhook needs tending too.
		entry = &catalog.Definition{ClaimDefinition: accepted}
		if fault = s.ensure(ctx, s.keeper, entry); errors.Is(fault, problem.ErrPending) {
			return entry, fault
		}
		s.again = problem.Sooner(s.again, apply.RetryOf(fault))
	}
	// Claims that exist must be reported on and torn down, also while the definition is at fault.
	if live := s.liveCRD(); live != nil {
		state, notServed := composite.ReadCRD(live)
		if notServed == nil || state.Established() {
			entry.Served = state.Kind()
		}
		if err = cmp.Or(err, notServed); entry.Served.Empty() {
			fault = cmp.Or(fault, notServed)
		}
		if live.Deleting() && s.def.DeletionTimestamp != nil {
			err, fault = nil, nil
		}
	}
	entry.Fault = problem.From(fault, v1alpha1.ReasonApplyFailed)
	return entry, err
}

// accepted returns the definition as it was when the API server last took its CRD, or nil.
func (s *serving) accepted() *v1alpha1.ClaimDefinition {
	if live := s.liveCRD(); live != nil {
		if spec, ok := conversion.Recorded(live.Annotations); ok {
			return &v1alpha1.ClaimDefinition{ObjectMeta: s.def.ObjectMeta, Spec: spec}
		}
	}
	return nil
}

func invalid(err error) error { return problem.New(v1alpha1.ReasonInvalid, "spec.%v", err) }

// Check fills in what can be told of a definition without a request.
func Check(hub string, entry *catalog.Definition) error {
	def := entry.ClaimDefinition
	switch {
	case !def.Referenceable().Served:
		return invalid(fmt.Errorf("versions[%s] is referenceable, so it must be served", def.Referenceable().Name))
	case def.Spec.Group == v1alpha1.GroupVersion.Group:
		return invalid(errors.New("group is hubsync's own; choose another"))
	case def.Spec.ClaimNames != nil && (def.Spec.ClaimNames.Kind == def.Spec.Names.Kind || def.Spec.ClaimNames.Plural == def.Spec.Names.Plural):
		return invalid(errors.New("claimNames must differ from names in kind and plural"))
	case def.Spec.ComposedBy == v1alpha1.ComposedByMember && len(def.Spec.References) > 0:
		return invalid(errors.New("references need composedBy: Hubsync, as hubsync's composer resolves them"))
	}
	var err error
	if entry.Schema, err = composite.Schema(def.Referenceable()); err != nil {
		return invalid(err)
	}
	if def.Spec.ComposedBy != v1alpha1.ComposedByMember {
		if entry.CRD, err = compositeCRD(hub, def); err != nil {
			return invalid(err)
		}
	}
	return nil
}

func compositeCRD(hub string, def *v1alpha1.ClaimDefinition) (*apply.Intent, error) {
	crd, err := composite.CRD(def)
	if err != nil {
		return nil, err
	}
	m, err := composite.CRDManifest(crd)
	if err != nil {
		return nil, err
	}
	return deliver.NewPart(m, hub, idOf(def))
}

// ensure checks a definition that has claims, and applies its roles and its CRD.
func (s *serving) ensure(ctx context.Context, applier apply.Applier, entry *catalog.Definition) error {
	if err := Check(s.Hub, entry); err != nil {
		return err
	}
	// A definition on its way out goes on serving its claims, but does not bring their CRD back.
	if s.def.DeletionTimestamp != nil && s.liveCRD() == nil {
		return nil
	}
	in, err := s.claimCRD(ctx, entry.ClaimDefinition)
	if err != nil {
		return err
	}
	if err := s.ensureRoles(ctx, s.pass, s.def); err != nil {
		return err
	}
	result, err := applier.Ensure(ctx, apply.Fixed(in, s.crds))
	if result.Foreign != nil {
		_, _ = s.pass.Follow(kube.Only(in.Ref), "", in.Ref.Name) // to hear when it goes
	}
	return err
}

// claimCRD has no owner reference: nothing but retire may delete it, and the claims with it.
func (s *serving) claimCRD(ctx context.Context, def *v1alpha1.ClaimDefinition) (*apply.Intent, error) {
	converter, err := conversion.New(def)
	if err != nil {
		return nil, invalid(err)
	}
	crd, err := composite.ClaimCRD(def)
	if err != nil {
		return nil, invalid(err)
	}
	if converter.Needed() {
		var again time.Duration
		if crd.Spec.Conversion, again, err = s.Webhook.Endpoint(ctx, s.pass, def); err != nil {
			return nil, err
		}
		s.again = problem.Sooner(s.again, again)
	}
	record, err := conversion.Record(def)
	if err != nil {
		return nil, err
	}
	m, err := composite.CRDManifest(crd)
	if err != nil {
		return nil, err
	}
	return apply.NewIntent(m, apply.Marks{Hub: s.Hub, Owner: idOf(def), Annotations: map[string]string{v1alpha1.AnnotationAccepted: record}})
}
