package placement

import (
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/hub/members"
	"hubsync.dev/hubsync/sync/manifest"
)

// depart says how each member that has the object, and is not chosen, is left.
func (d *decider) depart() {
	for _, name := range slices.Concat(slices.Collect(maps.Keys(d.current)), slices.Collect(maps.Keys(d.Recorded.Leaving))) {
		if _, chosen := slices.BinarySearch(d.result.Chosen, name); chosen || d.forgotten(name) {
			continue
		}
		m := d.Fleet.Get(name)
		recorded, known := d.Recorded.Leaving[name]
		if !known {
			recorded = d.departure(name, m)
		}
		if known && slipped(recorded) && d.unfit(name, m) == "" && d.asks(name) {
			recorded += spare // more have returned than are needed
		}
		if d.result.Decision.Leaving == nil {
			d.result.Decision.Leaving = map[string]string{}
		}
		d.result.Decision.Leaving[name] = recorded
		switch {
		case m != nil && m.Spec.Leave == v1alpha1.LeavePurge, isHeld(recorded) && slices.Contains(d.Approved, recorded):
			d.result.Leaving[name] = Now
		case d.Placement.OnUnselect == v1alpha1.UnselectKeep && recorded != v1alpha1.DepartMove:
			d.result.Leaving[name] = Keep
		case recorded == v1alpha1.DepartRemove:
			d.result.Leaving[name] = AfterApplied
		case recorded == v1alpha1.DepartMove:
			d.result.Leaving[name] = AfterReady
		case d.Placement.OnUnselect == v1alpha1.UnselectRemove && (m == nil || validSelector(m.Spec.NamespaceSelector)):
			d.result.Leaving[name] = Now
		default:
			d.result.Leaving[name] = Hold
		}
	}
}

// validSelector keeps a mistyped selector, which takes no namespace, from counting as a reason to remove.
func validSelector(selector *metav1.LabelSelector) bool {
	_, err := metav1.LabelSelectorAsSelector(selector)
	return err == nil
}

// departure tells an instruction from what may be a slip.
func (d *decider) departure(name string, m *members.Member) string {
	if d.Own && d.byName() && slices.Contains(d.Recorded.Named, name) && !slices.Contains(d.Placement.ClusterNames, name) {
		return v1alpha1.DepartRemove
	}
	id := name + "-" + manifest.Hash(d.Identity, d.Epoch, name)[:8]
	if m != nil {
		_, following := d.Excluded(m)
		// A member that stood in while a slip lasted may hold data by now.
		standIn := slices.ContainsFunc(d.result.Chosen, func(c string) bool { r, was := d.Recorded.Leaving[c]; return was && slipped(r) })
		surplus := d.Own && d.Placement.Count > 0 && !standIn
		if following || (d.unfit(name, m) == "" && d.asks(name) && (surplus || d.evicted(m))) {
			return v1alpha1.DepartMove
		}
	}
	if d.unfit(name, m) == "" && d.asks(name) {
		return id + spare
	}
	return id
}
