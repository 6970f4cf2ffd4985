// Package conversion serves the webhook by which the hub's API server converts claims between their versions.
package conversion

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"
	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/problem"
	"hubsync.dev/hubsync/sync/watch"
)

// The Service in front of the hub's pods, as the chart makes it.
const (
	serviceName = "hubsync-hub"
	servicePort = 443
	podAddress  = ":9443"
)

const (
	freePort = "127.0.0.1:0"
	// listenRetry is the pause between tries for a port that is taken.
	listenRetry = 2 * time.Second
	// requestTimeout is above the API server's own for a conversion.
	requestTimeout = time.Minute
)

// Options say where the webhook is.
type Options struct {
	// InCluster is true in a pod of the hub cluster.
	InCluster bool
	// BindAddress is where to listen. Empty is port 9443 in the cluster, and a free port on loopback outside it.
	BindAddress string
	// URL is where the API server finds the webhook. Empty is the Service in the cluster, and the bound address outside it.
	URL string
}

// Server is the webhook. Every replica runs it, and reads rules and certificate from the cluster when it first needs them.
type Server struct {
	options      Options
	certificates certificates
	http         *http.Server

	mu sync.Mutex
	// address is empty until the server listens.
	address string
}

// NewServer returns a server that does not listen yet.
func NewServer(ctx context.Context, client *kube.Client, options Options) (*Server, error) {
	if err := options.validate(); err != nil {
		return nil, err
	}
	s := &Server{options: options, certificates: certificates{client: client}}
	s.http = &http.Server{
		Handler:     newHandler(client),
		TLSConfig:   &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: s.certificates.serving},
		BaseContext: func(net.Listener) context.Context { return context.WithoutCancel(ctx) },
		ErrorLog:    slog.NewLogLogger(logr.ToSlogHandler(logr.FromContextOrDiscard(ctx).WithName("webhook")), slog.LevelInfo),

		ReadHeaderTimeout: requestTimeout, ReadTimeout: requestTimeout, WriteTimeout: requestTimeout, IdleTimeout: 2 * requestTimeout,
	}
	return s, nil
}

func (o Options) validate() error {
	if u, err := url.Parse(o.URL); o.URL != "" && (err != nil || u.Scheme != "https" || u.Hostname() == "" || u.User != nil || strings.Trim(u.RequestURI(), "/")+u.Fragment != "") {
		return fmt.Errorf("webhook-url is %q; it must be https://HOST or https://HOST:PORT", o.URL)
	}
	host, _, err := net.SplitHostPort(cmp.Or(o.BindAddress, freePort))
	if err != nil {
		return fmt.Errorf("webhook-bind-address must be HOST:PORT: %w", err)
	}
	if (host == "" || net.ParseIP(host).IsUnspecified()) && o.URL == "" && !o.InCluster {
		return fmt.Errorf("webhook-bind-address %s names no host for the API server to call; name one, or set webhook-url", o.BindAddress)
	}
	return nil
}

// NeedLeaderElection implements manager.LeaderElectionRunnable.
func (*Server) NeedLeaderElection() bool { return false }

// Start implements manager.Runnable. A free port is taken only once Endpoint asks, as nobody could know it before.
func (s *Server) Start(ctx context.Context) error {
	known := s.options.InCluster || s.options.BindAddress != ""
	for first := true; known && ctx.Err() == nil; first = false {
		_, err := s.listen(ctx)
		if err == nil {
			break
		}
		if first {
			logr.FromContextOrDiscard(ctx).Error(err, "The conversion webhook waits for its port")
		}
		select {
		case <-ctx.Done():
		case <-time.After(listenRetry):
		}
	}
	<-ctx.Done()
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), listenRetry)
	defer cancel()
	_ = s.http.Shutdown(grace) // the API server's client tries another replica
	return nil
}

func (s *Server) listen(ctx context.Context) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.address != "" {
		return s.address, nil
	}
	fallback := freePort
	if s.options.InCluster {
		fallback = podAddress
	}
	listener, err := (&net.ListenConfig{}).Listen(ctx, "tcp", cmp.Or(s.options.BindAddress, fallback))
	if err != nil {
		return "", err
	}
	s.address = listener.Addr().String()
	go func() {
		if err := s.http.ServeTLS(listener, "", ""); !errors.Is(err, http.ErrServerClosed) {
			logr.FromContextOrDiscard(ctx).Error(err, "The conversion webhook stopped")
		}
	}()
	return s.address, nil
}

// Endpoint returns the conversion of a definition's claim CRD, and when to ask again. It makes and renews the certificate,
// so it is for the leader alone. The pass is woken when the certificate changes.
func (s *Server) Endpoint(ctx context.Context, pass *watch.Pass[string], def *v1alpha1.ClaimDefinition) (*extv1.CustomResourceConversion, time.Duration, error) {
	store, err := pass.Follow(kube.Only(secretRef), secretRef.Namespace, secretRef.Name)
	if err != nil {
		return nil, 0, err
	}
	address, err := s.listen(ctx)
	if err != nil {
		return nil, 0, problem.New(v1alpha1.ReasonApplyFailed, "the conversion webhook cannot start: %v; free the port, or set --webhook-bind-address", err).After(listenRetry)
	}
	path, config := pathOf(def.Spec), &extv1.WebhookClientConfig{}
	host := serviceName + "." + v1alpha1.SystemNamespace + ".svc"
	if s.options.InCluster && s.options.URL == "" {
		config.Service = &extv1.ServiceReference{Namespace: v1alpha1.SystemNamespace, Name: serviceName, Path: &path, Port: new(int32(servicePort))}
	} else {
		base, err := url.Parse(cmp.Or(s.options.URL, "https://"+address))
		if err != nil {
			return nil, 0, err
		}
		host, config.URL = base.Hostname(), new(base.JoinPath(path).String()) //nolint:gosec // the names of a CRD are DNS names, and a hash has no slash
	}
	var again time.Duration
	if config.CABundle, again, err = s.certificates.ensure(ctx, store, host); err != nil {
		return nil, 0, err
	}
	return &extv1.CustomResourceConversion{
		Strategy: extv1.WebhookConverter,
		Webhook:  &extv1.WebhookConversion{ClientConfig: config, ConversionReviewVersions: []string{"v1"}},
	}, again, nil
}
