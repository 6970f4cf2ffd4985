package testbed

import (
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// Proxy stands between hubsync and one API server. Callers keep their own tokens.
type Proxy struct {
	// Kubeconfig is the file of an administrator who goes through the proxy.
	Kubeconfig string

	server *httptest.Server
	next   http.Handler

	mu        sync.Mutex
	requests  []Request
	intercept Interceptor
}

// Interceptor handles a request in the proxy's place. It may hand it on to next.
type Interceptor func(w http.ResponseWriter, r *http.Request, next http.Handler)

// Request is one that is neither a watch nor about a Lease.
type Request struct{ Method, Path string }

func (r Request) String() string { return r.Method + " " + r.Path }

// adminToken stands for the administrator, whatever credential that really has.
const adminToken = "proxy-admin"

// NewProxy starts a proxy on loopback, and writes its kubeconfig to a file.
func NewProxy(admin *rest.Config, kubeconfig string) (*Proxy, error) {
	target, err := url.Parse(admin.Host)
	if err != nil {
		return nil, err
	}
	asAdmin, err := rest.TransportFor(admin)
	if err != nil {
		return nil, err
	}
	asCaller, err := rest.TransportFor(rest.AnonymousClientConfig(admin))
	if err != nil {
		return nil, err
	}
	quiet := log.New(io.Discard, "", 0)
	p := &Proxy{Kubeconfig: kubeconfig, next: &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }, FlushInterval: -1, ErrorLog: quiet,
		Transport: roundTripper(func(r *http.Request) (*http.Response, error) {
			if r.Header.Get("Authorization") != "Bearer "+adminToken {
				return asCaller.RoundTrip(r)
			}
			r.Header.Del("Authorization")
			return asAdmin.RoundTrip(r)
		}),
	}}
	p.server = httptest.NewUnstartedServer(p)
	p.server.EnableHTTP2, p.server.Config.ErrorLog = true, quiet
	p.server.StartTLS()
	return p, clientcmd.WriteToFile(clientcmdapi.Config{
		CurrentContext: "proxy",
		Contexts:       map[string]*clientcmdapi.Context{"proxy": {Cluster: "proxy", AuthInfo: "proxy"}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"proxy": {Token: adminToken}},
		Clusters: map[string]*clientcmdapi.Cluster{"proxy": {
			Server: p.server.URL, CertificateAuthorityData: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: p.server.Certificate().Raw}),
		}},
	}, kubeconfig)
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// Counted reports whether a request is one that Requests lists.
func Counted(r *http.Request) bool {
	return r.URL.Query().Get("watch") == "" && !strings.Contains(r.URL.Path, "/leases")
}

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	if Counted(r) {
		p.requests = append(p.requests, Request{r.Method, r.URL.Path})
	}
	intercept := p.intercept
	p.mu.Unlock()
	if intercept == nil {
		p.next.ServeHTTP(w, r)
		return
	}
	intercept(w, r, p.next)
}

// Intercept has every later request handled by i. Nil lets them through again.
func (p *Proxy) Intercept(i Interceptor) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.intercept = i
}

// Cut drops every connection, and each new request, until Intercept(nil).
func (p *Proxy) Cut() {
	p.Intercept(func(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) })
	p.Disconnect()
}

// Disconnect drops the connections that are open, and with them every watch.
func (p *Proxy) Disconnect() { p.server.CloseClientConnections() }

// Requests returns the requests since the last call.
func (p *Proxy) Requests() []Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	requests := p.requests
	p.requests = nil
	return requests
}

// Writes returns those requests that are not reads.
func Writes(requests []Request) []Request {
	return slices.DeleteFunc(slices.Clone(requests), func(r Request) bool { return r.Method == http.MethodGet })
}

func (p *Proxy) close() {
	p.Cut()
	p.server.Close()
}
