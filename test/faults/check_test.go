package faults

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/deliver"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/test/testbed"
)

// tally counts what the checks have found. kept is how often an object was seen to have kept its UID.
type tally struct{ lost, leaked, kept int }

// name gives a name that no other test uses.
func (f *fleet) name(format string, args ...any) string {
	return f.NS + "-" + fmt.Sprintf(format, args...)
}

// compose applies a Composition, and returns its whole name.
func (f *fleet) compose(name string, b blueprint) string {
	f.T.Helper()
	f.blueprints[name] = append(f.blueprints[name], b)
	f.Hub.Apply(b.composition(name))
	return name
}

// put applies a claim or template. If its namesake is still being deleted, a later flush does.
func (f *fleet) put(name string, o owner) {
	f.T.Helper()
	f.owners[name], f.unsent[name] = append(f.owners[name], &o), true
	f.send(name)
}

func (f *fleet) send(name string) {
	f.T.Helper()
	if o := last(f.owners[name]); !f.leaving[name] || f.Hub.Get(o.ref(name)) == nil {
		f.Hub.Apply(o.yaml(name))
		delete(f.leaving, name)
		delete(f.unsent, name)
	}
}

func (f *fleet) flush() {
	f.T.Helper()
	for name := range f.unsent {
		f.send(name)
	}
}

func (f *fleet) remove(name string) {
	f.T.Helper()
	f.Hub.Delete(last(f.owners[name]).ref(name))
	f.owners[name], f.leaving[name] = append(f.owners[name], nil), true
	delete(f.unsent, name)
}

// list returns this test's objects of a kind.
func (f *fleet) list(v testbed.View, kind, namespace string) []*kube.Object {
	f.T.Helper()
	return slices.DeleteFunc(v.List(kind, namespace), func(o *kube.Object) bool { return !strings.Contains(o.Name, f.NS+"-") })
}

// held returns the composites and resources that these members hold.
func (f *fleet) held(names ...string) map[object]*kube.Object {
	f.T.Helper()
	all := map[object]*kube.Object{}
	for _, member := range names {
		for _, kind := range append([]string{xThings, instances}, resourceKinds...) {
			for _, o := range f.list(f.member(member), kind, "$NS") {
				all[object{member, kind, o.Name}] = o
			}
		}
	}
	return all
}

// findings are the differences between the model and the clusters.
type findings struct{ lost, leaked, other []string }

func (d findings) all() []string { return slices.Concat(d.lost, d.leaked, d.other) }

// unsettled describes each claim or template that is not Ready as it is now written, or that should be gone.
func (f *fleet) unsettled() map[string]string {
	f.T.Helper()
	found := map[string]string{}
	for name := range f.unsent {
		found[name] = "waits for its namesake to go"
	}
	for _, o := range append(f.list(f.Hub, things, "$NS"), f.list(f.Hub, templates, "")...) {
		doc, err := kube.Decode[struct {
			Status v1alpha1.SyncStatus `json:"status"`
		}](o)
		testbed.Must(f.T, err)
		ready, want := meta.FindStatusCondition(doc.Status.Conditions, v1alpha1.ConditionReady), last(f.owners[o.Name])
		if o.Deleting() || ready == nil || ready.Status != "True" || ready.ObservedGeneration != o.Generation || (want != nil && len(doc.Status.Clusters) != len(want.members)) {
			found[o.Name] = fmt.Sprintf("generation %d, deleting %t, decision %s, status %+v", o.Generation, o.Deleting(), o.Annotations[v1alpha1.AnnotationDecision], doc.Status)
		}
	}
	return found
}

func (f *fleet) compare() (d findings, held map[object]*kube.Object) {
	f.T.Helper()
	for name, why := range f.unsettled() {
		d.other = append(d.other, name+" is not settled: "+why)
	}
	wanted, held := f.wanted(), f.held(members...)
	for key, value := range wanted {
		if o := held[key]; o == nil || o.Deleting() {
			d.lost = append(d.lost, fmt.Sprint(key, " is missing"))
		} else if have := o.Annotations[valueKey]; have != value {
			d.other = append(d.other, fmt.Sprintf("%v has the value %s, not %s", key, have, value))
		}
	}
	for key, o := range held {
		if _, ok := wanted[key]; !ok {
			d.leaked = append(d.leaked, fmt.Sprint(key, " is left over, made at ", o.CreationTimestamp, " with the finalizers ", o.Finalizers))
		}
	}
	for _, member := range agents {
		for _, o := range f.list(f.Hub, deliveries, v1alpha1.MemberNamespace(member)) {
			_, claim := wanted[object{member, xThings, o.Name}]
			if _, template := wanted[object{member, instances, o.Name}]; deliver.IsOrder(o) && !claim && !template {
				d.leaked = append(d.leaked, fmt.Sprint(o.Ref(), " is left over"))
			}
		}
	}
	return d, held
}

// converge waits until the clusters are as the model says, and checks the UIDs of what should have stayed.
func (f *fleet) converge() {
	f.T.Helper()
	var d findings
	var held map[object]*kube.Object
	for deadline := time.Now().Add(2 * testbed.Patience); ; time.Sleep(300 * time.Millisecond) {
		late := time.Now().After(deadline)
		if f.flush(); !late && len(f.unsettled()) > 0 {
			continue
		}
		if d, held = f.compare(); late || len(d.all()) == 0 {
			break
		}
	}
	for key := range f.staying() {
		switch was, o := f.uids[key], held[key]; {
		case was == "" || o == nil:
		case was == string(o.UID):
			f.kept++
		default:
			d.lost = append(d.lost, fmt.Sprint(key, " has a new UID, from ", o.CreationTimestamp))
		}
	}
	f.lost, f.leaked = f.lost+len(d.lost), f.leaked+len(d.leaked)
	if all := d.all(); len(all) > 0 {
		f.T.Fatalf("%d differences from the model:\n%s", len(all), strings.Join(all[:min(len(all), 20)], "\n"))
	}
	f.forget()
	f.uids = map[object]string{}
	for key, o := range held {
		f.uids[key] = string(o.UID)
	}
}

// clear deletes all that the test has made, and checks that nothing of it remains, down to the parts that composites need.
func (f *fleet) clear() {
	f.T.Helper()
	for _, name := range slices.Sorted(maps.Keys(f.owners)) {
		if last(f.owners[name]) != nil {
			f.remove(name)
		}
	}
	for name := range f.blueprints {
		f.Hub.Delete(compositions + "//" + name)
	}
	f.converge()
	var left []string
	defer func() { f.leaked += len(left) }()
	testbed.Eventually(f.T, func() error {
		left = nil
		for _, c := range f.clusters() {
			kinds := []string{secrets, revisions}
			if c == f.Hub.Cluster {
				kinds = []string{secrets, deliveries} // its revisions are history
			}
			for _, kind := range kinds {
				for _, o := range f.list(f.On(c), kind, "") {
					left = append(left, c.Name+": "+o.Ref().String())
				}
			}
		}
		if len(left) > 0 {
			return fmt.Errorf("left over: %q", left)
		}
		return nil
	})
}
