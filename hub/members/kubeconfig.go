package members

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// Trust is what a member's kubeconfig may make the hub do. Whoever can write the Secret gets these powers.
type Trust struct {
	// Exec allows running a credential plugin.
	Exec bool
	// Files allows reading tokens, keys and certificates from the hub's file system.
	Files bool
}

// RESTConfig reads a kubeconfig. It checks before it builds, as building already reads files.
func (t Trust) RESTConfig(kubeconfig []byte) (*rest.Config, error) {
	raw, err := clientcmd.Load(kubeconfig)
	if err != nil {
		return nil, errors.New("it is not a valid kubeconfig") // the parser's error may quote a credential
	}
	if raw.CurrentContext == "" && len(raw.Contexts) == 1 {
		for name := range raw.Contexts {
			raw.CurrentContext = name
		}
	}
	if raw.CurrentContext == "" {
		return nil, errors.New("it has no current-context")
	}
	if err := clientcmdapi.MinifyConfig(raw); err != nil {
		return nil, err
	}
	if err := t.check(raw); err != nil {
		return nil, err
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(*raw, raw.CurrentContext, &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if err != nil {
		return nil, err
	}
	config.QPS = -1
	return config, nil
}

func (t Trust) check(raw *clientcmdapi.Config) error {
	file := func(field, path string) error {
		if path == "" || t.Files {
			return nil
		}
		return fmt.Errorf("its %s names a file; put the content inline (kubectl config view --flatten), or start the hub with --allow-kubeconfig-files", field)
	}
	var errs []error
	for _, cluster := range raw.Clusters {
		errs = append(errs, file("certificate-authority", cluster.CertificateAuthority), checkAddresses(cluster))
	}
	for _, user := range raw.AuthInfos {
		if (user.Exec != nil || user.AuthProvider != nil) && !t.Exec {
			errs = append(errs, errors.New(`it has an exec plugin or an auth-provider; use a token, as "hubsync join" does, or start the hub with --allow-kubeconfig-exec`))
		}
		errs = append(errs, file("tokenFile", user.TokenFile), file("client-certificate", user.ClientCertificate), file("client-key", user.ClientKey))
	}
	return cmp.Or(errs...)
}

// checkAddresses refuses in its own words, as an address may hold a password and the library's errors quote it.
func checkAddresses(cluster *clientcmdapi.Cluster) error {
	if strings.Contains(cluster.Server, "@") {
		return errors.New("its server has a user or password in the address; put the credential under users")
	}
	if proxy, err := url.Parse(cluster.ProxyURL); cluster.ProxyURL != "" && (err != nil || !slices.Contains([]string{"http", "https", "socks5"}, proxy.Scheme)) {
		return errors.New("its proxy-url is not an http, https or socks5 URL")
	}
	return nil
}
