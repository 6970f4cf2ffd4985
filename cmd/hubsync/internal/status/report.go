package status

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/cmd/hubsync/internal/subject"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
)

// report is the fleet at one moment.
type report struct {
	Members []member `json:"members"`
	Items   []item   `json:"items"`
	// Total and Ready count the items before --unready has left some out.
	Total int `json:"total"`
	Ready int `json:"ready"`
	// Forbidden are the kinds that the user may not list.
	Forbidden []string `json:"forbidden,omitempty"`
	// Error is all that a watch reports while it has lost the hub.
	Error string `json:"error,omitempty"`
}

type member struct {
	Name string        `json:"name"`
	Mode v1alpha1.Mode `json:"mode"`
	subject.Health
	Taints []string `json:"taints,omitempty"`
}

type item struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
	subject.Health
	PlacedClusters int32  `json:"placedClusters"`
	ReadyClusters  int32  `json:"readyClusters"`
	HeldRemovals   int    `json:"heldRemovals,omitempty"`
	Clusters       []cell `json:"clusters"`
}

// cell is an item on one member.
type cell struct {
	Name string `json:"name"`
	subject.Health
	Revision string `json:"revision,omitempty"`
}

type filter struct {
	unready  bool
	clusters []string
}

func (f filter) shows(member string) bool {
	return len(f.clusters) == 0 || slices.Contains(f.clusters, member)
}

func newReport(members, objects []*kube.Object, f filter) (*report, error) {
	r := &report{Members: []member{}, Items: []item{}}
	for _, o := range members {
		mc, err := subject.Typed[v1alpha1.MemberCluster](o)
		if err != nil {
			return nil, err
		}
		m := member{Name: mc.Name, Mode: mc.Spec.Mode, Health: subject.HealthOf(mc.Status.Conditions, mc.Status.ObservedGeneration, mc.Generation)}
		for _, taint := range mc.Spec.Taints {
			m.Taints = append(m.Taints, taint.ToString())
		}
		if f.shows(m.Name) {
			r.Members = append(r.Members, m)
		}
	}
	for _, o := range objects {
		status, err := subject.Status(o)
		if err != nil {
			return nil, err
		}
		it := itemOf(o, status, f)
		// A status names at most 100 members, so one with more may be on those that it leaves out.
		if subject.Foreign(status) || len(f.clusters) > 0 && len(it.Clusters) == 0 && int(status.PlacedClusters) <= len(status.Clusters) {
			continue
		}
		if r.Total++; it.Ready {
			r.Ready++
		}
		if !f.unready || it.Mark() != subject.MarkReady {
			r.Items = append(r.Items, it)
		}
	}
	slices.SortFunc(r.Members, func(a, b member) int { return cmp.Compare(a.Name, b.Name) })
	slices.SortFunc(r.Items, func(a, b item) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name), cmp.Compare(a.APIVersion, b.APIVersion))
	})
	return r, nil
}

func itemOf(o *kube.Object, status v1alpha1.SyncStatus, f filter) item {
	it := item{
		APIVersion: o.GVK.GroupVersion().String(), Kind: o.GVK.Kind, Namespace: o.Namespace, Name: o.Name,
		Health:         subject.HealthOf(status.Conditions, status.ObservedGeneration, o.Generation),
		PlacedClusters: status.PlacedClusters, ReadyClusters: status.ReadyClusters, HeldRemovals: len(status.HeldRemovals), Clusters: []cell{},
	}
	if it.Ready {
		it.Reason, it.Message = subject.Trouble(status.Conditions)
	}
	for _, c := range status.Clusters {
		if f.shows(c.Name) {
			it.Clusters = append(it.Clusters, cell{Name: c.Name, Revision: c.Revision, Ready: c.Ready, Reason: c.Reason, Message: c.Message})
		}
	}
	return it
}

// columns names every member that is registered or has something.
func (r *report) columns() []string {
	names := map[string]bool{}
	for _, m := range r.Members {
		names[m.Name] = true
	}
	for _, it := range r.Items {
		for _, c := range it.Clusters {
			names[c.Name] = true
		}
	}
	return slices.Sorted(maps.Keys(names))
}

func (it item) id() manifest.ID {
	return manifest.ID{GroupKind: schema.FromAPIVersionAndKind(it.APIVersion, it.Kind).GroupKind(), Namespace: it.Namespace, Name: it.Name}
}
