package agent

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"time"

	"ralph/internal/agent/modelproxy"
)

// LimitError says that the provider cannot serve now. It is not the story's failure.
type LimitError struct {
	// Until is when to try again. It always lies in the future.
	Until   time.Time
	Message string
	// Outage is set for a server error or a plain rate limit, and not for a usage limit.
	Outage bool
	// Provider is the agent's.
	Provider string
}

func (e *LimitError) Error() string { return e.Message }

// AccountError is a login or billing fault, which a person must put right.
type AccountError struct {
	Message string
	// Billing is set for a fault of credit or billing, and not for one of login.
	Billing bool
	// Provider is the agent's.
	Provider string
}

func (e *AccountError) Error() string { return e.Message }

// StartError says that the agent could not start, and that no model answered. Its message names the cause and the fix.
type StartError struct {
	Message string
}

func (e *StartError) Error() string { return e.Message }

// ErrOutOfBudget is for work of several sessions that ended because their shared reservation was used up.
var ErrOutOfBudget = errors.New("the budget ran out")

// An identity is how errors speak of an agent.
type identity struct {
	name, provider string
	// loginRemedy says how to put a login fault right.
	loginRemedy string
}

const (
	outageWait = 2 * time.Minute
	// limitWait serves a usage limit that names no reset time.
	limitWait = 30 * time.Minute
	// longestWait keeps a wrong reset time from parking a run for good.
	longestWait = 8 * 24 * time.Hour
)

// A problem is error data from an agent or its provider. It never holds the model's prose.
type problem struct {
	// kind is set when the agent names it; otherwise it follows from status and text.
	kind    faultKind
	status  int
	text    string
	resetAt time.Time
}

type faultKind int

const (
	storyFault faultKind = iota
	loginFault
	billingFault
	usageLimit
	outage
	// modelFault is a model that does not exist, or that the account may not use.
	modelFault
)

var (
	statusText  = regexp.MustCompile(`(?i)(?:^|\b(?:status|status code|http|api error|code)\W{1,3})([45]\d\d)\b`)
	billingText = regexp.MustCompile(`(?i)credit balance|insufficient[_ ](quota|credits?|balance|funds)|billing[_ ](error|hard limit|not active)|out of credits|payment required|quota exceeded\. check your plan`)
	limitText   = regexp.MustCompile(`(?i)usage[_ ]limit|(daily|weekly|monthly) (quota|limit)|hit your [\w -]*limit`)
	loginText   = regexp.MustCompile(`(?i)unauthori[sz]ed|unauthenticated|authentication[_ ](failed|error|required|credentials)|no authentication|not (logged|signed) in|(invalid|incorrect|missing|no) (x-)?api[_ -]?key|api[_ ]key (not valid|is missing|expired)|(log|sign) in again`)
	modelText   = regexp.MustCompile(`(?i)model[_ ]?not[_ ]?(found|supported)|(unknown|invalid|unsupported) model|issue with the selected model|access to (the )?model|\bmodels?\b.{0,80}\b(does not exist|not found|is not (available|supported when)|identifier is invalid)|not a valid model`)
	outageText  = regexp.MustCompile(`(?i)rate[_ ]limit|too many requests|overloaded|high demand|at capacity|resource has been exhausted|internal (server )?error|service unavailable|bad gateway|connection (error|refused|reset|failed)|fetch failed|stream disconnected|error sending request|waiting for network`)
)

func (p problem) classify() faultKind {
	status := p.status
	if m := statusText.FindStringSubmatch(p.text); status == 0 && m != nil {
		status, _ = strconv.Atoi(m[1])
	}
	switch {
	case p.kind != storyFault:
		return p.kind
	case status == http.StatusPaymentRequired, billingText.MatchString(p.text):
		return billingFault
	case limitText.MatchString(p.text):
		return usageLimit
	case p.lacksModel(status):
		return modelFault
	case status == http.StatusUnauthorized, status == http.StatusForbidden, loginText.MatchString(p.text):
		return loginFault
	case status == http.StatusTooManyRequests, status == http.StatusRequestTimeout, status >= 500:
		return outage
	case status == 0 && outageText.MatchString(p.text):
		return outage
	}
	return storyFault
}

func (p problem) lacksModel(status int) bool {
	return status == http.StatusNotFound ||
		slices.Contains([]int{0, http.StatusBadRequest, http.StatusForbidden}, status) && modelText.MatchString(p.text)
}

// hopeless reports whether retries cannot help.
func (p problem) hopeless() bool {
	kind := p.classify()
	return kind == loginFault || kind == billingFault
}

// fault returns the error that p amounts to, or nil when it is the story's own failure.
// answered says whether a model has answered in the session.
func (p problem) fault(who identity, answered bool, now time.Time) error {
	said := oneLine(p.text, maxErrorText)
	switch p.classify() {
	case modelFault:
		if !answered {
			return p.unknownModel(who)
		}
	case loginFault:
		return &AccountError{Provider: who.provider, Message: fmt.Sprintf("%s could not log in (%s): %s", who.name, said, who.loginRemedy)}
	case billingFault:
		return &AccountError{
			Provider: who.provider, Billing: true,
			Message: fmt.Sprintf("%s has a billing problem (%s): check the account's credit and plan", who.name, said),
		}
	case usageLimit:
		return &LimitError{
			Provider: who.provider, Until: p.retryAt(now, limitWait),
			Message: fmt.Sprintf("%s reached its usage limit (%s)", who.name, said),
		}
	case outage:
		return &LimitError{
			Provider: who.provider, Until: p.retryAt(now, outageWait), Outage: true,
			Message: fmt.Sprintf("%s's provider is busy or unreachable (%s)", who.name, said),
		}
	}
	return nil
}

func (p problem) retryAt(now time.Time, fallback time.Duration) time.Time {
	if !p.resetAt.After(now) {
		return now.Add(fallback)
	}
	return now.Add(min(p.resetAt.Sub(now), longestWait))
}

// refused turns a provider's error response into a problem.
func refused(r modelproxy.Refusal) problem {
	p := problem{status: r.Status, text: fmt.Sprintf("HTTP %d: %s", r.Status, r.Message), resetAt: r.ResetAt}
	if r.UsageLimit {
		p.kind = usageLimit
	}
	return p
}

// with adds what the proxy saw to what the agent said. The provider's reset time is exact, so it wins.
func (p problem) with(seen problem) problem {
	if p.classify() == storyFault {
		return seen
	}
	if kind := seen.classify(); kind == usageLimit || kind == billingFault {
		p.kind = kind
	}
	p.resetAt = cmp.Or(seen.resetAt, p.resetAt)
	return p
}
