package deploy

import (
	"bytes"
	"encoding/base64"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"ralph/internal/server/settings"
)

const everything = "existingSecret=ralph,ingress.enabled=true,ingress.host=ralph.example.com,ingress.tlsSecret=tls," +
	"serviceMonitor.enabled=true,worker.autoscaling.enabled=true,worker.drainSeconds=600,redis.enabled=false,env.RALPH_DAILY_BUDGET_USD=50," +
	"worker.network.mode=allowlist,worker.network.allow={a.example,*.b.example},worker.memoryLimitMB=2048,worker.processLimit=1000000"

// object is the part of a Kubernetes object that the tests read.
type object struct {
	Kind     string
	Metadata struct{ Name string }
	Data     map[string]string
	Spec     struct {
		Replicas *int
		Template struct {
			Spec struct {
				GracePeriod int `yaml:"terminationGracePeriodSeconds"`
				Containers  []container
			}
		}
	}
}

type container struct {
	Command, Args []string
	Security      struct {
		Seccomp  struct{ Type string } `yaml:"seccompProfile"`
		ReadOnly bool                  `yaml:"readOnlyRootFilesystem"`
	} `yaml:"securityContext"`
	EnvFrom []struct {
		SecretRef struct{ Name string } `yaml:"secretRef"`
	} `yaml:"envFrom"`
	Env []struct {
		Name, Value string
		ValueFrom   struct {
			SecretKeyRef struct{ Name, Key string } `yaml:"secretKeyRef"`
		} `yaml:"valueFrom"`
	}
}

// release is a rendered chart, by kind and name.
type release map[string]object

func helm(t *testing.T, args ...string) ([]byte, string, error) {
	t.Helper()
	return tool(t, nil, "helm", args...)
}

func render(t *testing.T, values string) release {
	t.Helper()
	if out, said, err := helm(t, "lint", "--strict", "charts/ralph", "--set", values); err != nil {
		t.Fatalf("helm lint: %v\n%s%s", err, out, said)
	}
	out, said, err := helm(t, "template", "ralph", "charts/ralph", "--set", values)
	if err != nil {
		t.Fatalf("helm template: %v\n%s", err, said)
	}
	r := release{}
	for decoder := yaml.NewDecoder(bytes.NewReader(out)); ; {
		var o object
		if err := decoder.Decode(&o); errors.Is(err, io.EOF) {
			return r
		} else if err != nil {
			t.Fatal(err)
		}
		r[o.Kind+"/"+o.Metadata.Name] = o
	}
}

// secret returns one of the chart's Secrets, or the operator's.
func (r release) secret(name string) map[string]string {
	values := map[string]string{}
	for key, encoded := range r["Secret/"+name].Data {
		value, _ := base64.StdEncoding.DecodeString(encoded) // an empty password fails later
		values[key] = string(value)
	}
	if name == "ralph" {
		for _, line := range strings.Fields(printedEnv + "RALPH_REDIS_URL=redis://external") {
			key, value, _ := strings.Cut(line, "=")
			values[key] = value
		}
	}
	return values
}

// environ resolves a container's variables as a kubelet does.
func (r release) environ(c container) (env []string) {
	values := map[string]string{}
	for _, from := range c.EnvFrom {
		maps.Copy(values, r.secret(from.SecretRef.Name))
	}
	for _, v := range c.Env {
		for name, value := range values {
			v.Value = strings.ReplaceAll(v.Value, "$("+name+")", value)
		}
		ref := v.ValueFrom.SecretKeyRef
		values[v.Name] = v.Value + r.secret(ref.Name)[ref.Key]
	}
	for name, value := range values {
		env = append(env, name+"="+value)
	}
	return env
}

func (r release) checkRole(t *testing.T, role string) settings.Server {
	t.Helper()
	pod := r["Deployment/ralph-"+role].Spec.Template.Spec
	return checkRole(t, pod.Containers[0].Args, r.environ(pod.Containers[0]), time.Duration(pod.GracePeriod)*time.Second)
}

