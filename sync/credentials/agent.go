package credentials

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"

	"hubsync.dev/hubsync/apis/v1alpha1"
	"hubsync.dev/hubsync/sync/manifest"
)

// AgentSecretName names the Secret, in a member's hubsync-system, that holds the agent's identity and credential.
const AgentSecretName = "hubsync-agent"

// Keys of that Secret, beside the kubeconfig. The agent keeps its newest token apart from what join wrote,
// so that applying the same manifests again does not bring back a token that has expired.
const (
	keyMember     = "member"
	keyHub        = "hub"
	keyToken      = "token"
	keyRenewedFor = "token-renewed-for"
)

const joinHint = `run "hubsync join NAME --mode agent --member-kubeconfig FILE" against the hub`

var (
	// ErrNotJoined means that a member has no agent Secret.
	ErrNotJoined = errors.New("this cluster is not joined to a hub as an agent: there is no Secret " +
		v1alpha1.SystemNamespace + "/" + AgentSecretName + "; " + joinHint)
	// ErrRejoined ends an agent whose name or hub has changed.
	ErrRejoined = errors.New("this cluster was joined again, with another name or hub address; start the agent again to use them")
)

// Identity is who an agent is.
type Identity struct{ Member, Hub string }

// AgentData returns the data of the agent's Secret, apart from its kubeconfig.
func (id Identity) AgentData() map[string][]byte {
	return map[string][]byte{keyMember: []byte(id.Member), keyHub: []byte(id.Hub)}
}

// Agent is an agent's link to its hub.
type Agent struct {
	Identity
	// HubConfig reaches the hub. Each request carries the token that is current then.
	HubConfig *rest.Config

	member  corev1client.CoreV1Interface
	state   atomic.Pointer[agentState]
	refused chan Token
}

type agentState struct {
	Identity
	Credential
	// origin is a digest of the token that join wrote, from which this one descends.
	origin string
}

func readAgentState(secret *corev1.Secret) (*agentState, error) {
	credential, err := Read(secret)
	if err != nil {
		return nil, fmt.Errorf("%w; %s", err, joinHint)
	}
	state := &agentState{
		Member: string(secret.Data[keyMember]), Hub: string(secret.Data[keyHub]),
		Credential: credential,
		origin:     manifest.Hash(credential.Token.value),
	}
	if state.Member == "" || state.Hub == "" {
		return nil, fmt.Errorf("the Secret %s/%s lacks the key %q or %q; %s", secret.Namespace, secret.Name, keyMember, keyHub, joinHint)
	}
	if renewed, err := parseToken(string(secret.Data[keyToken])); err == nil && string(secret.Data[keyRenewedFor]) == state.origin {
		state.Token = renewed
	}
	return state, nil
}

// LoadAgent reads what "hubsync join" put on a member. It does not contact the hub.
func LoadAgent(ctx context.Context, member *rest.Config) (*Agent, error) {
	client, err := corev1client.NewForConfig(member)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	secret, err := client.Secrets(v1alpha1.SystemNamespace).Get(ctx, AgentSecretName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, ErrNotJoined
	}
	if err != nil {
		return nil, fmt.Errorf("read Secret %s/%s on the member at %s: %w", v1alpha1.SystemNamespace, AgentSecretName, member.Host, err)
	}
	state, err := readAgentState(secret)
	if err != nil {
		return nil, err
	}
	a := &Agent{Identity: state.Identity, member: client, refused: make(chan Token, 1)}
	a.state.Store(state)
	if a.HubConfig, err = state.Config(); err != nil {
		return nil, err
	}
	a.HubConfig.BearerToken = ""
	a.HubConfig.Wrap(func(next http.RoundTripper) http.RoundTripper { return bearer{a, next} })
	return a, nil
}

// NeedLeaderElection is false: a replica that stands by must keep a valid token too.
func (*Agent) NeedLeaderElection() bool { return false }

