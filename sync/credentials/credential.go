package credentials

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"hubsync.dev/hubsync/apis/v1alpha1"
)

// Server is an API server's address, and how to trust it.
type Server struct {
	URL, TLSName, CA, Proxy string
	Insecure                bool
}

// ServerOf returns the server of a connection, with its CA file read. A proxy is not carried over: it is the caller's own.
func ServerOf(config *rest.Config) (Server, error) {
	trust := &rest.Config{CAFile: config.CAFile, CAData: config.CAData}
	err := rest.LoadTLSFiles(trust)
	return Server{URL: config.Host, TLSName: config.ServerName, CA: string(trust.CAData), Insecure: config.Insecure}, err
}

// Credential is a token for a server, and the policy by which it is renewed.
type Credential struct {
	Server Server
	Token  Token
	Policy Policy
}

// Renewable says whether a Secret asks to have its token renewed.
func Renewable(secret *corev1.Secret) bool {
	_, ok := secret.Annotations[AnnotationLifetime]
	return ok
}

// Read returns the credential in a Secret. Of its kubeconfig only the inline server and token count,
// so whoever writes the Secret can make nobody run a program or read a file.
func Read(secret *corev1.Secret) (Credential, error) {
	c, err := read(secret)
	if err != nil {
		return c, fmt.Errorf("read Secret %s/%s: %w", secret.Namespace, secret.Name, err)
	}
	return c, nil
}

func read(secret *corev1.Secret) (c Credential, err error) {
	// The parser's errors can quote the token.
	config, err := clientcmd.Load(secret.Data[v1alpha1.KubeconfigKey])
	if err != nil {
		return c, fmt.Errorf("key %q is not a kubeconfig", v1alpha1.KubeconfigKey)
	}
	current := config.Contexts[config.CurrentContext]
	if current == nil || config.Clusters[current.Cluster] == nil || config.AuthInfos[current.AuthInfo] == nil {
		return c, errors.New("the kubeconfig has no current context with a cluster and a user")
	}
	cluster := config.Clusters[current.Cluster]
	c.Server = Server{
		URL: cluster.Server, TLSName: cluster.TLSServerName, CA: string(cluster.CertificateAuthorityData),
		Proxy: cluster.ProxyURL, Insecure: cluster.InsecureSkipTLSVerify,
	}
	if c.Token, err = parseToken(config.AuthInfos[current.AuthInfo].Token); err != nil {
		return c, err
	}
	c.Policy, err = readPolicy(secret.Annotations)
	return c, err
}

func (c Credential) kubeconfig() api.Config {
	const name = "hubsync"
	return api.Config{
		Clusters: map[string]*api.Cluster{name: {
			Server: c.Server.URL, TLSServerName: c.Server.TLSName, CertificateAuthorityData: []byte(c.Server.CA),
			ProxyURL: c.Server.Proxy, InsecureSkipTLSVerify: c.Server.Insecure,
		}},
		AuthInfos:      map[string]*api.AuthInfo{name: {Token: c.Token.value}},
		Contexts:       map[string]*api.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}
}

// Kubeconfig returns the server and the token as a kubeconfig.
func (c Credential) Kubeconfig() ([]byte, error) { return clientcmd.Write(c.kubeconfig()) }

// Config returns a connection with the token.
func (c Credential) Config() (*rest.Config, error) {
	config, err := clientcmd.NewDefaultClientConfig(c.kubeconfig(), nil).ClientConfig()
	if err != nil {
		return nil, err
	}
	config.QPS = -1
	return config, nil
}

// Due returns when to renew. last is the caller's own latest renewal, if any:
// it keeps a server whose clock is far behind from causing one renewal after another.
func (c Credential) Due(last time.Time) time.Time {
	life := c.Token.Expires.Sub(c.Token.Issued)
	age := life / 4
	if c.Policy.RenewAfter != 0 {
		age = min(c.Policy.RenewAfter, life/2)
	}
	if last.After(c.Token.Issued) {
		return last.Add(age)
	}
	return c.Token.Issued.Add(age)
}

// Renew uses the token to get its successor.
func (c Credential) Renew(ctx context.Context) (Credential, error) {
	config, err := c.Config()
	if err != nil {
		return c, err
	}
	c.Token, err = Issue(ctx, config, c.Token.Account, c.Policy.Lifetime)
	return c, err
}

// Refused says whether an error of Renew means that the token is no good.
// For some seconds a server still accepts the token of a deleted account, and only fails to find the account.
func Refused(err error) bool { return apierrors.IsUnauthorized(err) || apierrors.IsNotFound(err) }

// WhyRefused gives the likely reason why a server does not accept the token.
func (t Token) WhyRefused() string {
	if time.Now().After(t.Expires) {
		return fmt.Sprintf("the %s expired at %s", t, t.Expires.UTC().Format(time.RFC3339))
	}
	return fmt.Sprintf("the %s was revoked", t)
}
