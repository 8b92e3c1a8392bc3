package doctor

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"ralph/internal/proc"
	"ralph/internal/proc/mise"
	"ralph/internal/server/datadir"
)

// roomy is the space in which a few checkouts and their dependencies fit.
const roomy = 5 << 30

// Disk reports on the space in a data directory that can be written.
func (r *Report) Disk(dir string, free uint64) {
	const fix = "free some space, or set RALPH_DATA_DIR to a larger disk"
	space := fmt.Sprintf("%.1f GiB free in %s", float64(free)/(1<<30), dir)
	switch {
	case free < datadir.MinFree:
		r.Fail("disk", space+", so no run would start", fix)
	case free < roomy:
		r.Warn("disk", space+", which a few runs can fill", fix)
	default:
		r.OK("disk", space)
	}
}

// Tools reports whether a worker with this environment can install the tools that repositories name.
func (r *Report) Tools(install bool, environ []string) {
	const subject = "tools"
	switch path, ok := (proc.Site{Env: environ}).LookPath(mise.Program); {
	case !install:
		r.OK(subject, "RALPH_TOOLS is off, so repositories get only what is on PATH")
	case ok:
		r.OK(subject, path+" installs the versions that repositories name")
	default:
		r.Warn(subject, "mise is not on PATH, so repositories get only what is", "install mise, or set RALPH_TOOLS=off")
	}
}

// PrivateTmp reports whether checkouts get a mount namespace, given the error of trying one.
func (r *Report) PrivateTmp(refusal error) {
	if refusal == nil {
		r.OK("/tmp", "each checkout has a private one")
		return
	}
	r.Warn("/tmp", "commands can write only $TMPDIR, and each checkout copies the caches: "+refusal.Error(),
		"allow user and mount namespaces, which Docker's default seccomp profile and Ubuntu's AppArmor refuse")
}

// Redis reports on a server that answers: whether it takes writes, and whether it keeps them.
func (r *Report) Redis(ctx context.Context, client redis.UniversalClient) {
	const subject = "Redis"
	if isCluster(ctx, client) {
		r.Fail(subject, "it is a Redis Cluster, on which no job would run",
			"point RALPH_REDIS_URL at a single Redis or at Sentinel; on a managed service, turn cluster mode off")
		return
	}
	if err := client.Set(ctx, "ralph:doctor:"+rand.Text(), 1, time.Second).Err(); err != nil {
		r.Fail(subject, "it refuses a write: "+err.Error(),
			"point RALPH_REDIS_URL at the primary, as a user who may write the keys ralph:* and asynq:*")
		return
	}
	r.OK(subject, "it answers and takes writes")
	// A server that will not tell gives empty values.
	if policy := client.InfoMap(ctx, "memory").Item("Memory", "maxmemory_policy"); policy != "" && policy != "noeviction" {
		r.Warn(subject, "with maxmemory-policy "+policy+" it may drop queued work", "set maxmemory-policy noeviction")
	}
	if client.InfoMap(ctx, "persistence").Item("Persistence", "aof_enabled") == "0" {
		r.Warn(subject, "a restart loses the dashboard's history, and delays work until the next sweep", "set appendonly yes")
	}
}

// isCluster also asks for keys of two slots at once, as the queue does, since a proxy may not say what is behind it.
func isCluster(ctx context.Context, client redis.UniversalClient) bool {
	return client.InfoMap(ctx, "cluster").Item("Cluster", "cluster_enabled") == "1" ||
		redis.HasErrorPrefix(client.Exists(ctx, "ralph:doctor:a", "ralph:doctor:b").Err(), "CROSSSLOT")
}
