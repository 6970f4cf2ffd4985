// Package credentials issues and renews the ServiceAccount tokens that link a hub and its members.
// In both directions a token is used to request its own successor, so no lasting credential exists.
package credentials

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"hubsync.dev/hubsync/apis/v1alpha1"
)

// Annotations on a Secret whose token is renewed. Both hold a duration such as 168h.
const (
	AnnotationLifetime   = v1alpha1.KeyPrefix + "token-lifetime"
	AnnotationRenewAfter = v1alpha1.KeyPrefix + "token-renew-after"
)

const (
	// DefaultLifetime lets a link be down for five days and mend by itself.
	DefaultLifetime = 7 * 24 * time.Hour
	// MinLifetime is the least that an API server grants.
	MinLifetime = 10 * time.Minute

	requestTimeout = 20 * time.Second
)

// Policy says how long tokens live and when they are replaced.
type Policy struct {
	// Lifetime is what is asked for. An API server may grant less.
	Lifetime time.Duration
	// RenewAfter, if not zero, renews a token at this age rather than after a quarter of its life.
	RenewAfter time.Duration
}

// Validate refuses a policy that cannot work.
func (p Policy) Validate() error {
	if p.Lifetime < MinLifetime {
		return fmt.Errorf("the token lifetime %s is below the %s that Kubernetes requires", p.Lifetime, MinLifetime)
	}
	if p.RenewAfter != 0 && (p.RenewAfter < time.Second || p.RenewAfter > p.Lifetime/2) {
		return fmt.Errorf("the renewal age %s must lie between 1s and half the token lifetime, %s", p.RenewAfter, p.Lifetime/2)
	}
	return nil
}

// Annotations returns the stored form.
func (p Policy) Annotations() map[string]string {
	annotations := map[string]string{AnnotationLifetime: p.Lifetime.String()}
	if p.RenewAfter != 0 {
		annotations[AnnotationRenewAfter] = p.RenewAfter.String()
	}
	return annotations
}

func readPolicy(annotations map[string]string) (Policy, error) {
	p := Policy{Lifetime: DefaultLifetime}
	for key, into := range map[string]*time.Duration{AnnotationLifetime: &p.Lifetime, AnnotationRenewAfter: &p.RenewAfter} {
		if text, ok := annotations[key]; ok {
			var err error
			if *into, err = time.ParseDuration(text); err != nil {
				return p, fmt.Errorf("annotation %s: %w", key, err)
			}
		}
	}
	return p, p.Validate()
}

// Token is a ServiceAccount token, with what it says about itself.
type Token struct {
	Account         types.NamespacedName
	Issued, Expires time.Time

	value string
}

// String never shows the token's value.
func (t Token) String() string { return "token of ServiceAccount " + t.Account.String() }

// parseToken reads the claims without checking the signature: they only say when, and for whom, to renew.
func parseToken(value string) (Token, error) {
	invalid := errors.New("the token is not a ServiceAccount token that expires")
	parts := strings.Split(value, ".")
	if len(parts) != 3 {
		return Token{}, invalid
	}
	var claims struct {
		Subject string `json:"sub"`
		Issued  int64  `json:"iat"`
		Expires int64  `json:"exp"`
	}
	payload, err := base64.RawURLEncoding.DecodeString(parts[1])
	if err != nil || json.Unmarshal(payload, &claims) != nil || claims.Expires <= claims.Issued {
		return Token{}, invalid
	}
	account, isAccount := strings.CutPrefix(claims.Subject, "system:serviceaccount:")
	namespace, name, hasName := strings.Cut(account, ":")
	if !isAccount || !hasName {
		return Token{}, invalid
	}
	return Token{
		Account: types.NamespacedName{Namespace: namespace, Name: name},
		Issued:  time.Unix(claims.Issued, 0),
		Expires: time.Unix(claims.Expires, 0),
		value:   value,
	}, nil
}

// Issue requests a token for a ServiceAccount.
func Issue(ctx context.Context, config *rest.Config, account types.NamespacedName, lifetime time.Duration) (Token, error) {
	client, err := corev1client.NewForConfig(config)
	if err != nil {
		return Token{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(lifetime.Seconds()))}}
	request, err = client.ServiceAccounts(account.Namespace).CreateToken(ctx, account.Name, request, metav1.CreateOptions{})
	if err != nil {
		return Token{}, fmt.Errorf("request a token for ServiceAccount %s: %w", account, err)
	}
	return parseToken(request.Status.Token)
}
