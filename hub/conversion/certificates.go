package conversion

import (
	"context"
	"crypto/tls"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/cert"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/apply"
	"hubsync.dev/hubsync/sync/kube"
	"hubsync.dev/hubsync/sync/manifest"
	"hubsync.dev/hubsync/sync/watch"
)

var secretRef = manifest.Ref{GroupVersionKind: manifest.SecretKind, Namespace: v1alpha1.SystemNamespace, Name: "hubsync-conversion"}

// A new certificate is trusted long before it is served, so that replicas and CRDs need not change at the same moment.
const (
	day      = 24 * time.Hour
	lifetime = 365 * day
	// renewAt and switchAt are what is left of a certificate's life when its successor is made, and when that is first served.
	renewAt, switchAt = 120 * day, 60 * day
	// previous starts the keys of the certificate that has a successor.
	previous = "previous."
	// reread is how long a replica goes by the Secret as it last read it.
	reread = 5 * time.Second
)

// pairs is the data of the Secret.
type pairs map[string][]byte

// get returns nil for a certificate that is missing or damaged.
func (p pairs) get(prefix string) *tls.Certificate {
	pair, err := tls.X509KeyPair(p[prefix+corev1.TLSCertKey], p[prefix+corev1.TLSPrivateKeyKey])
	if err != nil {
		return nil
	}
	return &pair
}

func (p pairs) bundle() []byte {
	return slices.Concat(p[corev1.TLSCertKey], p[previous+corev1.TLSCertKey])
}

func (p pairs) serving(now time.Time) *tls.Certificate {
	if old := p.get(previous); old != nil && old.Leaf.NotAfter.Sub(now) > switchAt {
		return old
	}
	return p.get("")
}

// renewed returns nil if the pairs are good for now.
func (p pairs) renewed(host string, now time.Time) (pairs, error) {
	next := pairs{}
	if current := p.get(""); current != nil && current.Leaf.VerifyHostname(host) == nil {
		if current.Leaf.NotAfter.Sub(now) > renewAt {
			return nil, nil
		}
		next[previous+corev1.TLSCertKey], next[previous+corev1.TLSPrivateKeyKey] = p[corev1.TLSCertKey], p[corev1.TLSPrivateKeyKey]
	}
	var err error
	next[corev1.TLSCertKey], next[corev1.TLSPrivateKeyKey], err = cert.GenerateSelfSignedCertKeyWithOptions(cert.SelfSignedCertKeyOptions{Host: host, MaxAge: lifetime})
	return next, err
}

// certificates keeps the webhook's certificate in a Secret.
type certificates struct {
	client *kube.Client

	mu    sync.Mutex
	known pairs
	at    time.Time
}

// ensure returns what the API server must trust, and when to look again.
func (c *certificates) ensure(ctx context.Context, store *watch.Store, host string) ([]byte, time.Duration, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	live := store.Get(secretRef.Namespace, secretRef.Name)
	have := pairsOf(live)
	next, err := have.renewed(host, time.Now())
	if err != nil {
		return nil, 0, fmt.Errorf("make the webhook's certificate for %s: %w", host, err)
	}
	if next != nil {
		m := apply.IfAbsent(apply.Secret(secretRef.Namespace, secretRef.Name, next))
		if live != nil {
			m = apply.Set(m, live.ResourceVersion, "metadata", "resourceVersion")
		}
		written, err := c.client.Send(ctx, secretRef, kube.Patch{Type: types.ApplyPatchType, Manager: v1alpha1.HubFieldManager}, m)
		if err != nil {
			return nil, 0, apply.Explain(secretRef, err)
		}
		store.Wrote(written)
		have = pairsOf(written)
	}
	c.known, c.at = have, time.Now()
	return have.bundle(), day, nil
}

func pairsOf(secret *kube.Object) pairs {
	if secret == nil {
		return nil
	}
	data, _ := kube.Data(secret) // what cannot be read is replaced
	return data
}

// serving gives the certificate for a handshake. While the Secret cannot be read, the last one stands.
func (c *certificates) serving(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var err error
	if time.Since(c.at) > reread || c.known == nil && time.Since(c.at) > reread/50 {
		ctx, cancel := context.WithTimeout(hello.Context(), reread)
		defer cancel()
		var live *kube.Object
		if live, err = c.client.Get(ctx, secretRef); live != nil {
			c.known = pairsOf(live)
		}
		c.at = time.Now()
	}
	if pair := c.known.serving(time.Now()); pair != nil {
		return pair, nil
	}
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", secretRef, err)
	}
	return nil, fmt.Errorf("%s holds no certificate; the leader makes one when a definition needs it", secretRef)
}
