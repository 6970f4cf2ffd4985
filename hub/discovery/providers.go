package discovery

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	clientcmdv1 "k8s.io/client-go/tools/clientcmd/api/v1"
	"sigs.k8s.io/yaml"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/hub/inputs"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/problem"
)

const (
	// providersSecret is in hubsync-system, as whoever writes it chooses programs for the hub to run, like the author of a kubeconfig there.
	providersSecret, providersKey = "access-providers", "providers.yaml"
	// execExtension is the one extension of a profile that is passed on. A plugin reads it as data, never as arguments or variables.
	execExtension = "client.authentication.k8s.io/exec"
)

// provider is the administrator's word on one name among a ClusterProfile's accessProviders.
type provider struct {
	Name       string                 `json:"name"`
	ExecConfig clientcmdv1.ExecConfig `json:"execConfig"`
	// Servers are the hosts to which the plugin's credential may be sent. A leading "*." stands for any below a domain.
	Servers []string `json:"servers"`
}

// access is one of a profile's accessProviders.
type access struct {
	Name    string              `json:"name"`
	Cluster clientcmdv1.Cluster `json:"cluster"`
}

// provided returns a kubeconfig from the first provider that a ClusterProfile offers, or nil if it offers none yet.
func (r *round) provided(profile *kube.Object) ([]byte, error) {
	status, err := kube.Status[struct {
		AccessProviders []access `json:"accessProviders"`
	}](profile)
	offered := status.AccessProviders
	if err != nil || len(offered) == 0 {
		return nil, err
	}
	secret, err := inputs.Get(r.watches, manifest.SecretKind, v1alpha1.ObjectRef{Name: providersSecret})
	if err != nil {
		return nil, fmt.Errorf("its accessProviders need a list of plugins: %w", err)
	}
	data, err := kube.Data(secret)
	if err != nil {
		return nil, err
	}
	return kubeconfigFrom(data[providersKey], offered)
}

func kubeconfigFrom(list []byte, offered []access) ([]byte, error) {
	var known struct {
		Providers []provider `json:"providers"`
	}
	if yaml.UnmarshalStrict(list, &known) != nil { // the parser's error may quote a credential
		return nil, refused("%s in the Secret %s is not a list of providers, each with only name, execConfig and servers", providersKey, providersSecret)
	}
	for _, p := range known.Providers {
		if i := slices.IndexFunc(offered, func(a access) bool { return a.Name == p.Name }); i >= 0 {
			return p.kubeconfig(offered[i].Cluster)
		}
	}
	return nil, refused("none of its accessProviders, such as %q, is under %s in the Secret %s; add one", offered[0].Name, providersKey, providersSecret)
}

// kubeconfig joins the administrator's plugin to a profile's cluster. The profile must not be able to have the credential sent elsewhere.
func (p provider) kubeconfig(given clientcmdv1.Cluster) ([]byte, error) {
	server, err := url.Parse(given.Server)
	switch {
	case err != nil || server.Scheme != "https" || server.User != nil:
		return nil, refused("accessProviders[%s]: the server must be an https address without a user", p.Name)
	case !slices.ContainsFunc(p.Servers, func(pattern string) bool { return matches(pattern, server.Hostname()) }):
		return nil, refused("accessProviders[%s]: the host %q is not among that provider's servers in the Secret %s; add it if it may have the credential", p.Name, server.Hostname(), providersSecret)
	case given.InsecureSkipTLSVerify || given.ProxyURL != "" || given.CertificateAuthority != "":
		return nil, refused("accessProviders[%s]: insecure-skip-tls-verify, proxy-url and certificate-authority are not taken from a profile; use a kubeconfig Secret", p.Name)
	}
	given.Extensions = slices.DeleteFunc(given.Extensions, func(e clientcmdv1.NamedExtension) bool { return e.Name != execExtension })
	p.ExecConfig.InteractiveMode = clientcmdv1.NeverExecInteractiveMode
	return yaml.Marshal(clientcmdv1.Config{
		APIVersion: "v1", Kind: "Config", CurrentContext: p.Name,
		Clusters:  []clientcmdv1.NamedCluster{{Name: p.Name, Cluster: given}},
		AuthInfos: []clientcmdv1.NamedAuthInfo{{Name: p.Name, AuthInfo: clientcmdv1.AuthInfo{Exec: &p.ExecConfig}}},
		Contexts:  []clientcmdv1.NamedContext{{Name: p.Name, Context: clientcmdv1.Context{Cluster: p.Name, AuthInfo: p.Name}}},
	})
}

func matches(pattern, host string) bool {
	pattern, host = strings.ToLower(pattern), strings.ToLower(host)
	if strings.HasPrefix(pattern, "*.") {
		return strings.HasSuffix(host, pattern[1:])
	}
	return host != "" && host == pattern
}

func refused(format string, args ...any) error {
	return problem.New(v1alpha1.ReasonInvalidKubeconfig, format, args...)
}
