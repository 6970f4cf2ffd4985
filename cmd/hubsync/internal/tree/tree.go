package tree

import (
	"fmt"
	"slices"
	"strings"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/cmd/hubsync/internal/output"
	"hubsync.dev/hubsync/cmd/hubsync/internal/subject"
	"hubsync.dev/hubsync/sync/kube"
)

// maxReady is how many ready members are shown one by one.
const maxReady = 5

// node is a claim, a member or a resource.
type node struct {
	// Member is set on a member's node, and Resource on a resource's.
	Member   string `json:"member,omitempty"`
	Resource string `json:"resource,omitempty"`
	Object   string `json:"object,omitempty"`
	subject.Health
	Revision string `json:"revision,omitempty"`
	// Unknown is true for a resource that exists, and whose health no status had room for.
	Unknown bool `json:"unknown,omitempty"`
	// Note says why less is shown than might be.
	Note       string  `json:"note,omitempty"`
	FirstCause bool    `json:"firstCause,omitempty"`
	Children   []*node `json:"children,omitempty"`
}

type tree struct {
	node
	PlacedClusters int32 `json:"placedClusters"`
	ReadyClusters  int32 `json:"readyClusters"`
	// Omitted counts the members that are not among the children, with no --cluster to say so.
	Omitted      int                    `json:"omitted,omitempty"`
	HeldRemovals []v1alpha1.HeldRemoval `json:"heldRemovals,omitempty"`
	Cause        *cause                 `json:"cause,omitempty"`

	args string
	// stale is true if the members' entries are about an earlier generation.
	stale bool
}

type cause struct {
	Path    []string `json:"path"`
	Reason  string   `json:"reason"`
	Message string   `json:"message"`
}

// fromStatus builds all that the object itself tells.
func fromStatus(o *kube.Object, clusters []string, all bool) (*tree, error) {
	status, err := subject.Status(o)
	if err != nil {
		return nil, err
	}
	if subject.Foreign(status) {
		return nil, fmt.Errorf("%s is not a claim of hubsync", o.Ref())
	}
	t := &tree{
		Object: o.Ref().String(), Health: subject.HealthOf(status.Conditions, status.ObservedGeneration, o.Generation),
		PlacedClusters: status.PlacedClusters, ReadyClusters: status.ReadyClusters, HeldRemovals: status.HeldRemovals,
		args: subject.Args(o.ID()), stale: status.ObservedGeneration < o.Generation,
	}
	if t.Ready {
		t.Reason, t.Message = subject.Trouble(status.Conditions)
	}
	for _, name := range clusters {
		if !slices.ContainsFunc(status.Clusters, func(c v1alpha1.ClusterStatus) bool { return c.Name == name }) {
			return nil, fmt.Errorf("the status of %s does not name the member %q; leave out --cluster to see those that it does", o.Ref(), name)
		}
	}
	if len(clusters) == 0 {
		t.Omitted = max(int(status.PlacedClusters)-len(status.Clusters), 0)
	}
	for _, c := range status.Clusters {
		switch {
		case len(clusters) > 0 && !slices.Contains(clusters, c.Name):
		case len(clusters) == 0 && c.Ready && !all && status.ReadyClusters > maxReady:
			t.Omitted++
		default:
			t.Children = append(t.Children, &node{
				Member: c.Name, Revision: c.Revision, Ready: c.Ready, Reason: c.Reason, Message: c.Message, Children: blocking(c.Resources),
			})
		}
	}
	return t, nil
}

func blocking(resources []v1alpha1.BlockingResource) (nodes []*node) {
	for _, r := range resources {
		nodes = append(nodes, &node{Resource: r.Name, Object: r.Object, Reason: r.Reason, Message: r.Message})
	}
	return nodes
}

func (n *node) label() string {
	if n.Resource != "" && n.Object != "" {
		return n.Resource + ": " + n.Object
	}
	return n.Member + n.Resource + n.Object
}

func (n *node) healthy() bool { return n.Unknown || n.Mark() == subject.MarkReady }

// explainedBy returns the child that a node's fault comes from. Statuses list causes before their effects.
func (n *node) explainedBy() *node {
	for _, child := range n.Children {
		// A fault of the whole, such as a missing Composition, is repeated by each member.
		repeats := child.Member != "" && child.Message == n.Message
		upstream := child.Member == "" && child.Resource == ""
		if !child.healthy() && !repeats && (child.Reason == n.Reason || upstream) {
			return child
		}
	}
	return nil
}

// markCause follows the fault down to where it begins.
func (t *tree) markCause() {
	n := &t.node
	// A member that is being left has no say in the conditions.
	if i := slices.IndexFunc(t.Children, func(c *node) bool { return !c.healthy() }); n.healthy() && i >= 0 {
		n = t.Children[i]
	}
	if n.healthy() {
		return
	}
	var path []string
	for next := n; next != nil; next = n.explainedBy() {
		if n = next; n != &t.node {
			path = append(path, n.label())
		} else if t.stale {
			break
		}
	}
	n.FirstCause, t.Cause = true, &cause{Path: append([]string{t.label()}, path...), Reason: n.Reason, Message: n.Message}
}

// Print draws the tree.
func (t *tree) Print(page *output.Page) {
	root := t.node
	root.Note = fmt.Sprintf("ready on %d of %s", t.ReadyClusters, output.Count(int(t.PlacedClusters), "member"))
	if t.Omitted > 0 {
		root.Children = append(slices.Clip(root.Children), &node{Unknown: true, Object: output.Count(t.Omitted, "more member"), Note: "--cluster and --all show more"})
	}
	root.print(page, "", "")
	if t.Cause != nil {
		page.Line()
		page.Line(output.Bold.Text("First cause: "), output.Plain.Text(strings.Join(t.Cause.Path[min(1, len(t.Cause.Path)-1):], " > ")))
		page.Linef("  %s", t.Cause.Message)
	}
	if len(t.HeldRemovals) > 0 {
		page.Line()
		page.Linef("Held: %s. To see what would go: hubsync approve %s --dry-run", output.Count(len(t.HeldRemovals), "removal"), t.args)
	}
}

func (n *node) print(page *output.Page, branch, indent string) {
	line := []output.Span{output.Faint.Text(branch), n.Mark(), output.Plain.Text(" " + n.label())}
	if n.Unknown {
		line[1] = output.Faint.Text("·")
	}
	if !n.healthy() {
		line = append(line, output.Plain.Text("  "), n.Word())
	}
	for _, aside := range []string{n.Revision, n.Note} {
		if aside != "" {
			line = append(line, output.Faint.Text("  ("+aside+")"))
		}
	}
	if n.FirstCause {
		line = append(line, output.Bold.Text("  <- first cause"))
	}
	page.Line(line...)
	if !n.healthy() && !n.FirstCause && n.Message != "" && n.explainedBy() == nil {
		bar := "  "
		if len(n.Children) > 0 {
			bar = "│ "
		}
		page.Line(output.Faint.Text(indent+bar), output.Plain.Text(n.Message))
	}
	for i, child := range n.Children {
		if i < len(n.Children)-1 {
			child.print(page, indent+"├─ ", indent+"│  ")
		} else {
			child.print(page, indent+"└─ ", indent+"   ")
		}
	}
}
