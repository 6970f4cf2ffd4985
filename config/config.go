// Package config reads the settings of the hub and the agent, and sets up their log.
package config

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"github.com/spf13/viper"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Settings are those of the hub and the agent. A flag wins over a HUBSYNC_* variable, and that over the file.
type Settings struct {
	Config                 string        `mapstructure:"config"`
	LogLevel               string        `mapstructure:"log-level"`
	LogFormat              string        `mapstructure:"log-format"`
	MetricsBindAddress     string        `mapstructure:"metrics-bind-address"`
	HealthProbeBindAddress string        `mapstructure:"health-probe-bind-address"`
	PprofBindAddress       string        `mapstructure:"pprof-bind-address"`
	LeaderElect            bool          `mapstructure:"leader-elect"`
	LeaseDuration          time.Duration `mapstructure:"lease-duration"`
	Workers                int           `mapstructure:"workers"`

	// The rest are the hub's alone.
	HubName                 string   `mapstructure:"hub-name"`
	AllowKubeconfigExec     bool     `mapstructure:"allow-kubeconfig-exec"`
	AllowKubeconfigFiles    bool     `mapstructure:"allow-kubeconfig-files"`
	WebhookBindAddress      string   `mapstructure:"webhook-bind-address"`
	WebhookURL              string   `mapstructure:"webhook-url"`
	DiscoverClusterAPI      []string `mapstructure:"discover-cluster-api"`
	DiscoverClusterProfiles []string `mapstructure:"discover-cluster-profiles"`
}

const (
	maxWorkers         = 1024
	minLease, maxLease = 3 * time.Second, time.Hour
)

// InPod reports whether the process runs in a pod.
func InPod() bool { return os.Getenv("KUBERNETES_SERVICE_HOST") != "" }

// InCluster reports whether the process runs in a pod of the cluster whose API server has this URL.
func InCluster(server string) bool {
	u, err := url.Parse(server)
	return InPod() && err == nil && (u.Hostname() == os.Getenv("KUBERNETES_SERVICE_HOST") || strings.HasPrefix(u.Hostname()+".", "kubernetes.default."))
}

// Listen returns the default address for a port: every interface in a pod, and loopback anywhere else.
func Listen(port int) string {
	if InPod() {
		return fmt.Sprintf(":%d", port)
	}
	return fmt.Sprintf("127.0.0.1:%d", port)
}

// AgentFlags returns the flags of the agent.
func AgentFlags() *pflag.FlagSet {
	flags := pflag.NewFlagSet("settings", pflag.ContinueOnError)
	flags.String("config", "", "YAML, JSON or TOML file whose keys are the names of these flags")
	flags.String("log-level", "info", "debug, info, warn or error")
	flags.String("log-format", "json", "json or console")
	flags.String("metrics-bind-address", Listen(8080), "address of /metrics; 0 turns it off")
	flags.String("health-probe-bind-address", Listen(8081), "address of /healthz and /readyz; 0 turns them off")
	flags.String("pprof-bind-address", "0", "address of /debug/pprof; 0 turns it off")
	flags.Bool("leader-elect", true, "use Leases, so that several replicas can run: one leads, and those of a hub share the members in Push mode")
	flags.Duration("lease-duration", 15*time.Second, "how long the other replicas wait for one that has fallen silent")
	flags.Int("workers", 16, "objects worked on at once, in each stage and for each member")
	return flags
}

// HubFlags returns the flags of the hub.
func HubFlags() *pflag.FlagSet {
	flags := AgentFlags()
	flags.String("hub-name", "", `name of this hub, which is part of every composite's identity; by default the one it last ran with, or else "hub"`)
	flags.Bool("allow-kubeconfig-exec", false, "let members' kubeconfigs run credential plugins in the hub")
	flags.Bool("allow-kubeconfig-files", false, "let members' kubeconfigs name files of the hub")
	flags.String("webhook-bind-address", "", "address of the webhook that converts claims; by default :9443 in a pod of the hub, and else a free port on loopback")
	flags.String("webhook-url", "", "https URL at which the API server reaches that webhook; by default the Service hubsync-hub in a pod of the hub, and else the bound address")
	flags.StringSlice("discover-cluster-api", nil, "namespaces whose Cluster API Clusters become members")
	flags.StringSlice("discover-cluster-profiles", nil, "namespaces whose ClusterProfiles become members")
	return flags
}

// Load reads the settings, once the flags are parsed.
func Load(flags *pflag.FlagSet) (Settings, error) {
	v := viper.New()
	v.SetEnvPrefix("hubsync")
	v.SetEnvKeyReplacer(strings.NewReplacer("-", "_"))
	v.AutomaticEnv()
	if err := v.BindPFlags(flags); err != nil {
		return Settings{}, err
	}
	if file := v.GetString("config"); file != "" {
		v.SetConfigFile(file)
		if err := v.ReadInConfig(); err != nil {
			return Settings{}, fmt.Errorf("read the settings in %s: %w", file, err)
		}
	}
	var s Settings
	if err := v.UnmarshalExact(&s); err != nil {
		return s, fmt.Errorf("settings: %s", strings.Join(strings.Fields(err.Error()), " "))
	}
	return s, s.validate()
}

func (s Settings) validate() error {
	if s.Workers < 1 || s.Workers > maxWorkers {
		return fmt.Errorf("workers is %d; it must be from 1 to %d", s.Workers, maxWorkers)
	}
	if s.LeaseDuration < minLease || s.LeaseDuration > maxLease || s.LeaseDuration%time.Second != 0 {
		return fmt.Errorf("lease-duration is %s; it must be whole seconds from %s to %s, with a unit, such as 15s", s.LeaseDuration, minLease, maxLease)
	}
	if s.HubName != "" && len(validation.IsDNS1123Label(s.HubName)) > 0 {
		return errors.New("hub-name must be at most 63 lower-case letters, digits and dashes")
	}
	return nil
}