func (r release) want(t *testing.T, objects string) {
	t.Helper()
	if got, want := slices.Sorted(maps.Keys(r)), slices.Sorted(strings.FieldsSeq(objects)); !slices.Equal(got, want) {
		t.Fatalf("the chart has %v, want %v", got, want)
	}
}

const always = `Deployment/ralph-web Deployment/ralph-worker Service/ralph-web NetworkPolicy/ralph-web NetworkPolicy/ralph-worker
	PodDisruptionBudget/ralph-web PodDisruptionBudget/ralph-worker `

func TestChart(t *testing.T) {
	t.Parallel()
	r := render(t, "existingSecret=ralph")
	r.want(t, always+"StatefulSet/ralph-redis Service/ralph-redis Secret/ralph-redis NetworkPolicy/ralph-redis")
	web, worker := r.checkRole(t, "web"), r.checkRole(t, "worker")
	if web.RedisURL != worker.RedisURL || !strings.HasSuffix(web.RedisURL, "@ralph-redis:6379/0") || web.Web.AdminToken == "" {
		t.Errorf("web has Redis at %s and the token %q; a worker has it at %s", web.RedisURL, web.Web.AdminToken, worker.RedisURL)
	}
	redis := r["StatefulSet/ralph-redis"].Spec.Template.Spec.Containers[0]
	checkRedis(t, redis.Command[2], r.environ(redis), web.RedisURL)
}

func TestChartWithEveryOption(t *testing.T) {
	t.Parallel()
	r := render(t, everything)
	r.want(t, always+"Ingress/ralph-web ServiceMonitor/ralph Service/ralph-worker HorizontalPodAutoscaler/ralph-worker")
	web, worker := r.checkRole(t, "web"), r.checkRole(t, "worker").Worker
	if web.RedisURL != "redis://external" || worker.WritesPerMinute != 20 || worker.DailyBudgetUSD != 50 || worker.DrainGrace != 10*time.Minute {
		t.Errorf("Redis is at %s, and each of up to four workers has %+v", web.RedisURL, worker)
	}
	if got := r.checkRole(t, "worker").Sandbox; !got.Network.Closed || len(got.Network.Allow) != 2 || got.Limits.MemoryMB != 2048 || got.Limits.Processes != 1e6 {
		t.Errorf("a worker has the network %+v and the limits %+v", got.Network, got.Limits)
	}
	for role, want := range map[string]string{"web": "", "worker": "Unconfined"} {
		if got := r["Deployment/ralph-"+role].Spec.Template.Spec.Containers[0].Security; got.Seccomp.Type != want || !got.ReadOnly {
			t.Errorf("%s has the security context %+v", role, got)
		}
	}
	if r["Deployment/ralph-worker"].Spec.Replicas != nil {
		t.Error("an upgrade would reset the autoscaler's count")
	}
}

func TestChartRefusesBadValues(t *testing.T) {
	t.Parallel()
	for values, want := range map[string]string{ //nolint:gosec // these name a Secret, and hold none
		"web.replicas=1":                                "set existingSecret",
		"existingSecret=ralph,worker.replica=2":         "replica",
		"existingSecret=ralph,worker.concurrency=0":     "concurrency",
		"existingSecret=ralph,ingress.enabled=true":     "set ingress.host",
		"existingSecret=ralph,env.RALPH_DRAIN_GRACE=1h": "set worker.drainSeconds",
		"existingSecret=ralph,env.RALPH_NETWORK=open":   "set worker.network.mode",
	} {
		if _, said, err := helm(t, "template", "ralph", "charts/ralph", "--set", values); err == nil || !strings.Contains(said, want) {
			t.Errorf("with %s: %v, %s; want an error that says %q", values, err, said, want)
		}
	}
}
