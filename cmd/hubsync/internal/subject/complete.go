package subject

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"hubsync.dev/hubsync/cmd/hubsync/internal/cli"
	"hubsync.dev/hubsync/sync/kube"
)

// completionTimeout bounds how long a shell hangs on a hub that does not answer.
const completionTimeout = 10 * time.Second

type completer func(ctx context.Context, hub *Hub, args []string, typed string) ([]string, cobra.ShellCompDirective)

func completion(cluster *cli.Cluster, complete completer) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		hub, err := Connect(cluster)
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		found, directive := complete(ctx, hub, args, typed)
		return slices.DeleteFunc(found, func(s string) bool { return !strings.HasPrefix(s, typed) }), directive | cobra.ShellCompDirectiveNoFileComp
	}
}

// Complete completes KIND/NAME, and the NAME of "KIND NAME".
func Complete(cluster *cli.Cluster, sorts Sort) cobra.CompletionFunc {
	return completion(cluster, func(ctx context.Context, hub *Hub, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		word, _, slash := strings.Cut(typed, "/")
		prefix := word + "/"
		switch {
		case len(args) == 0 && !slash:
			kinds, _ := hub.Kinds(ctx, sorts) // a shell has nowhere to show an error
			found := words(kinds)
			for i := range found {
				found[i] += "/"
			}
			return found, cobra.ShellCompDirectiveNoSpace
		case len(args) == 1:
			word, prefix = args[0], ""
		case len(args) > 1:
			return nil, 0
		}
		kind, err := hub.Kind(ctx, word, sorts)
		if err != nil {
			return nil, 0
		}
		return hub.names(ctx, kube.Selection{GVK: kind.GroupVersionKind, Namespace: hub.Namespace}, prefix), 0
	})
}

// CompleteKinds completes a kind.
func CompleteKinds(cluster *cli.Cluster, sorts Sort) cobra.CompletionFunc {
	return completion(cluster, func(ctx context.Context, hub *Hub, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
		kinds, _ := hub.Kinds(ctx, sorts) // a shell has nowhere to show an error
		return words(kinds), 0
	})
}

// CompleteMembers completes the name of a MemberCluster.
func CompleteMembers(cluster *cli.Cluster) cobra.CompletionFunc {
	return completion(cluster, func(ctx context.Context, hub *Hub, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
		return hub.names(ctx, kube.Selection{GVK: MemberKind}, ""), 0
	})
}

func (h *Hub) names(ctx context.Context, selection kube.Selection, prefix string) (names []string) {
	objects, _, _ := h.List(ctx, selection) // a shell has nowhere to show an error
	for _, o := range objects {
		names = append(names, prefix+o.Name)
	}
	return names
}