// Start renews the token and follows the Secret until the context ends. While the hub is away it keeps trying.
// It returns ErrNotJoined when the Secret is deleted, and ErrRejoined when more than the token has changed.
func (a *Agent) Start(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	log := logr.FromContextOrDiscard(ctx)
	secrets := a.watch(ctx)
	backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[struct{}](250*time.Millisecond, time.Minute)
	var (
		renewed, retry time.Time
		reported       Token
	)
	for {
		due := a.state.Load().Due(renewed)
		if retry.After(due) {
			due = retry
		}
		select {
		case <-ctx.Done():
			return nil
		case secret := <-secrets:
			switch err := a.follow(secret); {
			case errors.Is(err, ErrNotJoined), errors.Is(err, ErrRejoined):
				return err
			case err != nil:
				log.Error(err, "Keeping the hub credential that is in use")
			}
		case token := <-a.refused:
			if token.value != reported.value && token.value == a.state.Load().Token.value {
				reported = token
				log.Error(errors.New(token.WhyRefused()), fmt.Sprintf(
					`The hub refuses this agent's credential. Workloads stay as they are. To get a new one, run "hubsync join %s --mode agent --member-kubeconfig FILE" against the hub`, a.Member))
			}
		// Timers stand still while a machine sleeps, so the date is looked at again now and then.
		case <-time.After(min(time.Until(due), time.Hour)):
			if time.Now().Before(due) {
				continue
			}
			err := a.renew(ctx)
			if err == nil {
				renewed = time.Now().Round(0)
				backoff.Forget(struct{}{})
				continue
			}
			retry = time.Now().Add(backoff.When(struct{}{}))
			if Refused(err) {
				a.noteRefusal(a.state.Load().Token)
			} else if ctx.Err() == nil {
				log.Error(err, "Could not renew the hub credential; trying again", "expires", a.state.Load().Token.Expires)
			}
		}
	}
}

// watch sends each state of the Secret, and nil once it is gone.
func (a *Agent) watch(ctx context.Context) <-chan *corev1.Secret {
	secrets := make(chan *corev1.Secret)
	send := func(object any) {
		secret, _ := object.(*corev1.Secret)
		select {
		case secrets <- secret:
		case <-ctx.Done():
		}
	}
	store, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(a.member.RESTClient(), "secrets", v1alpha1.SystemNamespace,
			fields.OneTermEqualSelector(metav1.ObjectNameField, AgentSecretName)),
		ObjectType: &corev1.Secret{},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    send,
			UpdateFunc: func(_, object any) { send(object) },
			DeleteFunc: func(any) { send(nil) },
		},
	})
	// A Secret that went between LoadAgent and the first list makes no event.
	_ = store.Add(&corev1.Secret{Namespace: v1alpha1.SystemNamespace, Name: AgentSecretName})
	go informer.RunWithContext(ctx)
	return secrets
}

func (a *Agent) follow(secret *corev1.Secret) error {
	if secret == nil {
		return ErrNotJoined
	}
	next, err := readAgentState(secret)
	if err != nil {
		return err
	}
	current := a.state.Load()
	if next.Identity != current.Identity || next.Server != current.Server {
		return ErrRejoined
	}
	if next.origin == current.origin && next.Token.Issued.Before(current.Token.Issued) {
		next.Token = current.Token
	}
	a.state.Store(next)
	return nil
}

// renew gets a token and stores it on the member, so that it outlives this process.
func (a *Agent) renew(ctx context.Context) (err error) {
	next := *a.state.Load()
	if next.Credential, err = next.Renew(ctx); err != nil {
		return err
	}
	patch, err := json.Marshal(map[string]map[string][]byte{"data": {keyToken: []byte(next.Token.value), keyRenewedFor: []byte(next.origin)}})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	options := metav1.PatchOptions{FieldManager: v1alpha1.KeyPrefix + "agent"}
	if _, err := a.member.Secrets(v1alpha1.SystemNamespace).Patch(ctx, AgentSecretName, types.MergePatchType, patch, options); err != nil {
		// Not wrapped: a refusal by the member must not be taken for one by the hub.
		return fmt.Errorf("store the token in Secret %s/%s: %s", v1alpha1.SystemNamespace, AgentSecretName, err.Error())
	}
	a.state.Store(&next)
	return nil
}

func (a *Agent) noteRefusal(token Token) {
	select {
	case a.refused <- token:
	default:
	}
}

// bearer adds the agent's current token to each request, and notices when the hub refuses it.
type bearer struct {
	agent *Agent
	next  http.RoundTripper
}

func (b bearer) RoundTrip(request *http.Request) (*http.Response, error) {
	token := b.agent.state.Load().Token
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", "Bearer "+token.value)
	response, err := b.next.RoundTrip(request)
	if err == nil && response.StatusCode == http.StatusUnauthorized {
		b.agent.noteRefusal(token)
	}
	return response, err
}

// WrappedRoundTripper lets client-go reach the connections below.
func (b bearer) WrappedRoundTripper() http.RoundTripper { return b.next }
