package local

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// Files in a cluster's folder.
const (
	certFile       = "tls.crt"
	keyFile        = "tls.key"
	signingKeyFile = "service-accounts.key"
	tokensFile     = "tokens.csv"
	kubeconfigFile = "kubeconfig"
)

// writeCredentials makes the server's keys and the administrator's kubeconfig.
func (c *Cluster) writeCredentials() error {
	chain, key, err := cert.GenerateSelfSignedCertKeyWithOptions(cert.SelfSignedCertKeyOptions{
		Host: loopback, AlternateDNS: []string{"localhost"}, MaxAge: 365 * 24 * time.Hour,
	})
	if err != nil {
		return err
	}
	signingKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return err
	}
	token := rand.Text()
	c.Kubeconfig, err = clientcmd.Write(api.Config{
		Clusters:       map[string]*api.Cluster{c.Name: {Server: "https://" + c.port.Address(), CertificateAuthorityData: chain}},
		AuthInfos:      map[string]*api.AuthInfo{c.Name: {Token: token}},
		Contexts:       map[string]*api.Context{c.Name: {Cluster: c.Name, AuthInfo: c.Name}},
		CurrentContext: c.Name,
	})
	if err != nil {
		return err
	}
	if c.Config, err = clientcmd.RESTConfigFromKubeConfig(c.Kubeconfig); err != nil {
		return err
	}
	c.Config.QPS = -1
	c.KubeconfigPath = filepath.Join(c.dir, kubeconfigFile)

	write := func(name string, data []byte) error { return os.WriteFile(filepath.Join(c.dir, name), data, 0o600) }
	return errors.Join(
		write(certFile, chain),
		write(keyFile, key),
		write(signingKeyFile, signingKey),
		write(tokensFile, []byte(token+",admin,admin,system:masters\n")),
		write(kubeconfigFile, c.Kubeconfig),
	)
}
