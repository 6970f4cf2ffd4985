// Package serve holds the commands that run controllers: hub and agent.
package serve

import (
	"context"
	"errors"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/cmd/hubsync/internal/cli"
	"hubsync.dev/hubsync/config"
	"hubsync.dev/hubsync/hub"
	"hubsync.dev/hubsync/hub/conversion"
	"hubsync.dev/hubsync/hub/members"
	"hubsync.dev/hubsync/hub/shares"
	"hubsync.dev/hubsync/member/agent"
	"hubsync.dev/hubsync/member/composer"
	"hubsync.dev/hubsync/sync/credentials"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/work"
)

// process is what both commands have before they build their manager.
type process struct {
	config.Settings
	cluster *rest.Config
	options manager.Options
}

// Hub returns the command that runs the hub.
func Hub(cluster *cli.Cluster) *cobra.Command {
	return command(&cobra.Command{
		Use:   "hub",
		Short: "Run the hub's controllers",
		Long:  "Run the hub's controllers, and compose the members in Push mode, which replicas share.\nEach flag can also be set by a HUBSYNC_* variable or in the file of --config.",
		Example: `  # On a laptop, against a cluster that has the CRDs
  hubsync hub --kubeconfig hub.kubeconfig --leader-elect=false --log-format console`,
	}, cluster, config.HubFlags(), runHub)
}

// Agent returns the command that runs a member's agent.
func Agent(cluster *cli.Cluster) *cobra.Command {
	return command(&cobra.Command{
		Use:   "agent",
		Short: "Run the agent of a member in Agent mode",
		Long: "Run the agent of a member. It finds its name and its credential for the hub on the member, where \"hubsync join\" put them.\n" +
			"Each flag can also be set by a HUBSYNC_* variable or in the file of --config.",
		Example: "  hubsync agent --kubeconfig member.kubeconfig",
	}, cluster, config.AgentFlags(), runAgent)
}

func command(cmd *cobra.Command, cluster *cli.Cluster, flags *pflag.FlagSet, run func(context.Context, process) error) *cobra.Command {
	cmd.Args = cobra.NoArgs
	cmd.Flags().AddFlagSet(flags)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		settings, err := config.Load(flags)
		if err != nil {
			return err
		}
		log, err := settings.Logger(cmd.ErrOrStderr())
		if err != nil {
			return err
		}
		ctrl.SetLogger(log)
		klog.SetLogger(log)
		p := process{Settings: settings, options: manager.Options{
			Logger:                        log,
			BaseContext:                   func() context.Context { return logr.NewContext(context.WithoutCancel(cmd.Context()), log) },
			Metrics:                       metricsserver.Options{BindAddress: settings.MetricsBindAddress},
			HealthProbeBindAddress:        settings.HealthProbeBindAddress,
			PprofBindAddress:              settings.PprofBindAddress,
			LeaderElection:                settings.LeaderElect,
			LeaderElectionID:              "hubsync-" + cmd.Name(),
			LeaderElectionNamespace:       v1alpha1.SystemNamespace,
			LeaderElectionReleaseOnCancel: true,
			LeaseDuration:                 &settings.LeaseDuration,
			RenewDeadline:                 new(settings.LeaseDuration * 2 / 3),
			RetryPeriod:                   new(shares.RenewInterval(settings.LeaseDuration)),
		}}
		if p.cluster, err = cluster.Config(); err != nil {
			return err
		}
		releaseStartupPages()
		return run(logr.NewContext(cmd.Context(), log), p)
	}
	return cmd
}

func addProbes(mgr manager.Manager) error {
	return errors.Join(mgr.AddHealthzCheck("ping", healthz.Ping), mgr.AddReadyzCheck("ping", healthz.Ping))
}

func runHub(ctx context.Context, p process) error {
	load := &work.Load{}
	h, err := hub.New(ctx, p.cluster, hub.Options{
		Name: p.HubName, Workers: p.Workers, Load: load, Manager: p.options,
		Trust:   members.Trust{Exec: p.AllowKubeconfigExec, Files: p.AllowKubeconfigFiles},
		Webhook: conversion.Options{InCluster: config.InCluster(p.cluster.Host), BindAddress: p.WebhookBindAddress, URL: p.WebhookURL},

		DiscoverClusterAPI: p.DiscoverClusterAPI, DiscoverClusterProfiles: p.DiscoverClusterProfiles,
	})
	if err != nil {
		return err
	}
	composers := composer.Fleet{Options: composer.Options{Hub: h.Name, Workers: p.Workers, Load: load}}
	if err := errors.Join(h.AddComposers(composers), addProbes(h.GetLocalManager())); err != nil {
		return err
	}
	logr.FromContextOrDiscard(ctx).Info("Starting the hub", "name", h.Name)
	return h.Start(ctx)
}

func runAgent(ctx context.Context, p process) error {
	saveMemory(p.PprofBindAddress)
	link, err := credentials.LoadAgent(ctx, p.cluster)
	if err != nil {
		return err
	}
	a := &agent.Agent{Name: link.Member, HubName: link.Hub, Workers: p.Workers}
	if a.Member, err = kube.NewClient(p.cluster); err != nil {
		return err
	}
	if a.Hub, err = kube.NewClient(link.HubConfig); err != nil {
		return err
	}
	p.options.Scheme = runtime.NewScheme()
	if err := corev1.AddToScheme(p.options.Scheme); err != nil {
		return err
	}
	mgr, err := ctrl.NewManager(p.cluster, p.options)
	if err != nil {
		return err
	}
	if err := errors.Join(mgr.Add(link), mgr.Add(a), addProbes(mgr)); err != nil {
		return err
	}
	logr.FromContextOrDiscard(ctx).Info("Starting the agent", "member", a.Name, "hub", a.HubName)
	releaseStartupPages() // those of reading kubeconfigs and of building the manager
	return mgr.Start(ctx)
}
